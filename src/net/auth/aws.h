#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

struct AwsKeys {
  // Reads the properties access-key-id, secret-access-key and session-token under `prefix`, if set.
  static std::optional<AwsKeys> In(const Properties& properties, std::string_view prefix);

  std::string id;
  std::string secret;
  std::string session_token;

  bool operator==(const AwsKeys&) const = default;
};

// Signs with Signature Version 4. Hashes the body unless x-amz-content-sha256 is already set.
void SignForAws(HttpRequest& request, const AwsKeys& keys, std::string_view region,
                std::string_view service, int64_t now_ms);

// Finds AWS credentials and the region: in the properties under `prefix`, then under "client.",
// then by the SDK's default chain of variables, profiles and roles. It is thread-safe.
class AwsIdentity {
 public:
  AwsIdentity(const Properties& properties, std::string prefix, std::shared_ptr<Runtime> runtime);

  AwsKeys Keys();
  std::string Region();
  // Temporary keys from STS. `parameters` are those of AssumeRole.
  Expiring<AwsKeys> AssumeRole(const Properties& parameters, std::string endpoint);

 private:
  std::string Setting(std::string_view name) const;
  AwsKeys OwnKeys() const;

  Properties properties_;
  std::string prefix_;
  HttpClient sts_;
  Renewing<AwsKeys> role_keys_;
};

// Returns $AWS_ENDPOINT_URL_<service>, else $AWS_ENDPOINT_URL, else "". `service` is such as "S3".
std::string AwsEndpointVariable(std::string_view service);
// Returns "https://SERVICE.REGION.amazonaws.com", or its equivalent in another AWS partition.
std::string AwsEndpoint(std::string_view service, std::string_view region);

}  // namespace calve::net
