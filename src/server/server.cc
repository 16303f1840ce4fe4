#include "server/server.h"

#include <chrono>

#include "base/bytes.h"
#include "base/time/calendar.h"
#include "catalog/backends.h"
#include "console/console.h"
#include "net/auth/crypto.h"
#include "net/prometheus.h"
#include "net/url.h"
#include "server/idempotency.h"
#include "server/login.h"
#include "storage/forwarding_storage.h"
#include "storage/location.h"

namespace calve::server {
namespace {

constexpr size_t kMostBodyBytes = 16 * kMiB;
constexpr net::Metric kRequests{"calve_requests_total", net::Metric::kCounter,
                                "Requests answered."};
constexpr net::Metric kDuration{"calve_request_duration_seconds", net::Metric::kHistogram,
                                "The time taken to answer a request."};

// Opens the configured catalog or, given a warehouse, a SQL catalog in the state whose storage is
// confined to that warehouse.
std::shared_ptr<Catalog> OpenCatalog(const ServeOptions& options,
                                     std::shared_ptr<catalog::Database> state) {
  catalog::CatalogChoice choice = options.catalog;
  choice.properties.emplace("metadata-cache-bytes", std::to_string(32 * kMiB));
  if (options.warehouse.empty()) return choice.Open();
  const std::string warehouse = choice.properties["warehouse"] =
      storage::Absolute(options.warehouse);
  const std::string prefix = WarehousePrefix(warehouse);
  choice.environment.storage =
      [prefix, open = choice.environment.storage](const storage::StorageSettings& s) {
        return storage::Confine(open(s), prefix);
      };
  return catalog::MakeSqlCatalog(options.name, std::move(state), choice.properties,
                                 choice.environment);
}

Context OpenContext(const ServeOptions& options, const std::shared_ptr<catalog::Database>& state) {
  const bool fronts = options.warehouse.empty();
  const auto catalog = OpenCatalog(options, state);
  const Properties& properties = catalog->properties();
  // To a REST catalog, a warehouse may be only a name.
  std::string warehouse = GetText(properties, "warehouse");
  if (GetText(properties, "uri").starts_with("http") && storage::SchemeOf(warehouse).empty())
    warehouse = "";
  if (!warehouse.empty()) warehouse = storage::Absolute(warehouse);
  return {.catalog = catalog,
          .storage = catalog->environment().storage({properties}),
          .claims = {state,
                     *catalog,
                     {.catalog_name = fronts ? "fronted " + warehouse : "own " + options.name,
                      .warehouse = warehouse,
                      .is_shared = fronts}},
          .vendor = {properties, catalog->environment().runtime},
          .principals = {state, catalog->environment().runtime},
          .audit = {state, *catalog->environment().runtime, options.audit_days},
          .plans = {state, *catalog->environment().runtime},
          .is_personal = options.is_personal};
}

class Server {
 public:
  explicit Server(const ServeOptions& options)
      : options_(options),
        runtime_(*options.catalog.environment.runtime),
        state_(OpenState(options.state, options.catalog.properties)),
        context_(OpenContext(options, state_)),
        login_(principals_, runtime_, options.token_seconds),
        idempotency_keys_(state_, runtime_) {
    if (!options.oidc.issuer.empty())
      oidc_.emplace(options.oidc, options.catalog.properties, options.catalog.environment.runtime);
  }

  void LogStartup(const std::string& url) {
    if (options_.is_personal)
      return options_.log(
          Format("open this link, which works once: {}/ui/#/link/{}", url, link_code_));
    options_.log(
        Format("serving the catalog '{0}' at {1}, and its console at {1}/ui/", options_.name, url));
    if (options_.anonymous || oidc_ || !principals_.List().empty()) return;
    options_.log(Format("nobody can log in yet; run: calve principal add NAME --role admin{}",
                        options_.state == kDefaultState ? "" : " --state STATE"));
  }

  net::ServerReply Answer(const net::ServerRequest& request) {
    const auto start = std::chrono::steady_clock::now();
    RequestLabels labels;
    net::ServerReply reply;
    std::string fault;
    try {
      reply = Dispatch(request, labels);
    } catch (const std::exception& error) {
      reply = ErrorReply(CurrentRefusal());
      if (reply.status >= 500) fault = " " + QuoteJson(error.what());
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    metrics_.Record(kRequests, {{"route", labels.route}, {"status", std::to_string(reply.status)}},
                    1);
    metrics_.Record(kDuration, {{"route", labels.route}}, taken.count());
    if (options_.is_personal && fault.empty()) return reply;
    // The query is left out, as a client may have put a secret there.
    options_.log(Format("{}Z {} {} {} {} {} {:.1f}ms{}", FormatTimestamp(runtime_.NowMs(), 1000),
                        request.client_address, labels.principal, request.method,
                        QuoteJson(request.path), reply.status, taken.count() * 1000, fault));
    return reply;
  }

 private:
  // What the log and the metrics say of a request.
  struct RequestLabels {
    std::string principal = "-";
    std::string route = "other";
  };

  net::ServerReply Dispatch(const net::ServerRequest& request, RequestLabels& labels) {
    std::string_view path = request.path;
    if (path.starts_with("/api/catalog/")) path.remove_prefix(std::size("/api/catalog") - 1);
    const auto is = [&](std::string_view method, std::string_view route) {
      if (path != route || (request.method == "HEAD" ? "GET" : request.method) != method)
        return false;
      labels.route = Format("{} {}", method, route);
      return true;
    };
    if (is("GET", "/health")) {
      principals_.Find("health");  // Fails if the state is out of reach.
      return {.body = R"({"status":"ok"})"};
    }
    if (auto page = console::PageFor(request, "catalog")) return std::move(*page);
    if (is("GET", "/ui/api/login")) return JsonReply(WaysToLogIn());
    if (is("POST", "/ui/api/login")) return JsonReply({{"token", Redeem(request)}});
    if (options_.is_personal && !path.starts_with(kConsoleApi))
      throw net::Refusal(404, "NoSuchRouteException", "this serves only the console, at /ui/");
    if (is("POST", "/v1/oauth/tokens")) return login_.Answer(request, labels.principal);
    Call call{.context = context_, .request = request, .principal = Authenticate(request)};
    labels.principal = call.principal.name;
    if (is("GET", "/metrics")) return metrics_.Reply();
    if (is("GET", "/v1/config")) return Configuration(request);
    if (is("GET", "/ui/api/session")) return JsonReply(Session(call.principal));
    const Route& route = Resolve(path, options_.name, call);
    labels.route = Format("{} {}{}", route.method,
                          path.starts_with(kConsoleApi) ? kConsoleApi : "/v1/", route.path);
    return Run(route, call);
  }

  Json WaysToLogIn() {
    Json ways = {{"isPersonal", options_.is_personal}};
    // The server's own principals can still log in while the provider is away.
    if (oidc_) TryToCleanUp([&] { ways["provider"] = oidc_->ConsoleLogin(); });
    return ways;
  }

  // Exchanges the code of the one-time link, or one from the login provider, for a token.
  std::string Redeem(const net::ServerRequest& request) {
    const Json body = ParseObjectOrEmpty(request.read_body(16 * kKiB));
    if (oidc_) return oidc_->Redeem(body);
    if (!options_.is_personal ||
        net::Sha256(body.at("code").get<std::string>()) != net::Sha256(link_code_) ||
        is_link_used_.exchange(true))
      Fail(kDenied, "this link is wrong or has been used; run calve ui again for a new one");
    principals_.Add({.name = "you", .role = Role::kWriter});
    return principals_.IssueToken(principals_.Find("you").value(), INT64_MAX / 2);
  }

  Json Session(const Principal& principal) const {
    return {{"catalog", options_.name},
            {"principal", principal.name},
            {"role", NameOf(principal.role)},
            {"namespaces", principal.namespaces},
            {"isAnonymous", principal.is_anonymous},
            {"isPersonal", options_.is_personal},
            {"auditDays", options_.audit_days}};
  }

  Principal Authenticate(const net::ServerRequest& request) {
    const std::string token = net::CredentialOf(request, "bearer");
    // PyIceberg sends "None" for no token.
    const bool has_token = !token.empty() && token != "None";
    if (!has_token && options_.anonymous) {
      const net::ListenOptions& listen = options_.listen;
      if (console::IsFromOtherSite(request,
                                   !net::IsLoopback(listen.address) || listen.allows_plaintext)) {
        Fail(kDenied,
             "a web page needs a token, as does a request for a host other than localhost; behind "
             "a proxy, serve with --plaintext");
      }
      return {.name = "(anonymous)", .role = *options_.anonymous, .is_anonymous = true};
    }
    // The server's own tokens have no dots.
    if (oidc_ && Contains(token, '.')) return oidc_->Verify(token);
    if (auto principal = principals_.FindByToken(token)) return std::move(*principal);
    throw net::Refusal(401, "NotAuthorizedException", "{}",
                       has_token
                           ? "the token is wrong, has expired, or its secret was rotated"
                           : "this catalog needs a token; log in with a client id and secret");
  }

  net::ServerReply Configuration(const net::ServerRequest& request) const {
    const std::string asked = GetText(request.query, "warehouse");
    if (!asked.empty() && asked != options_.name && asked != options_.warehouse) {
      throw net::Refusal(404, "NoSuchWarehouseException",
                         "this server's catalog is called '{}', not '{}'", options_.name, asked);
    }
    return {.body = SerializeJson({{"defaults", Json::object()},
                                   {"overrides", {{"prefix", PercentEncode(options_.name)}}},
                                   {"endpoints", EndpointsOf(*context_.catalog)},
                                   {"idempotency-key-lifetime", kKeyLifetime}})};
  }

  net::ServerReply Run(const Route& route, Call& call) {
    if (call.principal.role < route.role) {
      Fail(kDenied, "principal '{}' has the role {}, and this needs {}", call.principal.name,
           NameOf(call.principal.role), NameOf(route.role));
    }
    const Namespace& space = call.name.space;
    if (!space.empty() && !(route.is_browsing && call.principal.CanSee(space)))
      call.RequireAccess(space);
    if (!route.IsServedBy(*context_.catalog))
      Fail(kUnsupported, "the catalog behind this server cannot do that");
    if (route.method == "POST") {
      const std::string body = call.request.read_body(kMostBodyBytes);
      call.body =
          body.empty() && route.handler == UnregisterTable ? Json::object() : ParseJson(body);
      if (!call.body.is_object()) Fail(kInvalid, "the body must be a JSON object");
    }
    const std::string key = GetText(call.request.headers, "idempotency-key");
    // A replay of the console's replies would have to store secrets.
    return key.empty() || route.role == Role::kReader || Contains(call.request.path, kConsoleApi)
               ? route.handler(call)
               : idempotency_keys_.Run(route, call, key);
  }

  const ServeOptions& options_;
  Runtime& runtime_;
  std::shared_ptr<catalog::Database> state_;
  Context context_;
  Principals& principals_ = context_.principals;
  Login login_;
  IdempotencyKeys idempotency_keys_;
  net::Prometheus metrics_;
  std::optional<Oidc> oidc_;
  const std::string link_code_ = ToHex(net::SecureRandomBytes(24));
  std::atomic<bool> is_link_used_ = false;
};

}  // namespace

void Serve(const ServeOptions& options) {
  if (options.listen.ExposesSecrets()) {
    Fail(kUsage,
         "on {}, secrets and tokens would cross the network unencrypted; give --tls-cert and "
         "--tls-key, or --plaintext if a proxy in front or the network protects them",
         options.listen.address);
  }
  Server server(options);
  net::ServeHttp(
      options.listen,
      {.answer = [&](const net::ServerRequest& request) { return server.Answer(request); },
       .refuse = ErrorReply,
       .on_listening = [&](const std::string& url) { server.LogStartup(url); }});
}

}  // namespace calve::server
