#pragma once

#include <mutex>

#include "base/json.h"
#include "net/http.h"
#include "server/principals.h"

namespace calve::server {

struct OidcOptions {
  std::string issuer;  // If empty, there is no outside provider.
  std::string audience;
  std::string client_id;  // The console's, at the provider. If empty, it has no such login.
  std::string name_claim = "sub";
  std::string roles_claim = "roles";
  // Each is VALUE=ROLE or VALUE=ROLE:NAMESPACE, for a value of the roles claim.
  Strings roles;
};

// Logins by an outside OpenID Connect provider. Threads may share it.
class Oidc {
 public:
  Oidc(OidcOptions options, const Properties& settings, const std::shared_ptr<Runtime>& runtime);

  // Returns the principal of one of the provider's tokens. Throws 401 or 403 unless it has one.
  Principal Verify(const std::string& token);
  // What the console needs to send a user to the provider, or null.
  Json ConsoleLogin();
  // Exchanges the code with which the provider has sent a user back, for a token that Verify takes.
  std::string Redeem(const Json& request);

 private:
  Json Fetch(const std::string& url) const;
  // Returns the provider's configuration, with its "keys". It is fetched again if it is older.
  std::shared_ptr<const Json> Provider(int64_t older_than_ms);
  Json KeyFor(const std::string& id);
  Principal PrincipalOf(const Json& claims) const;

  const OidcOptions options_;
  std::multimap<std::string, Principal> grants_;  // By the claim's value.
  net::HttpClient http_;
  std::mutex mutex_;  // Guards provider_.
  std::shared_ptr<const Json> provider_;
  std::mutex asking_;  // Is held during a fetch, and guards asked_ms_.
  std::optional<int64_t> asked_ms_;
};

}  // namespace calve::server
