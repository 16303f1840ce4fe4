#pragma once

#include <functional>
#include <initializer_list>

#include "net/http.h"
#include "storage/delegation.h"
#include "storage/object_store.h"

namespace calve {

// What S3, GCS and Azure have in common: a flat space of objects behind HTTP, and credentials that
// are looked up for each request, as a catalog may renew them at any time.
class HttpStore : public ObjectStore {
 public:
  // A request, before it has an address and credentials.
  struct Call {
    std::string method = "GET";
    std::string location;
    Properties query;
    Properties headers;
    std::string_view body;
    // Whether it is about the location's bucket, not about its object.
    bool on_bucket = false;
  };

  // `prefix` is that of the store's properties, such as "s3.".
  HttpStore(std::string service, std::string_view prefix, StorageSettings settings,
            std::shared_ptr<Runtime> runtime);

  std::string Get(const std::string& location, int64_t offset,
                  std::optional<int64_t> size) override;
  int64_t SizeOf(const std::string& location) override;
  void Put(const std::string& location, std::string_view bytes) override;
  Creation PutIfAbsent(const std::string& location, std::string_view bytes) override;
  void Delete(const std::string& location) override;

  // Fails unless it succeeds, or gets one of the `tolerated` statuses for its object.
  HttpResponse Send(const Call& call, std::initializer_list<int> tolerated = {});
  [[noreturn]] void FailWith(const Call& call, const HttpResponse& response) const;

  const HttpClient& http() const { return http_; }

 protected:
  // What a failed response says, in the terms that all stores share.
  struct Fault {
    std::string code;
    std::string remedy;  // Empty if only the code is known.
    bool bucket_is_missing = false;
    bool credentials_are_bad = false;
    bool upload_is_gone = false;
    // Whether the request may succeed if it is sent again, although its status does not say so.
    bool passes = false;
  };

  // The address that the settings give in place of the cloud's own, if any.
  virtual std::string ChosenEndpoint() const = 0;
  // `vended` are the catalog's part of the `settings`.
  virtual HttpRequest Prepare(const Call& call, const Properties& settings,
                              const Properties& vended) = 0;
  virtual Fault Diagnose(const Call& call, const HttpResponse& response) const = 0;
  virtual Retry Judge(const Call& call, const Properties& settings, const HttpResponse& response);
  virtual Call CallToGet(const std::string& location) const { return {.location = location}; }
  virtual Call CallToPut(const std::string& location, std::string_view bytes,
                         bool if_absent) const = 0;

  // A location's path, without the first slash.
  static std::string KeyOf(std::string_view location);
  // Adds what a listing of `directory` gave. The time is in ISO 8601 or as HTTP's.
  static void AddEntry(Page& page, std::string_view directory, const std::string& key,
                       std::string_view size = "", const std::string& time = "");
  [[noreturn]] void FailAsForeign(const Call& listing, const HttpResponse& response) const;

  const StorageSettings settings_;

 private:
  void RequireConditionalWrites(const std::string& location);

  HttpClient http_;
};

}  // namespace calve
