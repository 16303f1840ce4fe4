#include "catalog/rest/login.h"

#include <algorithm>

#include "net/auth/azure.h"
#include "net/auth/google.h"
#include "net/auth/oauth.h"

namespace calve::catalog {
namespace {

constexpr const char* kRotated = "if the secret was rotated, update the credential";

std::string TypeIn(const Properties& properties) {
  const std::string type = Lower(GetText(properties, "auth.type", "noop"));
  if (type == "noop" || type == "basic" || type == "oauth2" || type == "google" || type == "entra")
    return type;
  Fail(kUnsupported, "auth.type '{}' is not supported; use oauth2, google, entra or basic", type);
}

}  // namespace

RestLogin::RestLogin(const Properties& properties, std::string uri, Properties headers,
                     const net::HttpClient& http)
    : properties_(properties),
      uri_(std::move(uri)),
      headers_(std::move(headers)),
      type_(TypeIn(properties)),
      http_(http),
      token_(http.runtime()) {}

std::string RestLogin::Token() {
  return token_.Get([&] {
    Strings scopes = Split(Setting("scopes"), ',');
    std::erase(scopes, "");
    if (type_ == "oauth2") return ByOauth2();
    if (type_ == "google")
      return net::FetchGoogleToken(http_, {.file = Setting("credentials_path"), .scopes = scopes});
    if (type_ == "entra") {
      return net::FetchAzureToken(
          {.managed_identity_id = Setting("managed_identity_client_id"), .scopes = scopes});
    }
    return ByCredential();
  });
}

bool RestLogin::CanRenew() const {
  return (type_ != "noop" && type_ != "basic") || properties_.contains("credential");
}

bool RestLogin::Discard(const std::string& refused) {
  if (CanRenew()) token_.Discard(refused);
  return CanRenew();
}

Strings RestLogin::Secrets() const {
  return {GetText(properties_, "credential"), Setting("client_secret")};
}

std::string RestLogin::Setting(std::string name) const {
  const std::string value = GetText(properties_, Format("auth.{}.{}", type_, name));
  std::ranges::replace(name, '_', '-');
  return GetText(properties_, Format("auth.{}.{}", type_, name), value);
}

net::Expiring<std::string> RestLogin::ByCredential() {
  const std::string credential = GetText(properties_, "credential");
  if (credential.empty() ||
      (properties_.contains("token") && !given_token_is_spent_.exchange(true)))
    return {.value = GetText(properties_, "token")};
  const size_t colon = credential.find(':');
  Properties form = {{"grant_type", "client_credentials"},
                     {"client_secret", credential.substr(colon + 1)},
                     {"scope", GetText(properties_, "scope", "catalog")}};
  if (colon != std::string::npos && colon > 0) form["client_id"] = credential.substr(0, colon);
  for (const char* name : {"audience", "resource"}) {
    if (properties_.contains(name)) form[name] = GetText(properties_, name);
  }
  const std::string url = GetText(properties_, "oauth2-server-uri", uri_ + "/v1/oauth/tokens");
  // The headers may hold secrets that are meant for the catalog alone.
  const bool is_catalog = net::Url::Parse(url).Origin() == net::Url::Parse(uri_).Origin();
  return net::RequestToken(http_, url, form, kRotated, is_catalog ? headers_ : Properties{});
}

net::Expiring<std::string> RestLogin::ByOauth2() const {
  for (const char* name : {"client_id", "client_secret", "token_url"}) {
    if (Setting(name).empty()) Fail(kInvalid, "auth.type oauth2 needs auth.oauth2.{}", name);
  }
  Properties form = {{"grant_type", "client_credentials"}};
  if (!Setting("scope").empty()) form["scope"] = Setting("scope");
  net::Expiring<std::string> token = net::RequestToken(
      http_, Setting("token_url"), form, kRotated,
      {{"authorization", net::BasicAuthorization(Setting("client_id"), Setting("client_secret"))}});
  if (const auto seconds = ParseNumber<int>(Setting("expires_in")); seconds && !token.expires_ms)
    token.expires_ms = http_.runtime().NowMs() + (int64_t{*seconds} * 1000);
  return token;
}

}  // namespace calve::catalog
