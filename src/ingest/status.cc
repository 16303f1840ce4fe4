#include <algorithm>

#include "base/json.h"
#include "ingest/commands.h"
#include "ingest/spool/dead_letters.h"
#include "ingest/spool/spool_directory.h"
#include "net/http.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

using enum TypeId;

Json AskService(const IngestConfig& config, const std::string& address) {
  net::Url url = net::Url::Parse(address);
  const std::string port = ":" + url.port;
  if (url.host == "0.0.0.0" + port) url.host = "127.0.0.1" + port;
  if (url.host == "[::]" + port) url.host = "[::1]" + port;
  net::NetworkOptions network({{"max-retries", "1"}, {"request-timeout", "10"}}, "");
  network.ca_bundle = config.listen.tls_certificate;
  network.is_own_service = true;
  net::HttpRequest request{.url = url.Origin() + "/health"};
  if (!config.token.empty()) request.headers["authorization"] = "Bearer " + config.token;
  const net::HttpClient client("the ingest service", network, config.runtime());
  const net::HttpResponse response =
      client.Send({.prepare = [&] { return request; },
                   .retry_policy = [](const net::HttpResponse&) { return net::Retry::kNever; }});
  const Json health = ParseObjectOrEmpty(response.body);
  if (!health.contains("routes"))
    Fail(kDenied, "the service at {} does not show its routes; was it started with another token?",
         address);
  return health.at("routes");
}

// Describes the routes as /health does, for a service that is not running.
Json ReadSpool(const IngestConfig& config, const std::optional<SpoolDirectory>& spool) {
  Runtime& runtime = *config.runtime();
  Strings names = spool ? spool->Routes() : Strings();
  for (const RouteConfig& route : config.routes) names.push_back(route.name);
  Json routes = Json::object();
  for (const std::string& name : std::set(names.begin(), names.end())) {
    int64_t rows = 0;
    int64_t lag_ms = 0;
    const std::string directory = spool ? spool->DirectoryOf(name) : "";
    for (const BatchId& batch : spool ? BatchesIn(directory) : std::vector<BatchId>()) {
      for (const Fragment& fragment :
           ReadRecords(storage::Child(directory, FileNameOf(batch))).fragments) {
        rows += fragment.rows;
        if (!fragment.is_damaged) lag_ms = std::max(lag_ms, runtime.NowMs() - fragment.arrived_ms);
      }
    }
    routes[name] = {{"state", "not running"},
                    {"spooledRows", rows},
                    {"lagSeconds", static_cast<double>(lag_ms) / 1000},
                    {"deadLetters", spool ? DeadLetters(directory, runtime).List().size() : 0}};
  }
  return routes;
}

}  // namespace

void ReportStatus(const IngestConfig& config, const TakeRows& report) {
  const std::optional<SpoolDirectory> spool = SpoolDirectory::OpenUnlocked(config.spool);
  const std::optional<std::string> owner = spool ? spool->FindOwner() : std::nullopt;
  if (owner && owner->empty()) Fail(kUnavailable, "the service is still starting");
  const Json routes = owner ? AskService(config, *owner) : ReadSpool(config, spool);
  RowsBuilder rows{{"route", kString},      {"state", kString},       {"lag_seconds", kDouble},
                   {"spooled_rows", kLong}, {"rejected_rows", kLong}, {"dead_letters", kLong},
                   {"error", kString}};
  Strings unhealthy;
  for (const auto& [name, route] : routes.items()) {
    const std::string state = route.at("state");
    if (state != "ok" && state != "retrying") unhealthy.push_back(name);
    rows.Add({name, state, Value(route.at("lagSeconds").get<double>()),
              route.at("spooledRows").get<int64_t>(), Optional<int64_t>(route, "rejectedRows"),
              route.at("deadLetters").get<int64_t>(), Optional<std::string>(route, "error")});
  }
  report(rows.Finish());
  if (!owner) Fail(kInvalid, "the service is not running");
  if (!unhealthy.empty()) Fail(kInvalid, "these routes need help: {}", Join(unhealthy, ", "));
}

}  // namespace calve::ingest
