#pragma once

#include <string>

#include "net/http.h"
#include "net/renewing.h"

namespace calve {

// A token for Cloud Storage by Google's default credentials: those of a service account or user in
// $GOOGLE_APPLICATION_CREDENTIALS or gcloud's file, else the machine's own.
Expiring<std::string> FetchGoogleToken(const HttpClient& http);

}  // namespace calve
