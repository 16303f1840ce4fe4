#pragma once

#include <initializer_list>

#include "storage/delegation.h"
#include "storage/object/object_store.h"

namespace calve::storage {

// What S3, GCS and Azure have in common: a flat space of objects in buckets, and credentials that
// are looked up for each request, as a catalog may renew them at any time.
class BucketStore : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override;
  bool PutIfAbsent(const std::string& location, std::string_view bytes) override;
  void Replace(const std::string& location, std::string_view bytes) override;
  void Delete(const std::string& location) override;
  void MakeDirectory(const std::string& location) override;

 protected:
  // A request, before it has an address and credentials.
  struct Call {
    std::string method = "GET";
    std::string location;
    Properties query;
    Properties headers;
    std::string_view body;
    // Then it is about the location's bucket, not about its object.
    bool is_listing = false;
    // Holds the body, if the caller does not.
    std::shared_ptr<const std::string> own_body;
  };

  // A part of a listing, in the store's own words.
  struct Page {
    struct Object {
      std::string key;  // A directory's ends in a slash.
      std::string size;
      std::string time;  // In ISO 8601, or as HTTP's.
    };

    std::vector<Object> objects;
    std::string next_token;  // Empty after the last.
  };

  // What a failed response says, in the terms that all stores share.
  struct Fault {
    enum Cause {
      kOther,
      kMissingBucket,
      kBadToken,
      kEndedUpload,
      kPassing,  // It may succeed if it is sent again, although its status does not say so.
    };

    Cause cause = kOther;
    std::string remedy;  // Empty if only the code is known.
    std::string code;
  };

  // The address that the settings give in place of the cloud's own, if any.
  virtual std::string ChosenEndpoint() const = 0;
  virtual Call CallToPut(const std::string& location, std::string_view bytes,
                         bool if_absent) const = 0;
  // The `listing` has its prefix and delimiter. The first page's token is empty.
  virtual Page FetchPage(Call listing, const std::string& token) = 0;
  // `vended` are the catalog's part of the `settings`.
  virtual net::HttpRequest Prepare(const Call& call, const Properties& settings,
                                   const Properties& vended) = 0;
  virtual Fault Diagnose(const Call& call, const net::HttpResponse& response) const = 0;
  virtual net::Retry Judge(const Call& call, const Properties& settings,
                           const net::HttpResponse& response);

  std::string Get(const std::string& location, int64_t offset,
                  std::optional<int64_t> size) override;
  int64_t SizeOf(const std::string& location) override;
  void Put(const std::string& location, std::string_view bytes) override;

  // Fails unless it succeeds, or gets one of the `tolerated` statuses for its object.
  net::HttpResponse Send(const Call& call, std::initializer_list<int> tolerated = {});
  [[noreturn]] void FailWith(const Call& call, const net::HttpResponse& response) const;
  [[noreturn]] void FailAsForeign(const Call& listing, const net::HttpResponse& response) const;
  // A location's path, without the first slash.
  static std::string KeyOf(std::string_view location);

 private:
  void RequireConditionalWrites(const std::string& location);
};

}  // namespace calve::storage
