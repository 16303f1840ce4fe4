#pragma once

#include <string>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

struct GoogleLogin {
  // Of credentials. If empty, $GOOGLE_APPLICATION_CREDENTIALS or gcloud's, else the machine's own.
  std::string file;
  // If empty, all of Google Cloud.
  Strings scopes;
};

// The file is a service account's, a user's, a workload identity's, or impersonates an account.
Expiring<std::string> FetchGoogleToken(const HttpClient& http, const GoogleLogin& login = {});

}  // namespace calve::net
