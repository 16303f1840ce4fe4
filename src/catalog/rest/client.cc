#include "catalog/rest/client.h"

#include <algorithm>

#include "net/auth/oauth.h"

namespace calve::catalog {
namespace {

bool RefusesToken(const net::HttpResponse& response) {
  return response.status == 401 || response.status == 419;
}

bool IsRedirect(const net::HttpResponse& response) {
  return response.status / 100 == 3 && response.headers.contains("location");
}

// Returns a version 7 UUID, as the protocol requires.
std::string NewIdempotencyKey(Runtime& runtime) {
  const std::string time = Format("{:012x}", runtime.NowMs());
  return Format("{}-{}-7{}", time.substr(0, 8), time.substr(8), runtime.NewUuid().substr(15));
}

Properties ErrorIn(const net::HttpResponse& response) {
  return ToProperties(Items(ParseObjectOrEmpty(response.body), "error"));
}

Properties HeadersIn(const Properties& properties) {
  Properties headers;
  for (const auto& [key, value] : properties) {
    if (key.starts_with("header.")) headers[Lower(key.substr(7))] = value;
  }
  if (properties.contains("auth.basic.username")) {
    headers["authorization"] = net::BasicAuthorization(GetText(properties, "auth.basic.username"),
                                                       GetText(properties, "auth.basic.password"));
  }
  return headers;
}

std::string BaseUri(const Properties& properties) {
  const net::Url url = net::Url::Parse(GetText(properties, "uri"));
  if (url.scheme != "http" && url.scheme != "https")
    Fail(kInvalid,
         "a REST catalog needs a 'uri' that starts with http:// or https://, and is a valid URL");
  if (!url.user.empty() || !url.password.empty())
    Fail(kInvalid, "give the REST catalog's secret as 'credential', not in its 'uri'");
  return net::WithoutFinalSlash(url.Origin() + url.path);
}

}  // namespace

RestClient::RestClient(const Properties& properties, Properties fixed,
                       const std::shared_ptr<Runtime>& runtime)
    : given_(Overlay(properties, fixed)),
      fixed_(std::move(fixed)),
      uri_(BaseUri(given_)),
      signs_(GetFlag(given_, "rest.sigv4-enabled", false) ||
             GetText(given_, "rest.auth.type") == "sigv4"),
      headers_(HeadersIn(given_)),
      http_("the catalog", {given_, "rest."}, runtime),
      aws_(given_, "rest.", runtime),
      login_(given_, uri_, headers_, http_) {}

const RestClient::Config& RestClient::config() {
  return config_.Get([&] {
    Call call{.url = uri_ + "/v1/config"};
    if (given_.contains("warehouse"))
      call.url = net::WithQuery(call.url, {{"warehouse", GetText(given_, "warehouse")}});
    const net::HttpResponse response = Exchange(call, false);
    const Json reply = ParseObjectOrEmpty(response.body);
    // If the server refuses for want of a warehouse, a prefix given by the user is enough.
    const bool is_refused = response.status == 400 || response.status == 404 ||
                            (response.status == 500 && Contains(response.body, "Warehouse '"));
    if (is_refused && given_.contains("prefix") && !given_.contains("warehouse"))
      return Config{.properties = given_};
    if ((response.status == 404 && ErrorType(response).empty()) || (is_refused && reply.empty()) ||
        (response.ok() && !reply.contains("defaults") && !reply.contains("overrides")))
      Fail(kDenied, "there is no Iceberg REST catalog at {}; check its address", uri_);
    if (is_refused) {
      const std::string warehouse = GetText(given_, "warehouse");
      Fail(kDenied, "the catalog at {} {} ({}); check the property 'warehouse'", response.host,
           warehouse.empty() ? "needs a warehouse" : Format("has no warehouse '{}'", warehouse),
           net::SanitizeForMessage(GetText(ErrorIn(response), "message")));
    }
    if (!response.ok()) FailWith(call, response);
    Config made{.properties = Overlay(Overlay(ToProperties(Items(reply, "defaults")), given_),
                                      ToProperties(Items(reply, "overrides"))),
                .takes_idempotency_keys = Find(reply, "idempotency-key-lifetime") != nullptr};
    made.properties = Overlay(made.properties, fixed_);
    // BigLake reports this mode if it vends no credentials, and may then refuse requests for them.
    if (GetText(made.properties, "catalog_credential_mode") == "CREDENTIAL_MODE_END_USER")
      learned.usual = Access::kNone;
    if (!Items(reply, "endpoints").empty())
      made.endpoints = reply.at("endpoints").get<std::set<std::string>>();
    // At "main@HASH" Nessie reads an old commit but writes to the head, so writes are disabled.
    if (IsNessie(made.properties) &&
        Contains(Split(net::FormDecode(GetText(made.properties, "prefix")), '|')[0], '@'))
      made.endpoints.emplace();
    return made;
  });
}

std::optional<bool> RestClient::Serves(std::string_view method, std::string_view path) {
  const auto& endpoints = config().endpoints;
  if (!endpoints) return std::nullopt;
  return endpoints->contains(Format("{} /v1/{{prefix}}/{}", method, path));
}

void RestClient::Require(std::string_view method, std::string_view path, std::string_view to_do) {
  if (Serves(method, path) == false)
    Fail(kUnsupported, "the catalog at {} does not {}", net::Url::Parse(uri_).host, to_do);
}

// Servers give the prefix encoded already.
std::string RestClient::UrlOf(std::string_view path, std::optional<std::string> prefix) {
  if (!prefix) prefix = GetText(properties(), "prefix");
  return Format("{}/v1/{}{}{}", net::WithoutFinalSlash(GetText(properties(), "uri")),
                net::WithoutFinalSlash(*prefix), prefix->empty() || prefix == "/" ? "" : "/", path);
}

std::string RestClient::Encode(const Namespace& space) {
  Strings parts;
  for (const std::string& part : space) {
    if (part.empty() || part == "." || part == "..")
      Fail(kInvalid, "'{}' cannot be a name in a REST catalog", part);
    parts.push_back(PercentEncode(part));
  }
  return Join(parts, GetText(properties(), "namespace-separator", "%1F"));
}

std::string RestClient::UrlOf(const Namespace& space) {
  return UrlOf("namespaces/" + Encode(space));
}

std::string RestClient::UrlOf(const TableName& name, std::optional<std::string> prefix) {
  return UrlOf(Format("namespaces/{}/tables/{}", Encode(name.space), Encode({name.name})),
               std::move(prefix));
}

net::HttpResponse RestClient::Exchange(const Call& call, bool with_key) {
  const std::string body = call.body ? SerializeJson(*call.body) : "";
  net::HttpRequest plain{call.method, call.url, Overlay(headers_, call.headers), body};
  plain.headers.emplace("accept-encoding", "gzip");
  if (const Access access = call.access.value_or(learned.usual); access != Access::kNone) {
    plain.headers.emplace("x-iceberg-access-delegation",
                          access == Access::kSigning ? "remote-signing" : "vended-credentials");
  }
  if (call.body) plain.headers["content-type"] = "application/json";
  if (with_key) plain.headers["idempotency-key"] = NewIdempotencyKey(runtime());

  std::string token;
  std::string table_token = call.token;
  bool renewed = false;
  const auto prepare = [&] {
    net::HttpRequest request = plain;
    token = table_token.empty() ? login_.Token() : table_token;
    if (!token.empty())
      request.headers[signs_ ? "original-authorization" : "authorization"] = "Bearer " + token;
    if (!signs_) return request;
    const std::string region = GetText(given_, "rest.signing-region");
    net::SignForAws(request, aws_.Keys(), region.empty() ? aws_.Region() : region,
                    GetText(given_, "rest.signing-name", "execute-api"), runtime().NowMs());
    return request;
  };
  const auto judge = [&](const net::HttpResponse& response) {
    if (RefusesToken(response) && !table_token.empty()) {
      table_token.clear();
      return net::Retry::kImmediately;
    }
    if (RefusesToken(response) && !std::exchange(renewed, true) && login_.Discard(token))
      return net::Retry::kImmediately;
    if (!IsRedirect(response) || response.status == 303) return net::DefaultRetry(response);
    const std::string origin = net::Url::Parse(plain.url).Origin();
    std::string target = GetText(response.headers, "location");
    if (target.starts_with('/')) target.insert(0, origin);
    if (net::Url::Parse(target).Origin() != origin) return net::Retry::kNever;
    plain.url = target;
    return net::Retry::kImmediately;
  };
  net::HttpResponse response =
      http_.Send({prepare, judge, call.method == "GET" || call.is_repeatable || with_key});
  // AWS reports a missing endpoint with this exception, under the status 200 or 404.
  constexpr size_t kShortBytes = 200;
  if (response.body.size() < kShortBytes && !response.body.starts_with(R"({"error")") &&
      Contains(response.body, "UnknownOperationException"))
    response.status = 501;
  // A server may repeat the token in its error.
  for (size_t at = 0; !response.ok() && token.size() > 3 &&
                      (at = response.body.find(token, at)) != std::string::npos;)
    response.body.replace(at, token.size(), "***");
  return response;
}

net::HttpResponse RestClient::Attempt(const Call& call) {
  // The server's configuration may add headers, and a token.
  Call configured = call;
  configured.headers = Overlay(HeadersIn(properties()), call.headers);
  if (call.token.empty() && GetText(properties(), "token") != GetText(given_, "token"))
    configured.token = GetText(properties(), "token");
  return Exchange(configured,
                  call.method != "GET" && !call.is_repeatable && config().takes_idempotency_keys);
}

net::HttpResponse RestClient::Send(const Call& call, std::initializer_list<int> tolerated) {
  net::HttpResponse response = Attempt(call);
  if (!response.ok() && std::ranges::count(tolerated, response.status) == 0)
    FailWith(call, response);
  return response;
}

std::string RestClient::ErrorType(const net::HttpResponse& response) {
  return GetText(ErrorIn(response), "type");
}

std::string RestClient::ReasonIn(const net::HttpResponse& response) const {
  const std::string outer = GetText(ToProperties(ParseObjectOrEmpty(response.body)), "message");
  return net::SanitizeForMessage(GetText(ErrorIn(response), "message", outer), login_.Secrets());
}

std::string RestClient::Describe(const net::HttpResponse& response) const {
  return std::string(Trim(Format("{} {}", response.status, ReasonIn(response))));
}

void RestClient::FailWith(const Call& call, const net::HttpResponse& response) const {
  const std::string where = Format("the catalog at {}", response.host);
  const std::string said = Describe(response);
  const std::string type = ErrorType(response);
  if (IsRedirect(response)) {
    Fail(kDenied,
         "{} redirects to {}, where its credentials may not follow; if that is right, make it the "
         "'uri'",
         where, net::Url::Parse(GetText(response.headers, "location")).Origin());
  }
  if (RefusesToken(response)) {
    const bool has_secret = signs_ || login_.is_configured() || headers_.contains("authorization");
    Fail(kDenied, "{} refused the login ({}); {}", where, said,
         has_secret ? "update the token or credential" : "give it a 'token' or a 'credential'");
  }
  if (response.status == 403 && signs_ && type.empty())
    Fail(kDenied,
         "{} refused the signature ({}); check the AWS secret, rest.signing-region and "
         "rest.signing-name",
         where, said);
  if (call.method != "GET" && (response.status == 403 || response.status == 405)) {
    const std::string reason = ReasonIn(response);
    Fail(kDenied, "{} refused: {}; it is read-only here for these credentials", where,
         reason.empty() ? "status " + said : reason);
  }
  if (response.status == 403)
    Fail(kDenied, "{} does not let these credentials see that ({})", where, said);
  if (response.IsTransient()) Fail(kUnavailable, "{} is failing ({})", where, said);
  if (response.status == 406 || response.status == 501)
    Fail(kUnsupported, "{} does not support that ({})", where, said);
  if (type == "NoSuchNamespaceException")
    Fail(kNoSuchNamespace, "{} lacks the namespace ({})", where, said);
  if (type == "NoSuchTableException") Fail(kNoSuchTable, "{} lacks the table ({})", where, said);
  Fail(kDenied, "{} refused the request ({})", where, said);
}

}  // namespace calve::catalog
