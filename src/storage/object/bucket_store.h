#pragma once

#include <initializer_list>

#include "storage/object/object_store.h"

namespace calve::storage {

// What S3, GCS and Azure have in common: a flat space of objects in buckets, and credentials that
// are looked up for each request, as a catalog may renew them at any time.
class BucketStore : public ObjectStore {
 public:
  using ObjectStore::ObjectStore;

  std::vector<DirectoryEntry> List(const std::string& directory, std::string_view prefix) override;
  bool PutIfAbsent(const std::string& location, std::string_view bytes) override;
  void Replace(const std::string& location, std::string_view bytes) final { Put(location, bytes); }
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
    // A listing addresses the location's bucket instead of its object.
    bool is_listing = false;
    // Holds the body, if the caller does not.
    std::shared_ptr<const std::string> own_body;
  };

  // One page of a listing, with its values still as the store's text.
  struct Page {
    struct Object {
      std::string key;  // A directory's ends in a slash.
      std::string size;
      std::string time;  // In ISO 8601, or an HTTP date.
    };

    std::vector<Object> objects;
    std::string next_token;  // Empty on the last page.
  };

  // What a failed response says, in the terms that all stores share.
  struct Fault {
    enum Cause {
      kOther,
      kMissingBucket,
      kBadToken,
      kEndedUpload,
      kTransient,  // A retry may succeed, although the status does not say so.
    };

    Cause cause = kOther;
    std::string remedy;  // Empty if only the code is known.
    std::string code;
  };

  // Returns the endpoint that the settings give instead of the cloud's own, or "".
  virtual std::string CustomEndpoint() const = 0;
  virtual Call CallToPut(const std::string& location, std::string_view bytes,
                         bool if_absent) const = 0;
  // `listing` already has the prefix and the delimiter. `token` is empty for the first page.
  virtual Page FetchPage(Call listing, const std::string& token) = 0;
  // Adds the URL and credentials to a call. `vended` is the catalog's part of `settings`.
  virtual net::HttpRequest Prepare(const Call& call, const Properties& settings,
                                   const Properties& vended) = 0;
  virtual Fault Diagnose(const Call& call, const net::HttpResponse& response) const = 0;
  virtual net::Retry RetryPolicy(const Call& call, const Properties& settings,
                                 const net::HttpResponse& response);

  std::string Get(const std::string& location, int64_t offset,
                  std::optional<int64_t> size) override;
  int64_t SizeOf(const std::string& location) override;
  void Put(const std::string& location, std::string_view bytes) override;

  // Throws unless the status is 2xx or in `tolerated`. A missing bucket is never tolerated.
  net::HttpResponse Send(const Call& call, std::initializer_list<int> tolerated = {});
  [[noreturn]] void FailWith(const Call& call, const net::HttpResponse& response) const;
  [[noreturn]] void FailAsWrongService(const Call& listing,
                                       const net::HttpResponse& response) const;
  // A location's path, without the first slash.
  static std::string KeyOf(std::string_view location);

 private:
  void RequireConditionalWrites(const std::string& location);
};

}  // namespace calve::storage
