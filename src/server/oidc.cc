#include "server/oidc.h"

#include <jwt-cpp/traits/nlohmann-json/defaults.h>

#include "net/http_server.h"
#include "net/url.h"

namespace calve::server {
namespace {

// A key that the provider has withdrawn works for this long.
constexpr int64_t kKeysLifetimeMs = int64_t{10} * 60 * 1000;
// A token with an unknown key makes the server ask again, but no more often than this.
constexpr int64_t kLeastMsBetweenAsking = 2000;
constexpr size_t kLeewaySeconds = 30;

using Verifier = decltype(jwt::verify());

[[noreturn]] void RefuseToken(std::string_view reason) {
  throw net::Refusal(401, "NotAuthorizedException", "the token is not accepted: {}", reason);
}

void RequireProtected(const std::string& url) {
  const net::Url parts = net::Url::Parse(url);
  if (parts.scheme != "https" && !(parts.scheme == "http" && net::IsLoopback(parts.host)))
    Fail(kUsage, "the login provider's address must start with https://, unlike {}", url);
}

// The key's type decides the algorithms, and never the token, which could ask for none.
void Allow(const Json& key, Verifier& verifier) {
  namespace algorithm = jwt::algorithm;
  const auto member = [&](const char* name) { return key.at(name).get<std::string>(); };
  if (member("kty") == "RSA") {
    const std::string pem =
        jwt::helper::create_public_key_from_rsa_components(member("n"), member("e"));
    verifier.allow_algorithm(algorithm::rs256(pem))
        .allow_algorithm(algorithm::rs384(pem))
        .allow_algorithm(algorithm::rs512(pem))
        .allow_algorithm(algorithm::ps256(pem));
  } else if (member("kty") == "EC") {
    const std::string pem =
        jwt::helper::create_public_key_from_ec_components(member("crv"), member("x"), member("y"));
    if (member("crv") == "P-256") verifier.allow_algorithm(algorithm::es256(pem));
    if (member("crv") == "P-384") verifier.allow_algorithm(algorithm::es384(pem));
  }
}

// A claim's name may have dots, as a URL does, or be a path, as Keycloak's realm_access.roles is.
const Json& ClaimAt(const Json& claims, std::string_view path) {
  const size_t dot = path.find('.');
  if (Find(claims, path) != nullptr || dot == std::string_view::npos) return Items(claims, path);
  return ClaimAt(Items(claims, path.substr(0, dot)), path.substr(dot + 1));
}

}  // namespace

Oidc::Oidc(OidcOptions options, const Properties& settings, const std::shared_ptr<Runtime>& runtime)
    : options_(std::move(options)),
      http_(
          "the login provider",
          {Overlay({{"oidc.request-timeout", "5"}, {"oidc.max-retries", "0"}}, settings), "oidc."},
          runtime) {
  RequireProtected(options_.issuer);
  if (options_.audience.empty() || options_.roles.empty())
    Fail(kUsage, "--oidc-issuer needs --oidc-audience, and at least one --oidc-role");
  for (const std::string& rule : options_.roles) {
    const size_t equals = rule.rfind('=');
    if (equals == std::string::npos)
      Fail(kUsage, "--oidc-role takes VALUE=ROLE or VALUE=ROLE:NAMESPACE, and not '{}'", rule);
    const size_t colon = rule.find(':', equals);
    Principal grant{.role = ParseRole(rule.substr(equals + 1, colon - equals - 1))};
    if (colon != std::string::npos)
      grant.namespaces = {catalog::ParseNamespace(rule.substr(colon + 1))};
    grants_.emplace(rule.substr(0, equals), grant);
  }
}

Json Oidc::Fetch(const std::string& url) const {
  RequireProtected(url);
  const net::HttpResponse response = http_.Send(net::HttpRequest{.url = url});
  if (!response.ok())
    Fail(kUnavailable, "the login provider answers {} at {}", response.status, url);
  return ParseObjectOrEmpty(response.body);
}

// While the provider is slow or away, what is at hand stays in use, and only one request waits.
std::shared_ptr<const Json> Oidc::Provider(int64_t older_than_ms) {
  const auto known = [this] {
    const std::scoped_lock lock(mutex_);
    return provider_;
  };
  const bool must_wait = !known() || older_than_ms == kLeastMsBetweenAsking;
  if (must_wait) older_than_ms = kLeastMsBetweenAsking;
  const auto asking =
      must_wait ? std::unique_lock(asking_) : std::unique_lock(asking_, std::try_to_lock);
  if (asking && (!asked_ms_ || http_.runtime().SteadyMs() - *asked_ms_ >= older_than_ms)) {
    try {
      Json provider =
          Fetch(net::WithoutFinalSlash(options_.issuer) + "/.well-known/openid-configuration");
      if (Items(provider, "issuer") != options_.issuer)
        Fail(kInvalid, "it calls itself {}, unlike --oidc-issuer",
             SerializeJson(Items(provider, "issuer")));
      provider["keys"] = Fetch(provider.at("jwks_uri")).at("keys");
      const std::scoped_lock lock(mutex_);
      provider_ = std::make_shared<const Json>(std::move(provider));
    } catch (const std::exception& error) {
      http_.runtime().Warn(Format("the login provider's keys are not fetched: {}", error.what()));
    }
    asked_ms_ = http_.runtime().SteadyMs();
  }
  if (auto provider = known()) return provider;
  Fail(kUnavailable, "the login provider is out of reach; the server's log has the cause");
}

Json Oidc::KeyFor(const std::string& id) {
  for (const int64_t age_ms : {kKeysLifetimeMs, kLeastMsBetweenAsking}) {
    const auto provider = Provider(age_ms);
    const Json& keys = provider->at("keys");
    for (const Json& key : keys) {
      if (Items(key, "use") != "enc" &&
          (Items(key, "kid") == id || (id.empty() && keys.size() == 1)))
        return key;
    }
  }
  RefuseToken("the provider does not have its key");
}

Principal Oidc::Verify(const std::string& token) {
  Json claims;
  try {
    const auto decoded = jwt::decode(token);
    Verifier verifier = jwt::verify().with_issuer(options_.issuer).leeway(kLeewaySeconds);
    Allow(KeyFor(decoded.has_key_id() ? decoded.get_key_id() : ""), verifier);
    if (!decoded.has_expires_at() || !decoded.has_audience()) RefuseToken("it lacks exp or aud");
    // The console may hold an ID token, whose audience is the console's client id.
    const bool is_consoles =
        !options_.client_id.empty() && decoded.get_audience().contains(options_.client_id);
    verifier.with_audience(is_consoles ? options_.client_id : options_.audience).verify(decoded);
    claims = ParseJson(decoded.get_payload());
  } catch (const Error&) {
    throw;
  } catch (const std::system_error& error) {
    RefuseToken(error.what());
  } catch (const std::exception&) {
    RefuseToken("it is malformed");
  }
  return PrincipalOf(claims);
}

// A principal has one role, so it gets the highest, in the namespaces that come with that role.
Principal Oidc::PrincipalOf(const Json& claims) const {
  const Json& name = ClaimAt(claims, options_.name_claim);
  const Json& subject = name.is_string() ? name : Items(claims, "sub");
  if (!subject.is_string()) RefuseToken("it has no subject");
  const Json& claim = ClaimAt(claims, options_.roles_claim);
  std::optional<Principal> best;
  // A scope is one string of words.
  for (const Json& value : claim.is_string() ? Json(Split(claim.get<std::string>(), ' ')) : claim) {
    const auto [first, end] =
        grants_.equal_range(value.is_string() ? value.get<std::string>() : "");
    for (const auto& [matched, grant] : std::ranges::subrange(first, end)) {
      if (!best || grant.role > best->role ||
          (grant.role == best->role && grant.namespaces.empty()))
        best = grant;
      else if (grant.role == best->role && !best->namespaces.empty())
        best->namespaces.push_back(grant.namespaces[0]);
    }
  }
  if (!best)
    Fail(kDenied, "no value of the token's claim '{}' gives a role here", options_.roles_claim);
  // No principal of the server's own has a colon in its name.
  best->name = "oidc:" + subject.get<std::string>();
  // The log has it between spaces.
  std::ranges::replace_if(best->name, [](unsigned char c) { return c <= ' '; }, '_');
  return *best;
}

Json Oidc::ConsoleLogin() {
  if (options_.client_id.empty()) return {};
  const std::string url = Provider(kKeysLifetimeMs)->at("authorization_endpoint");
  RequireProtected(url);
  return {{"url", url}, {"clientId", options_.client_id}};
}

std::string Oidc::Redeem(const Json& request) {
  if (options_.client_id.empty()) Fail(kUnsupported, "this server has no --oidc-client-id");
  const std::string url = Provider(kKeysLifetimeMs)->at("token_endpoint");
  RequireProtected(url);
  const std::string form = net::EncodeQuery({{"grant_type", "authorization_code"},
                                             {"client_id", options_.client_id},
                                             {"code", request.at("code")},
                                             {"code_verifier", request.at("verifier")},
                                             {"redirect_uri", request.at("redirect")}});
  const Properties reply = ToProperties(ParseObjectOrEmpty(
      http_
          .Send(net::HttpRequest{
              "POST", url, {{"content-type", "application/x-www-form-urlencoded"}}, form})
          .body));
  if (!reply.contains("id_token")) RefuseToken("the provider has refused the code");
  // Providers differ in which of the two has the roles.
  try {
    Verify(GetText(reply, "access_token"));
    return reply.at("access_token");
  } catch (const Error&) {
    Verify(reply.at("id_token"));
    return reply.at("id_token");
  }
}

}  // namespace calve::server
