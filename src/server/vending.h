#pragma once

#include "base/threads/cache.h"
#include "net/auth/aws.h"

namespace calve::server {

constexpr int64_t kVendedSeconds = 3600;
using Vended = net::Expiring<Properties>;

// Vends temporary credentials that are limited to one directory of a store. It is thread-safe.
class CredentialVendor {
 public:
  // `settings` are the server's own storage properties.
  CredentialVendor(const Properties& settings, const std::shared_ptr<Runtime>& runtime);

  // Returns the properties that clients need to find the store. None of them is secret.
  Properties Addresses() const;
  // Returns credentials as storage properties; none for local disks, HDFS, or if vending is off.
  Properties Vend(const std::string& directory, bool writable);

  // Whether a client that asks for this kind of access gets its requests to S3 signed.
  bool OffersSigning(std::string_view wanted) const;
  // Returns the address of S3, or "" for Amazon's.
  std::string S3Endpoint() const;
  // Signs a request to S3, which the caller has checked to stay within `directory`.
  void Sign(net::HttpRequest& request, std::string_view region, const std::string& directory,
            bool writable);

 private:
  Properties CredentialsFor(const std::string& directory, bool writable);
  bool HasSts(const std::string& bucket);
  Vended ForS3(const std::string& bucket, const std::string& path, bool writable);
  Vended ForGcs(const std::string& bucket, const std::string& path, bool writable);
  Vended ForAzure(const std::string& authority, const std::string& path, bool writable);

  const Properties settings_;
  net::HttpClient http_;
  net::AwsIdentity aws_;
  net::Renewing<bool> has_sts_{http_.runtime()};
  LruCache<std::shared_ptr<net::Renewing<Properties>>> vended_{5'000};
};

}  // namespace calve::server
