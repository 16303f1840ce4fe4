#pragma once

#include <string>

#include "net/auth/renewing.h"
#include "net/http.h"

namespace calve::net {

// Asks an OAuth2 token endpoint. A refusal ends with `remedy`.
Expiring<std::string> RequestToken(const HttpClient& http, const std::string& url,
                                   const Properties& form, std::string_view remedy,
                                   const Properties& headers = {});

// The token of a reply in OAuth2's form.
Expiring<std::string> TokenIn(const HttpResponse& response, int64_t now_ms);

// The value of the header "authorization".
std::string BasicAuthorization(std::string_view user, std::string_view password);

}  // namespace calve::net
