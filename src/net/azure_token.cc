#include <azure/identity/client_secret_credential.hpp>
#include <azure/identity/default_azure_credential.hpp>

#include "net/azure.h"

// All that calve takes from the Azure SDK.
namespace calve {

Expiring<std::string> FetchAzureToken(const Properties& settings) {
  using namespace std::chrono;
  const std::string secret = GetText(settings, "adls.client-secret");
  try {
    std::unique_ptr<Azure::Core::Credentials::TokenCredential> credential;
    if (secret.empty()) {
      credential = std::make_unique<Azure::Identity::DefaultAzureCredential>();
    } else {
      credential = std::make_unique<Azure::Identity::ClientSecretCredential>(
          GetText(settings, "adls.tenant-id"), GetText(settings, "adls.client-id"), secret);
    }
    Azure::Core::Credentials::TokenRequestContext request;
    request.Scopes = {"https://storage.azure.com/.default"};
    const auto token = credential->GetToken(request, {});
    const auto expiry = static_cast<system_clock::time_point>(token.ExpiresOn).time_since_epoch();
    return {.value = token.Token, .expires_ms = floor<milliseconds>(expiry).count()};
  } catch (const Azure::Core::Credentials::AuthenticationException& error) {
    if (!secret.empty()) {
      Fail(kDenied, "Entra ID gave no token ({}); check adls.client-secret",
           Quotable(error.what(), {secret}));
    }
    Fail(kDenied,
         "there are no Azure credentials; set adls.account-key, adls.sas-token or the AZURE_* "
         "variables, or log in with az");
  }
}

}  // namespace calve
