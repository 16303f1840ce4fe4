#include "server/server.h"

#include <chrono>

#include "base/bytes.h"
#include "base/time/calendar.h"
#include "catalog/backends.h"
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
          .vendor = {properties, catalog->environment().runtime}};
}

class Server {
 public:
  explicit Server(const ServeOptions& options)
      : options_(options),
        runtime_(*options.catalog.environment.runtime),
        state_(OpenState(options.state, options.catalog.properties)),
        context_(OpenContext(options, state_)),
        principals_(state_, options.catalog.environment.runtime),
        login_(principals_, runtime_, options.token_seconds),
        idempotency_keys_(state_, runtime_) {}

  void LogStartup(const std::string& url) {
    options_.log(Format("serving the catalog '{}' at {}", options_.name, url));
    if (options_.anonymous || !principals_.List().empty()) return;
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
    if (is("POST", "/v1/oauth/tokens")) return login_.Answer(request, labels.principal);
    Call call{.context = context_, .request = request, .principal = Authenticate(request)};
    labels.principal = call.principal.name;
    if (is("GET", "/metrics")) return metrics_.Reply();
    if (is("GET", "/v1/config")) return Configuration(request);
    const Route& route = Resolve(path, options_.name, call);
    labels.route = Format("{} /v1/{}", route.method, route.path);
    return Run(route, call);
  }

  Principal Authenticate(const net::ServerRequest& request) {
    const std::string token = net::CredentialOf(request, "bearer");
    // PyIceberg sends "None" for no token.
    const bool has_token = !token.empty() && token != "None";
    if (!has_token && options_.anonymous) {
      const net::ListenOptions& listen = options_.listen;
      if (net::IsFromWebPage(request,
                             !net::IsLoopback(listen.address) || listen.allows_plaintext)) {
        Fail(kDenied,
             "a web page needs a token, as does a request for a host other than localhost; behind "
             "a proxy, serve with --plaintext");
      }
      return {.name = "(anonymous)", .role = *options_.anonymous};
    }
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
      call.body = ParseJson(call.request.read_body(kMostBodyBytes));
      if (!call.body.is_object()) Fail(kInvalid, "the body must be a JSON object");
    }
    const std::string key = GetText(call.request.headers, "idempotency-key");
    return key.empty() || route.role == Role::kReader ? route.handler(call)
                                                      : idempotency_keys_.Run(route, call, key);
  }

  const ServeOptions& options_;
  Runtime& runtime_;
  std::shared_ptr<catalog::Database> state_;
  Context context_;
  Principals principals_;
  Login login_;
  IdempotencyKeys idempotency_keys_;
  net::Prometheus metrics_;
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
