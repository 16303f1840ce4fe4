#pragma once

#include <string>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

// Posts `form` to an OAuth2 token endpoint. If the login is refused, the error ends with `remedy`.
Expiring<std::string> RequestToken(const HttpClient& http, const std::string& url,
                                   const Properties& form, std::string_view remedy,
                                   const Properties& headers = {});

// Parses the access token and its lifetime from an OAuth2 token response.
Expiring<std::string> ParseTokenResponse(const HttpResponse& response, int64_t now_ms);

// The value of the header "authorization".
std::string BasicAuthorization(std::string_view user, std::string_view password);

}  // namespace calve::net
