#include "net/google.h"

#include <unistd.h>

#include "base/json.h"
#include "base/text_file.h"
#include "net/crypto.h"
#include "net/oauth.h"

namespace calve {
namespace {

std::string CredentialsFile() {
  std::string path = GetVariable("GOOGLE_APPLICATION_CREDENTIALS");
  if (!path.empty()) return path;
  path = GetVariable("HOME") + "/.config/gcloud/application_default_credentials.json";
  return access(path.c_str(), F_OK) == 0 ? path : "";
}

std::optional<std::string> Assertion(const Properties& account, const std::string& url,
                                     int64_t now_seconds) {
  const Json header = {
      {"alg", "RS256"}, {"typ", "JWT"}, {"kid", GetText(account, "private_key_id")}};
  const Json claims = {{"iss", GetText(account, "client_email")},
                       {"scope", "https://www.googleapis.com/auth/cloud-platform"},
                       {"aud", url},
                       {"iat", now_seconds},
                       {"exp", now_seconds + 3600}};
  const std::string text = ToBase64Url(ToString(header)) + "." + ToBase64Url(ToString(claims));
  const auto signature = SignRsaSha256(GetText(account, "private_key"), text);
  return signature ? std::optional(text + "." + ToBase64Url(*signature)) : std::nullopt;
}

Expiring<std::string> MachineToken(const HttpClient& http) {
  const std::string host = GetVariable("GCE_METADATA_HOST");
  const HttpRequest request{
      .url = Format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                    host.empty() ? "metadata.google.internal" : host),
      .headers = {{"metadata-flavor", "Google"}}};
  try {
    return ReadToken(http.Send(request), http.runtime().NowMs());
  } catch (const Error& error) {
    if (error.kind() != kUnavailable && error.kind() != kDenied) throw;
  }
  Fail(kDenied,
       "there are no Google credentials; set gcs.oauth2.token or GOOGLE_APPLICATION_CREDENTIALS");
}

}  // namespace

Expiring<std::string> FetchGoogleToken(const HttpClient& http) {
  const std::string path = CredentialsFile();
  if (path.empty()) return MachineToken(http);
  if (access(path.c_str(), R_OK) != 0)
    Fail(kDenied, "cannot read the Google credentials in {}", path);
  const Properties account = ToProperties(ParseObjectOrNothing(ReadTextFile(path, 1)));
  const std::string url = GetText(account, "token_uri", "https://oauth2.googleapis.com/token");
  Properties form;
  if (GetText(account, "type") == "authorized_user") {
    form["grant_type"] = "refresh_token";
    for (const char* name : {"client_id", "client_secret", "refresh_token"})
      form[name] = GetText(account, name);
  } else if (const auto assertion = Assertion(account, url, http.runtime().NowMs() / 1000)) {
    form = {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
            {"assertion", *assertion}};
  } else {
    Fail(kDenied, "{} holds neither a service account's key nor a user's credentials", path);
  }
  return RequestToken(http, url, form, "update the credentials in " + path);
}

}  // namespace calve
