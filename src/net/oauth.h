#pragma once

#include <string>

#include "net/http.h"
#include "net/renewing.h"

namespace calve {

// Asks an OAuth2 token endpoint. A refusal ends with `remedy`.
Expiring<std::string> RequestToken(const HttpClient& http, const std::string& url,
                                   const Properties& form, std::string_view remedy,
                                   const Properties& headers = {});

// The token in such an endpoint's reply.
Expiring<std::string> ReadToken(const HttpResponse& response, int64_t now_ms);

}  // namespace calve
