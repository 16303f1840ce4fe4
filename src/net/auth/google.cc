#include "net/auth/google.h"

#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/time/calendar.h"
#include "net/auth/aws.h"
#include "net/auth/crypto.h"
#include "net/auth/oauth.h"

namespace calve::net {
namespace {

constexpr const char* kAllOfCloud = "https://www.googleapis.com/auth/cloud-platform";

std::string ReadSecretFile(const std::string& path) {
  if (access(path.c_str(), R_OK) != 0)
    Fail(kDenied, "cannot read the Google credentials in {}", path);
  return ReadTextFile(path, 1);
}

Expiring<std::string> MachineToken(const HttpClient& http, const Strings& scopes) {
  const std::string host = GetVariable("GCE_METADATA_HOST");
  HttpRequest request{
      .url = Format("http://{}/computeMetadata/v1/instance/service-accounts/default/token",
                    host.empty() ? "metadata.google.internal" : host),
      .headers = {{"metadata-flavor", "Google"}}};
  if (!scopes.empty()) request.url = WithQuery(request.url, {{"scopes", Join(scopes, ",")}});
  try {
    return ParseTokenResponse(http.Send(request), http.runtime().NowMs());
  } catch (const Error& error) {
    if (error.kind() != kUnavailable && error.kind() != kDenied) throw;
  }
  Fail(kDenied, "there are no Google credentials; set GOOGLE_APPLICATION_CREDENTIALS");
}

// Gets an access token by the flow that a credentials file describes.
struct Credentials {
  const HttpClient& http;
  const std::string path;

  Expiring<std::string> Token(const Json& account, const Strings& scopes) const {
    const std::string type = GetText(ToProperties(account), "type");
    const bool impersonates = Find(account, "service_account_impersonation_url") != nullptr;
    if (type == "impersonated_service_account")
      return Impersonate(account, Token(Items(account, "source_credentials"), {kAllOfCloud}),
                         scopes);
    if (type == "external_account" && impersonates)
      return Impersonate(account, Exchange(account, {kAllOfCloud}), scopes);
    if (type == "external_account") return Exchange(account, scopes);
    return type.ends_with("authorized_user") ? Refresh(ToProperties(account))
                                             : JwtBearer(ToProperties(account), scopes);
  }

  static std::string TokenUrl(const Properties& account) {
    return GetText(account, "token_uri",
                   GetText(account, "token_url", "https://oauth2.googleapis.com/token"));
  }

  static Properties ClientAuthHeaders(const Properties& account) {
    if (!account.contains("client_id")) return {};
    return {{"authorization",
             BasicAuthorization(GetText(account, "client_id"), GetText(account, "client_secret"))}};
  }

  Expiring<std::string> Request(const Properties& account, const Properties& form,
                                const Properties& headers = {}) const {
    return RequestToken(http, TokenUrl(account), form, "update the credentials in " + path,
                        headers);
  }

  Expiring<std::string> Refresh(const Properties& account) const {
    Properties form = {{"grant_type", "refresh_token"},
                       {"refresh_token", GetText(account, "refresh_token")}};
    if (GetText(account, "type") != "authorized_user")
      return Request(account, form, ClientAuthHeaders(account));
    for (const char* name : {"client_id", "client_secret"}) form[name] = GetText(account, name);
    return Request(account, form);
  }

  Expiring<std::string> JwtBearer(const Properties& account, const Strings& scopes) const {
    const int64_t now_seconds = http.runtime().NowMs() / 1000;
    const Json header = {
        {"alg", "RS256"}, {"typ", "JWT"}, {"kid", GetText(account, "private_key_id")}};
    const Json claims = {{"iss", GetText(account, "client_email")},
                         {"scope", Join(scopes, " ")},
                         {"aud", TokenUrl(account)},
                         {"iat", now_seconds},
                         {"exp", now_seconds + 3600}};
    const std::string text =
        ToBase64Url(SerializeJson(header)) + "." + ToBase64Url(SerializeJson(claims));
    const auto signature = SignRsaSha256(GetText(account, "private_key"), text);
    if (!signature)
      Fail(kDenied, "{} holds neither a service account's key nor a user's credentials", path);
    return Request(account, {{"grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"},
                             {"assertion", text + "." + ToBase64Url(*signature)}});
  }

  // Workload identity federation: Google's STS takes the token of another provider.
  Expiring<std::string> Exchange(const Json& json, const Strings& scopes) const {
    const Properties account = ToProperties(json);
    Properties form = {{"grant_type", "urn:ietf:params:oauth:grant-type:token-exchange"},
                       {"requested_token_type", "urn:ietf:params:oauth:token-type:access_token"},
                       {"audience", GetText(account, "audience")},
                       {"scope", Join(scopes, " ")},
                       {"subject_token_type", GetText(account, "subject_token_type")},
                       {"subject_token", SubjectToken(Items(json, "credential_source"),
                                                      GetText(account, "audience"))}};
    const std::string project = GetText(account, "workforce_pool_user_project");
    if (!project.empty() && !account.contains("client_id"))
      form["options"] = PercentEncode(SerializeJson(Json{{"userProject", project}}));
    return Request(account, form, ClientAuthHeaders(account));
  }

  std::string SubjectToken(const Json& json, const std::string& audience) const {
    const Properties source = ToProperties(json);
    if (GetText(source, "environment_id") == "aws1") return AwsSubjectToken(source, audience);
    std::string text;
    if (source.contains("file")) {
      text = ReadSecretFile(GetText(source, "file"));
    } else if (source.contains("url")) {
      HttpRequest request{.url = GetText(source, "url")};
      for (const auto& [name, value] : ToProperties(Items(json, "headers")))
        request.headers[Lower(name)] = value;
      HttpResponse response = http.Send(request);
      if (!response.ok()) {
        Fail(response.IsTransient() ? kUnavailable : kDenied, "{} gave no token for {} ({})",
             response.host, path, response.status);
      }
      text = std::move(response.body);
    } else {
      Fail(kDenied, "the credential_source in {} must be a file, a url or AWS", path);
    }
    const Properties format = ToProperties(Items(json, "format"));
    if (GetText(format, "type") != "json") return text;
    return GetText(ToProperties(ParseObjectOrEmpty(text)),
                   GetText(format, "subject_token_field_name"));
  }

  // Returns a signed GetCallerIdentity request, which Google sends to AWS to verify the caller.
  std::string AwsSubjectToken(const Properties& source, const std::string& audience) const {
    AwsIdentity identity({}, "", http.shared_runtime());
    const std::string region = identity.Region();
    HttpRequest request{.method = "POST", .url = GetText(source, "regional_cred_verification_url")};
    constexpr std::string_view kRegion = "{region}";
    if (const size_t at = request.url.find(kRegion); at != std::string::npos)
      request.url.replace(at, kRegion.size(), region);
    SignForAws(request, identity.Keys(), region, "sts", http.runtime().NowMs());
    request.headers["x-goog-cloud-target-resource"] = audience;
    Json proof = {{"url", request.url}, {"method", request.method}};
    for (const auto& [name, value] : request.headers) {
      proof["headers"].push_back(
          {{"key", name == "authorization" ? "Authorization" : name}, {"value", value}});
    }
    return PercentEncode(SerializeJson(proof));
  }

  Expiring<std::string> Impersonate(const Json& account, const Expiring<std::string>& own,
                                    const Strings& scopes) const {
    const Properties terms = ToProperties(Items(account, "service_account_impersonation"));
    Json request = {{"scope", scopes},
                    {"lifetime", GetText(terms, "token_lifetime_seconds", "3600") + "s"}};
    if (!Items(account, "delegates").empty()) request["delegates"] = account.at("delegates");
    const std::string body = SerializeJson(request);
    const std::string url = GetText(ToProperties(account), "service_account_impersonation_url");
    const Properties headers = {{"authorization", "Bearer " + own.value},
                                {"content-type", "application/json"}};
    const HttpResponse response = http.Send(HttpRequest{"POST", url, headers, body});
    const Json reply = ParseObjectOrEmpty(response.body);
    const auto expiry = ParseMoment(GetText(ToProperties(reply), "expireTime"));
    if (response.ok() && expiry)
      return {GetText(ToProperties(reply), "accessToken"), expiry->seconds * 1000};
    Fail(response.IsTransient() ? kUnavailable : kDenied,
         "Google at {} did not let us act as the service account in {} ({} {})", response.host,
         path, response.status,
         SanitizeForMessage(GetText(ToProperties(Items(reply, "error")), "message"), {own.value}));
  }
};

}  // namespace

Expiring<std::string> FetchGoogleToken(const HttpClient& http, const GoogleLogin& login) {
  const std::string gcloud =
      GetVariable("HOME") + "/.config/gcloud/application_default_credentials.json";
  std::string path =
      login.file.empty() ? GetVariable("GOOGLE_APPLICATION_CREDENTIALS") : login.file;
  if (path.empty() && access(gcloud.c_str(), F_OK) == 0) path = gcloud;
  if (path.empty()) return MachineToken(http, login.scopes);
  return Credentials{http, path}.Token(ParseObjectOrEmpty(ReadSecretFile(path)),
                                       login.scopes.empty() ? Strings{kAllOfCloud} : login.scopes);
}

}  // namespace calve::net
