#pragma once

#include <string>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

struct GoogleLogin {
  // The credentials file. If empty, $GOOGLE_APPLICATION_CREDENTIALS or gcloud's file is used, and
  // failing those the machine's service account.
  std::string file;
  // If empty, the token is for all of Google Cloud.
  Strings scopes;
};

// Supports service account keys, user credentials, workload identity federation and impersonation.
Expiring<std::string> FetchGoogleToken(const HttpClient& http, const GoogleLogin& login = {});

}  // namespace calve::net
