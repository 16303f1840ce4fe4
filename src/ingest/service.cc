#include "ingest/service.h"

#include "base/compression.h"
#include "base/failure.h"
#include "base/json.h"
#include "console/console.h"
#include "db/blocking.h"
#include "ingest/commands.h"
#include "ingest/source/source.h"
#include "net/auth/crypto.h"

namespace calve::ingest {
namespace {

constexpr size_t kMostBodyBytes = 64 * kMiB;
constexpr int64_t kMostBytesInFlight = 256 * kMiB;
// Limits the posts that wait for a commit. Each holds a thread, even after its client has left.
constexpr int kMostWaiters = 2000;
constexpr size_t kMostLettersShown = 200;

constexpr net::Metric kRequests{"calve_ingest_requests_total", net::Metric::kCounter,
                                "Posts of rows, by their answer."};
constexpr net::Metric kAcknowledgement{"calve_ingest_acknowledgement_seconds",
                                       net::Metric::kHistogram, "From a post's body to its sync."};
constexpr net::Metric kLag{"calve_ingest_lag_seconds", net::Metric::kGauge,
                           "The age of the oldest message that is not committed."};
constexpr net::Metric kSpoolRows{"calve_ingest_spool_rows", net::Metric::kGauge,
                                 "Rows that wait in the spool."};
constexpr net::Metric kSpoolBytes{"calve_ingest_spool_bytes", net::Metric::kGauge,
                                  "The size of the batches and dead letters."};
constexpr net::Metric kDeadLetters{"calve_ingest_dead_letters", net::Metric::kGauge,
                                   "Dead letters that wait."};
constexpr net::Metric kHealthy{"calve_ingest_healthy", net::Metric::kGauge,
                               "Whether the route takes rows and needs no help."};
constexpr net::Metric kSubscribed{"calve_ingest_mqtt_connected", net::Metric::kGauge,
                                  "Whether the route is subscribed."};
constexpr net::Metric kInGroup{"calve_ingest_kafka_connected", net::Metric::kGauge,
                               "Whether the route is a member of its group."};
constexpr net::Metric kKafkaLag{"calve_ingest_kafka_lag_records", net::Metric::kGauge,
                                "Records of this process's partitions that are not committed."};

net::ServerReply Failure(int status, const Error& error, const input::CallMetadata& call) {
  net::ServerReply reply{.status = status, .body = input::ReplyJson(error, call)};
  if (status == 401) reply.headers["WWW-Authenticate"] = "Bearer";
  if (status == 503) reply.headers["Retry-After"] = "1";
  return reply;
}

// Fails if the catalog is misconfigured. An unreachable catalog does not prevent the start.
void CheckCatalog(const RouteConfig& route) {
  try {
    const InterruptScope deadline = db::AnswerWithin(std::chrono::seconds(1), "the catalog");
    route.open_catalog(route.catalog);
  } catch (const Error& error) {
    if (error.kind() == kInterrupted) throw;
    if (error.kind() <= kUnsupported)
      Fail(kInvalid, "{}: the catalog of route '{}': {}", route.file_and_line, route.name,
           error.what());
  }
}

class Service {
 public:
  explicit Service(const IngestConfig& config)
      : config_(config),
        runtime_(*config.runtime()),
        spool_(SpoolDirectory::Own(config.spool, runtime_)) {
    for (const RouteConfig& route : config.routes)
      routes_.try_emplace(route.name, route, spool_, metrics_);
    for (const std::string& name : spool_.Routes()) {
      if (routes_.contains(name) || BatchesIn(spool_.DirectoryOf(name)).empty()) continue;
      runtime_.Warn(Format(
          "the spool holds rows of a route '{}', which stay there until it is configured again",
          name));
    }
  }

  void Start(const std::string& url) {
    TryToCleanUp([&] { spool_.NoteOwner(url); });
    for (auto& [name, route] : routes_) {
      route.Start();
      if (auto source = StartSource(route, spool_)) sources_[name] = std::move(source);
    }
    is_started_ = true;
    is_started_.notify_all();
  }

  void Flush() {
    for (auto& [name, source] : sources_) source->Stop();
    for (auto& [name, route] : routes_) route.Flush();
    is_started_ = true;
    is_started_.notify_all();
  }

  void Drain() {
    sources_.clear();
    for (auto& [name, route] : routes_) {
      route.Drain();
      if (const Spool::Backlog left = route.status().backlog; left.batches > 0)
        runtime_.Warn(Format("the spool keeps {} row{} of route '{}' until the next start",
                             left.rows, left.rows == 1 ? "" : "s", name));
    }
  }

  net::ServerReply Answer(const net::ServerRequest& request) {
    is_started_.wait(false);
    const Strings path = Split(request.path, '/');
    const bool is_rows = path.size() == 5 && request.path == Format("/v1/routes/{}/rows", path[3]);
    const bool is_get = request.method == "GET" || request.method == "HEAD";
    // Digests are compared, so that the time taken does not reveal how much of a token is right.
    const bool is_authorized =
        config_.token.empty() ||
        net::Sha256(net::CredentialOf(request, "bearer")) == net::Sha256(config_.token);
    try {
      if (auto page = console::PageFor(request, "ingest")) return std::move(*page);
      if (config_.token.empty() && console::IsFromOtherSite(request, config_.is_open)) {
        return Refuse(403, {kDenied,
                            "without a token, this service answers no web page, and only to the "
                            "host localhost unless it has open: true"});
      }
      if (is_get && request.path == "/health") return Health(is_authorized);
      if (!is_authorized)
        return Refuse(401,
                      {kDenied, "this service needs its token, as Authorization: Bearer TOKEN"});
      if (is_get && request.path == "/metrics") return Metrics();
      if (is_get && request.path == "/ui/api/dead-letters")
        return {.body = console::ToJson(ListDeadLetters(config_, ""), kMostLettersShown)
                            .dump(-1, ' ', false, Json::error_handler_t::replace)};
      if (!is_rows)
        return Refuse(404, {kUsage, "there is no such path; post rows to /v1/routes/NAME/rows"});
      const auto route = routes_.find(path[3]);
      if (route == routes_.end())
        return Refuse(404, {kUsage, Format("there is no route '{}'", path[3])});
      if (request.method != "POST") return Refuse(405, {kUsage, "rows are sent by POST"});
      const net::ServerReply reply = Post(route->second, request);
      metrics_.Record(kRequests,
                      {{"route", route->first}, {"status", std::to_string(reply.status)}}, 1);
      return reply;
    } catch (const std::exception& error) {
      return Refuse(503, {kUnavailable, AsError(error).what()});
    }
  }

  net::ServerReply Refuse(int status, const Error& error) const {
    return Failure(status, error, {.started_ms = runtime_.NowMs()});
  }

 private:
  net::ServerReply Post(Route& route, const net::ServerRequest& request) {
    const int64_t start_ms = runtime_.SteadyMs();
    const auto call = [&, now_ms = runtime_.NowMs()] {
      return input::CallMetadata{route.config().function_id, now_ms,
                                 runtime_.SteadyMs() - start_ms};
    };
    int status = 400;  // The status of a permanent failure at this stage.
    try {
      const bool waits = request.query.contains("wait");
      if (waits && request.query.at("wait") != "commit")
        Fail(kUsage, "the only thing to wait for is ?wait=commit");
      std::array messages = {route.destination().router.Split(MessageOf(request, waits))};
      Fragments& message = messages[0];
      Json accepted = {{"accepted", true}, {"rows", RowsIn(message)}};
      if (message.empty()) {
        const input::AppendResult nothing{.table = Format("{}.{}", Join(route.config().space, "."),
                                                          route.config().table.parts[0].text)};
        return waits ? net::ServerReply{.body = input::ReplyJson({ResultJson(nothing)}, call())}
                     : net::ServerReply{202, SerializeJson(accepted)};
      }

      status = 503;
      const auto arrival = std::chrono::steady_clock::now();
      std::span<const Fragments> unstored = messages;
      const Route::Ticket ticket = route.Add(unstored);
      metrics_.Record(kAcknowledgement, {{"route", route.config().name}},
                      db::Seconds(std::chrono::steady_clock::now() - arrival).count());

      status = 422;
      if (ticket.receipt.differs)
        Fail(kInvalid, "this Idempotency-Key came before with other rows; these were not taken");
      if (ticket.receipt.is_repeat) accepted["duplicate"] = true;
      // Data that waits for a birth may land at any time later.
      if (!waits || waiters_ >= kMostWaiters || !message.back().awaited_node.empty())
        return {202, SerializeJson(accepted)};
      for (Fragment& fragment : message) std::string().swap(fragment.json);
      request.release_body();
      ++waiters_;
      const std::shared_ptr<void> leave(nullptr, [&](void*) { --waiters_; });
      return {.body = input::ReplyJson(route.AwaitCommit(ticket, message), call())};
    } catch (const net::Refusal& refusal) {
      return Failure(refusal.status, refusal, call());
    } catch (const Error& error) {
      return Failure(error.retryable() ? 503 : status, error, call());
    }
  }

  Fragment MessageOf(const net::ServerRequest& request, bool waits) const {
    Fragment message{.is_key = request.headers.contains("idempotency-key"),
                     .json = request.read_body(kMostBodyBytes)};
    message.arrived_ms = runtime_.NowMs();
    message.topic = GetText(request.query, "topic");
    if (message.is_key) {
      const std::string& key = request.headers.at("idempotency-key");
      if (key.empty()) Fail(kUsage, "an Idempotency-Key cannot be empty");
      message.tag = net::Sha256(key).substr(0, RecentKeys::kTagBytes);
      message.checksum = Crc32(message.json) ^ Crc32(message.topic);
    } else if (waits) {
      message.tag = net::SecureRandomBytes(RecentKeys::kTagBytes);
    }
    return message;
  }

  std::optional<Source::Lag> SourceLag(const std::string& route) const {
    return sources_.contains(route) ? sources_.at(route)->lag() : std::nullopt;
  }

  double LagSeconds(const std::string& route, const Spool::Backlog& backlog) const {
    const int64_t now_ms = runtime_.NowMs();
    const int64_t since_ms =
        std::min({now_ms, backlog.batches > 0 ? backlog.since_ms : now_ms,
                  SourceLag(route).value_or(Source::Lag()).since_ms.value_or(now_ms)});
    return static_cast<double>(now_ms - since_ms) / 1000;
  }

  net::ServerReply Health(bool with_routes) {
    bool is_healthy = true;
    Json routes = Json::object();
    for (auto& [name, route] : routes_) {
      const Route::Status status = route.status();
      is_healthy = is_healthy && status.is_healthy;
      Json& entry =
          routes[name] = {{"state", status.state},
                          {"spooledRows", status.backlog.rows},
                          {"lagSeconds", LagSeconds(name, status.backlog)},
                          {"committedRows", route.committed_rows()},
                          {"rejectedRows", route.rejected_rows()},
                          {"deadLetters", route.destination().dead_letters.List().size()}};
      if (!status.error.empty()) entry["error"] = status.error;
      if (const auto source = sources_.find(name); source != sources_.end())
        entry[source->second->name()] = source->second->is_connected() ? "connected" : "connecting";
      if (const auto lag = SourceLag(name)) entry["lagRecords"] = lag->records;
    }
    Json health = {{"status", is_healthy ? "ok" : "failing"}};
    if (with_routes) health["routes"] = routes;
    return {.status = is_healthy ? 200 : 503,
            .body = health.dump(-1, ' ', false, Json::error_handler_t::replace)};
  }

  net::ServerReply Metrics() {
    for (auto& [name, route] : routes_) {
      const auto set = [&](const net::Metric& gauge, auto value) {
        metrics_.Record(gauge, {{"route", name}}, static_cast<double>(value));
      };
      const Route::Status status = route.status();
      set(kLag, LagSeconds(name, status.backlog));
      set(kSpoolRows, status.backlog.rows);
      set(kSpoolBytes, status.backlog.bytes + route.destination().dead_letters.Bytes());
      set(kDeadLetters, route.destination().dead_letters.List().size());
      set(kHealthy, status.is_healthy);
      if (sources_.contains(name))
        set(route.config().kafka ? kInGroup : kSubscribed, sources_.at(name)->is_connected());
      if (const auto lag = SourceLag(name)) set(kKafkaLag, lag->records);
    }
    return metrics_.Reply();
  }

  const IngestConfig& config_;
  Runtime& runtime_;
  SpoolDirectory spool_;
  net::Prometheus metrics_;
  std::map<std::string, Route> routes_;
  std::map<std::string, std::unique_ptr<Source>> sources_;
  std::atomic<bool> is_started_ = false;
  std::atomic<int> waiters_ = 0;
};

}  // namespace

void Serve(const IngestConfig& config, const std::function<void(const std::string&)>& log) {
  constexpr int kThreads = 16;
  config.CheckExposure();
  ConcurrentFor(config.routes.size(), kThreads, [&](size_t i) { CheckCatalog(config.routes[i]); });
  Service service(config);
  net::ServeHttp(
      config.listen,
      {.answer = [&](const net::ServerRequest& request) { return service.Answer(request); },
       .refuse =
           [&](const net::Refusal& refusal) { return service.Refuse(refusal.status, refusal); },
       .on_listening =
           [&](const std::string& url) {
             service.Start(url);
             log(Format("taking rows at {0}/v1/routes/NAME/rows; the status page is {0}/ui/", url));
           },
       .on_stopping = [&] { service.Flush(); },
       .most_bytes_in_flight = kMostBytesInFlight});
  service.Drain();
}

}  // namespace calve::ingest
