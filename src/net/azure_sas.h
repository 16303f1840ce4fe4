#pragma once

#include "net/azure.h"

namespace calve {

struct AzureGrant {
  std::string directory;  // Within the container, with no slash at either end.
  std::string permissions;
  int64_t expires_ms;
};

// A shared access signature for one directory, which only an account with a hierarchical namespace
// accepts. It is signed with the account's key, or else with a key that Entra ID delegates.
std::string SignAzureDirectory(const AzureAccount& account, const AzureGrant& grant,
                               const Properties& settings, const HttpClient& http);

}  // namespace calve
