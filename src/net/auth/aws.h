#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

struct AwsKeys {
  // The properties PREFIXaccess-key-id and its kin, if they are there.
  static std::optional<AwsKeys> In(const Properties& properties, std::string_view prefix);

  std::string id;
  std::string secret;
  std::string session_token;

  bool operator==(const AwsKeys&) const = default;
};

// Signature version 4. The payload is hashed unless x-amz-content-sha256 is set already.
void SignForAws(HttpRequest& request, const AwsKeys& keys, std::string_view region,
                std::string_view service, int64_t now_ms);

// Who we are to AWS: by the properties with this prefix, or with "client.", or else by the usual
// chain of variables, profiles and roles. Threads may share one.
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

// The address that the variables give to a service such as "S3", if any.
std::string AwsEndpointVariable(std::string_view service);
// "https://SERVICE.REGION.amazonaws.com", or its like in China.
std::string AwsEndpoint(std::string_view service, std::string_view region);

}  // namespace calve::net
