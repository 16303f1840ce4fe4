#pragma once

#include <string>
#include <string_view>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

// The version of the Blob API that requests and signatures follow.
constexpr std::string_view kAzureVersion = "2021-08-06";

// A storage account, and whichever of its secrets the settings give.
struct AzureAccount {
  // `authority` is a location's "container@account.dfs.core.windows.net", or only "container".
  static AzureAccount Of(std::string_view authority, const Properties& settings);

  std::string name;
  std::string container;
  std::string endpoint;
  std::string key;  // In Base64.
  std::string sas_token;
  std::string bearer_token;
};

// Signs with the account's key (Shared Key authorization).
void SignForAzure(HttpRequest& request, const AzureAccount& account);

// How to log in to Entra ID: as an application if `client_secret` is set, else as the managed
// identity `managed_identity_id`, else by the SDK's default chain.
struct AzureLogin {
  // Reads the adls.* properties.
  static AzureLogin Of(const Properties& settings);

  std::string tenant_id;
  std::string client_id;
  std::string client_secret;
  std::string managed_identity_id;
  // If empty, the token is for Azure Storage.
  Strings scopes;
  // The properties that could replace this login, for error messages.
  std::string_view alternatives;
};

Expiring<std::string> FetchAzureToken(const AzureLogin& login);

struct AzureGrant {
  std::string directory;  // Within the container, with no slash at either end.
  std::string permissions;
  int64_t expires_ms;
};

// Returns a shared access signature (SAS) for one directory, which only an account with a
// hierarchical namespace accepts. It is signed with the account's key, or else with a user
// delegation key.
std::string SignAzureDirectory(const AzureAccount& account, const AzureGrant& grant,
                               const Properties& settings, const HttpClient& http);

}  // namespace calve::net
