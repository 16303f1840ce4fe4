#pragma once

#include <memory>

#include "base/threads/cache.h"
#include "net/auth/aws.h"

namespace calve::server {

constexpr int64_t kVendedSeconds = 3600;

// Makes temporary credentials that reach one directory of a store. Threads may share one.
class Vendor {
 public:
  // `settings` are the server's own for its stores.
  Vendor(const Properties& settings, const std::shared_ptr<Runtime>& runtime);

  // What clients need to find the store. It holds no secret.
  Properties Addresses() const;
  // Nothing for a local disk or HDFS.
  Properties Vend(const std::string& directory, bool writable);

 private:
  net::Expiring<Properties> ForS3(const std::string& bucket, const std::string& path,
                                  bool writable);
  net::Expiring<Properties> ForGcs(const std::string& bucket, const std::string& path,
                                   bool writable);
  net::Expiring<Properties> ForAzure(const std::string& authority, const std::string& path,
                                     bool writable);

  const Properties settings_;
  net::HttpClient http_;
  net::AwsIdentity aws_;
  Recent<std::shared_ptr<net::Renewing<Properties>>> vended_{5'000};
};

}  // namespace calve::server
