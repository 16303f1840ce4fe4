#include "net/auth/oauth.h"

#include "base/json.h"
#include "net/auth/crypto.h"

namespace calve::net {

Expiring<std::string> ParseTokenResponse(const HttpResponse& response, int64_t now_ms) {
  const Properties reply = ToProperties(ParseObjectOrEmpty(response.body));
  Expiring<std::string> token{.value = GetText(reply, "access_token")};
  if (token.value.empty()) Fail(kDenied, "the token endpoint at {} gave no token", response.host);
  if (const auto seconds = ParseNumber<int>(GetText(reply, "expires_in")))
    token.expires_ms = now_ms + (int64_t{*seconds} * 1000);
  return token;
}

std::string BasicAuthorization(std::string_view user, std::string_view password) {
  return "Basic " + ToBase64(Format("{}:{}", user, password));
}

Expiring<std::string> RequestToken(const HttpClient& http, const std::string& url,
                                   const Properties& form, std::string_view remedy,
                                   const Properties& headers) {
  const std::string body = EncodeQuery(form);
  const int64_t now_ms = http.runtime().NowMs();
  HttpRequest request{"POST", url, headers, body};
  request.headers["content-type"] = "application/x-www-form-urlencoded";
  const HttpResponse response = http.Send(request);
  if (response.ok()) return ParseTokenResponse(response, now_ms);

  Strings secrets;
  for (const char* name : {"client_secret", "assertion", "refresh_token", "subject_token"})
    secrets.insert(secrets.end(), {GetText(form, name), PercentEncode(GetText(form, name))});
  if (const std::string basic = GetText(headers, "authorization"); basic.starts_with("Basic ")) {
    const std::string pair = FromBase64(basic.substr(6));
    secrets.insert(secrets.end(), {basic.substr(6), pair.substr(pair.find(':') + 1)});
  }
  // A catalog may answer in its own format, in which "error" is an object with a "message".
  const Json reply = ParseObjectOrEmpty(response.body);
  const Properties error = ToProperties(Items(reply, "error").is_object() ? reply["error"] : reply);
  std::string reason = Format("status {}", response.status);
  for (const char* name : {"message", "error", "error_description"})
    reason = GetText(error, name, reason);
  reason = SanitizeForMessage(reason, secrets);
  if (response.IsTransient())
    Fail(kUnavailable, "the token endpoint at {} failed ({})", response.host, reason);
  // A catalog that checks the token before the path answers 401 even for a wrong path.
  const std::string path = Url::Parse(url).path;
  const bool is_doubled = path.ends_with("/v1/v1/oauth/tokens");
  if (is_doubled || (response.status != 400 && response.status != 401 && response.status != 403)) {
    Fail(kDenied, "there is no token endpoint at {}{} ({}); {}", response.host, path, reason,
         is_doubled ? "end the catalog's 'uri' before /v1" : "check its address");
  }
  if (GetText(error, "error") == "invalid_scope")
    remedy = "check the scope, which for Polaris is PRINCIPAL_ROLE:ALL";
  Fail(kDenied, "the token endpoint at {} refused the login ({}); {}", response.host, reason,
       remedy);
}

}  // namespace calve::net
