#include "story.h"

#include <list>
#include <thread>

#include "catalogs.h"
#include "ingest/commands.h"
#include "ingest/route.h"
#include "input/column_list.h"
#include "input/rejects.h"
#include "maintain/maintain.h"
#include "promises.h"

namespace calve::sim {
namespace {

using Ids = Promises::Ids;
using enum CatalogKind;

constexpr int64_t kHourMs = 3'600'000;
constexpr int kMostAttempts = 3;

// Days of work side by side. A day is longer than any age that maintenance is given, and any write
// shorter, as the manual asks of an operator.
class Story {
 public:
  explicit Story(World& world) : world_(world), dice_(world.dice), promises_(world) {
    append_.json.columns = input::ParseColumnList("id long, part long");
    if (dice_.OneIn(4)) append_.partition_column = "part", append_.partition_by = "identity";
    ingest::RouteConfig& route = service_.routes.emplace_back(ingest::RouteConfig{
        .name = "r",
        .catalog = {.environment = EnvironmentOf(world)},
        .open_catalog = [this](const catalog::CatalogChoice&) { return open_(); },
        .space = name_.space,
        .table = {{{ingest::NameTemplate::kText, name_.name}}},
        .append = append_,
        .buffer = {.rows = dice_.Pick({1, 4, 100}), .age_ms = 30},
        .max_spool_bytes = dice_.OneIn(8) ? 200 : kMiB});
    route.append.timeout_ms = dice_.Pick({300, 30'000});
    route.append.json.strict = true;
    route.compacts = dice_.OneIn(8);
    if (dice_.OneIn(3)) route.expiry = retention_;
  }

  void Play() {
    if (dice_.OneIn(2)) world_.Run("creator", [&] { Create(); });
    world_.faults = faults_;
    for (int64_t days = dice_.OneIn(200) ? 10 : 1 + dice_.Below(2); days > 0; --days) {
      PlayDay();
      world_.SleepMs(24 * kHourMs);
    }
    world_.faults = {};
    if (dice_.OneIn(2)) world_.CutPower();
    if (has_service_) {
      service_.routes[0].append.timeout_ms = kHourMs;
      MustRun("service", [&] { Serve(true); });
      MustRun("operator", [&] { Replay(); });
    }
    world_.CutPower();
    MustRun("reader", [&] {
      const std::shared_ptr<Catalog> catalog = open_();
      const std::optional<Table> table = catalog->FindTable(name_);
      promises_.Check(table);
      if (has_values_ && table)
        promises_.CheckRejects(*table, input::FindRejectsTable(*catalog, name_));
    });
  }

 private:
  struct Post {
    Ids rows;
    bool has_key;
    bool is_bad;
  };

  Faults DrawFaults() {
    const auto odds = [&](int often) { return dice_.Pick({0, 0, often, 4 * often}); };
    return {.stall = dice_.Pick({0, 15, 60}),
            .kill = odds(8),
            .power_cut = odds(25),
            .full_disk = odds(15),
            .io_error = odds(10),
            .lost_request = odds(8),
            .lost_reply = odds(5),
            .late_request = odds(5)};
  }

  void MustRun(const std::string& name, const std::function<void()>& program) {
    if (!world_.Run(name, program)) world_.Violate(Format("the {} fails without a fault", name));
  }

  void Retry(const std::string& name, const std::function<void()>& program) {
    for (int attempt = 0; attempt < kMostAttempts && !world_.Run(name, program); ++attempt)
      Pause(100);
  }

  void Pause(int64_t most_ms) { SleepUs(dice_.Below(most_ms * 1000)); }

  void Create() {
    table::Definition definition{
        .format_version = dice_.Pick({2, 3}),
        .properties = {{"write.metadata.previous-versions-max", dice_.Pick({"1", "2", "50"})},
                       {"commit.manifest.min-count-to-merge", dice_.Pick({"3", "100"})},
                       {"write.delete.mode", dice_.Pick({"copy-on-write", "merge-on-read"})}}};
    if (!append_.partition_column.empty())
      definition.partition_by = Terms{{.column = "part", .transform = ParseTransform("identity")}};
    table::CreateTable(*open_(), name_, append_.json.columns, definition);
  }

  void PlayDay() {
    std::list<std::jthread> actors;
    const auto start = [&](std::function<void()> actor) {
      actors.emplace_back([this, actor = std::move(actor)] {
        Pause(dice_.Pick({10, 150}));
        actor();
      });
    };
    for (int64_t writes = dice_.Below(3) + (has_service_ ? 0 : 1); writes > 0; --writes) {
      const Ids rows = promises_.NewRows(2);
      const bool has_key = keeps_keys_ && !dice_.OneIn(4);
      start([=, this] { Append(rows, has_key); });
      if (has_key && dice_.OneIn(4)) start([=, this] { Append(rows, true); });
    }
    if (has_service_) {
      for (int64_t posts = 1 + dice_.Below(3); posts > 0; --posts)
        posts_.push_back({promises_.NewRows(2), !dice_.OneIn(3), dice_.OneIn(5)});
      start([this] { Retry("service", [&] { Serve(false); }); });
      if (dice_.OneIn(3)) start([this] { Pause(100), world_.Run("operator", [&] { Replay(); }); });
    }
    if (dice_.OneIn(3)) start([this] { Pause(100), Delete(); });
    for (int runs = dice_.Pick({0, 0, 1, 1, 1, 2}); runs > 0; --runs)
      start([this] { Pause(100), world_.Run("maintenance", [&] { Tend(); }); });
  }

  std::string JsonOf(const Ids& rows, bool is_bad) const {
    std::string json;
    for (const int64_t row : rows) {
      json += Format(R"({{"id":{},"part":{})", row, is_bad ? R"("?")" : std::to_string(row % 2));
      json += has_values_ ? Format(",\"value\":{}}}\n", Promises::ValueOf(row)) : "}\n";
    }
    return json;
  }

  void Append(const Ids& rows, bool has_key) {
    input::AppendOptions options = append_;
    if (has_key) options.write_key = Format("key-{}", rows[0]);
    if (keeps_keys_) options.retries = dice_.Pick({0, 0, 2});
    if (dice_.OneIn(8)) options.timeout_ms = 100;
    const auto append = [&] {
      try {
        const table::CommitResult result =
            input::AppendRows(*open_(), name_, input::JsonInput::FromText(JsonOf(rows, false)),
                              options)
                .commit.value();
        if (result.already_committed) world_.Count("replayed writes");
        if (Self()->is_dead || !acknowledged_.insert(rows[0]).second) return;
        promises_.Promise(rows, Promises::kPresent);
        if (result.snapshot) promises_.PromiseIn(*result.snapshot, rows);
        deletable_.push_back(rows[0]);
      } catch (const Error& error) {
        if (error.kind() == kCommitUnknown)
          world_.Count("unknown outcomes");
        else if (!has_key && options.retries == 0)
          promises_.Promise(rows, Promises::kAbsent);
        throw;
      }
    };
    if (has_key) return Retry("writer", append);
    world_.Run("writer", append);
  }

  void Delete() {
    if (deletable_.empty()) return;
    const int64_t row = deletable_.back();
    deletable_.pop_back();
    promises_.Promise({row}, Promises::kEither);
    Retry("deleter", [&] {
      const std::shared_ptr<Catalog> catalog = open_();
      const Filter filter = expr::ParseFilter(Format("id = {}", row));
      table::CommitChange(*catalog, name_, table::PlanDelete(*catalog, name_, filter, true, "main"),
                          {});
      promises_.Promise({row}, Promises::kAbsent);
      world_.Count("deletes");
    });
  }

  void Tend() {
    const std::shared_ptr<Catalog> catalog = open_();
    if (!catalog->FindTable(name_)) return;
    maintain::Maintain(*catalog, name_, {.retention = retention_, .orphan_age_ms = kHourMs});
    world_.Count("maintenance runs");
  }

  // One life of the ingest service, with a client for each post that is still to be sent.
  void Serve(bool is_last) {
    const auto spool = ingest::SpoolDirectory::Own(service_.spool, world_);
    net::Prometheus metrics;
    ingest::Route route(service_.routes[0], spool, metrics);
    route.Start();
    {
      std::list<std::jthread> clients;
      for (const Post& post : std::exchange(posts_, {}))
        clients.emplace_back([&, post] { Send(post, route); });
      Pause(200);
      if (!is_last && dice_.OneIn(4)) return world_.Kill();
      route.Flush();
    }
    route.Drain();
    const ingest::Route::Status status = route.status();
    if (Self()->is_dead) return;
    if (status.state == "stopped") Fail(kInvalid, "its route has stopped: {}", status.error);
    if (status.backlog.batches > 0) Fail(kUnavailable, "rows stay in the spool: {}", status.error);
  }

  void Send(const Post& post, ingest::Route& route) {
    for (int attempt = 0; attempt < kMostAttempts && !Self()->is_dead; ++attempt) {
      Pause(dice_.Pick({3, 60}));
      // A client that has missed its answer posts again, now or to a later service.
      if ((TryToSend(post, route) && !dice_.OneIn(3)) || !post.has_key) return;
      if (dice_.OneIn(2)) break;
    }
    posts_.push_back(post);
  }

  bool TryToSend(const Post& post, ingest::Route& route) {
    const std::array messages = {route.destination().router.Split({
        .tag = Format("{:012}", post.rows[0]),
        .is_key = post.has_key,
        .arrived_ms = world_.NowMs(),
        .json = JsonOf(post.rows, post.is_bad),
    })};
    std::span<const ingest::Fragments> unstored = messages;
    try {
      const ingest::Route::Ticket ticket = route.Add(unstored);
      promises_.Promise(post.rows, Promises::kPresent);
      if (ticket.receipt.is_repeat) world_.Count("repeated posts");
      if (dice_.OneIn(4)) route.AwaitCommit(ticket, messages[0]);
    } catch (const Error& error) {
      world_.Note("answers:", error.what());
      // Only a disk that fails can keep the spool from taking a write back.
      if (!unstored.empty() && !post.has_key && faults_.io_error == 0)
        promises_.Promise(post.rows, Promises::kAbsent);
    }
    return unstored.empty() && !Self()->is_dead;
  }

  // With a route that now takes the bad values.
  void Replay() {
    ingest::IngestConfig mended = service_;
    mended.routes[0].append.json.strict = false;
    try {
      ingest::ReplayDeadLetters(mended, "",
                                [&](const columns::TypedRows&) { world_.Count("letter replays"); });
    } catch (const Error& error) {
      // What a power cut leaves of a post that was never answered.
      if (std::string_view(error.what()).find("no whole record") == std::string_view::npos) throw;
    }
  }

  World& world_;
  Dice& dice_;
  Promises promises_;
  const TableName name_{.space = {"db"}, .name = "t"};
  const CatalogOpener open_ = NewCatalog(dice_.Pick({kDisk, kStore, kPointer, kServed}), world_);
  const Faults faults_ = DrawFaults();
  const bool has_service_ = dice_.OneIn(2);
  // A column of them is retyped on the way. A table that lacks one has them in its rejects.
  const bool has_values_ = dice_.OneIn(4);
  // If not, snapshots expire at once, and only the service can repeat a write.
  const bool keeps_keys_ = !dice_.OneIn(3);
  const maintain::Retention retention_{.keep_snapshots = 1,
                                       .older_than_ms = keeps_keys_ ? kHourMs : 0};
  input::AppendOptions append_;
  ingest::IngestConfig service_{.spool = "/simulated/gateway/spool"};

  std::vector<Post> posts_;
  std::set<int64_t> acknowledged_;
  Ids deletable_;
};

}  // namespace

void PlayStory(World& world) { Story(world).Play(); }

}  // namespace calve::sim
