// Machines in one consumer group come and go while records arrive. In the end each record has to be
// in its table or in one dead letter, and a table with a key has to hold each key's last row.

#include <list>
#include <thread>

#include "broker.h"
#include "catalogs.h"
#include "columns/column.h"
#include "ingest/source/source.h"
#include "input/column_list.h"
#include "story.h"
#include "table/read/scan.h"

namespace calve::sim {
namespace {

using enum CatalogKind;
using ingest::NameTemplate;

constexpr int kKeys = 6;

class Consumers {
 public:
  explicit Consumers(World& world) : world_(world), dice_(world.dice) {
    route_.table.parts = {{NameTemplate::kText, "t"}};
    if (is_template_) route_.table.parts.push_back({NameTemplate::kField, "kind"});
    route_.append.json.columns = input::ParseColumnList("id long, k long, kind long, v long");
    route_.append.json.rejects = input::kNoRejects;
    if (is_keyed_) route_.append.key.columns = {"k"};
  }

  void Play() {
    const auto odds = [&](int often) { return dice_.Pick({0, 0, often, 4 * often}); };
    world_.faults = {.stall = dice_.Pick({0, 30, 100}),
                     .kill = odds(20),
                     .power_cut = odds(80),
                     .full_disk = odds(30),
                     .io_error = odds(30),
                     .lost_request = odds(8),
                     .lost_reply = odds(5),
                     .late_request = odds(5)};
    {
      std::list<std::jthread> actors;
      actors.emplace_back([this] { Produce(); });
      for (int machine = 0; machine < machines_; ++machine) {
        actors.emplace_back([this, machine] {
          for (int lives = 0; lives < 3; ++lives) {
            SleepUs(dice_.Below(200'000));
            world_.Run("service", [&] { Serve(machine, false); });
          }
        });
      }
    }
    world_.faults = {};
    world_.SleepMs(1000);
    if (dice_.OneIn(2)) world_.CutPower();
    for (int machine = 0; machine < machines_; ++machine)
      world_.Run("service", [&] { Serve(machine, true); });
    if (broker_.HasLag()) world_.Violate("the group's offsets stay behind");
    world_.CutPower();
    if (!world_.Run("reader", [&] { Check(); })) world_.Violate("the reader fails");
  }

 private:
  static std::string SpoolOf(int machine) { return Format("/simulated/machine-{}/spool", machine); }

  void Produce() {
    for (int64_t id = 0, count = 5 + dice_.Below(25); id < count; ++id) {
      SleepUs(dice_.Below(dice_.Pick({1000, 100'000})));
      const int64_t key = dice_.Below(kKeys);
      const auto partition = static_cast<int>(key % broker_.partitions());
      const auto send = [&](std::optional<std::string> value) {
        broker_.Produce(partition, std::to_string(key), std::move(value));
      };
      if (dice_.OneIn(bad_odds_)) {
        send(Format(R"(no JSON, "id":{},)", id));
        expected_[id] = -1;
      } else if (is_keyed_ && dice_.OneIn(5)) {
        send(std::nullopt);
        std::erase_if(expected_, [&](const auto& each) { return each.second == key; });
      } else {
        const bool is_refused = !is_keyed_ && dice_.OneIn(bad_odds_);
        const bool is_event = is_corrected_later_ && dice_.OneIn(3);
        send(Format(R"({{"id":{},"k":{},"kind":{},"v":{}{}}})", id, key, id % 2,
                    is_refused ? R"("?")" : "0",
                    is_event ? R"(,"op":"c","source":{},"after":0)" : ""));
        if (is_keyed_)
          std::erase_if(expected_, [&](const auto& each) { return each.second == key; });
        expected_[id] = key;
      }
      if (dice_.OneIn(6)) broker_.AddMarker(partition);
    }
  }

  // A record that one life of the service refuses, the next may take.
  void Serve(int machine, bool is_last) {
    ingest::RouteConfig config = route_;
    config.append.json.strict = !dice_.OneIn(4);
    if (is_corrected_later_ && dice_.OneIn(2)) route_.payload = ingest::PayloadKind::kJson;
    config.append.timeout_ms = is_last ? 30'000 : dice_.Pick({300, 30'000});
    const auto spool = ingest::SpoolDirectory::Own(SpoolOf(machine), world_);
    net::Prometheus metrics;
    ingest::Route route(config, spool, metrics);
    route.Start();
    const std::unique_ptr<ingest::Source> source = ingest::StartKafkaSource(route);
    SleepUs(is_last ? 200'000 : dice_.Below(800'000));
    for (int waits = 0; is_last && broker_.HasLag() && waits < 1000; ++waits) world_.SleepMs(20);
    if (!is_last && dice_.OneIn(3)) return world_.Kill();
    const ingest::Route::Status status = route.status();
    if (status.state == "stopped" || status.state == "refused")
      Fail(kInvalid, "its route is {}: {}", status.state, status.error);
  }

  void Check() {
    std::map<int64_t, int> seen;
    for (const std::string& name : is_template_ ? Strings{"t0", "t1"} : Strings{"t"}) {
      const std::optional<Table> table = open_()->FindTable({{"db"}, name});
      if (!table || table::IsUnfinished(*table->metadata)) continue;
      const RowStream rows = table::Scan(*table, {.columns = {"id"}}).Read();
      while (const std::optional<Batch> batch = rows.next()) {
        for (int64_t i = 0; i < batch->rows; ++i)
          ++seen[std::get<int64_t>(columns::ValueAt(*batch->columns[0], i))];
      }
    }
    for (int machine = 0; machine < machines_; ++machine) {
      const ingest::DeadLetters letters(SpoolOf(machine) + "/routes/r", world_);
      for (const ingest::DeadLetterId& id : letters.List()) {
        for (const ingest::Fragment& record : letters.Read(id).fragments) {
          world_.Count("records in dead letters");
          ++seen[std::stoll(record.json.substr(record.json.find(R"("id":)") + 5))];
        }
      }
    }
    for (const auto& [id, key] : expected_) {
      world_.Count(is_keyed_ ? "latest rows" : is_template_ ? "records of templates" : "records");
      if (seen[id] != 1)
        world_.Violate(Format("record {} is {}", id, seen[id] == 0 ? "lost" : "doubled"));
      seen.erase(id);
    }
    if (!seen.empty())
      world_.Violate(Format("record {} is there, though it was replaced", seen.begin()->first));
  }

  World& world_;
  Dice& dice_;
  Broker broker_{world_, dice_.Pick({1, 2, 3})};
  const CatalogOpener open_ = NewCatalog(dice_.Pick({kDisk, kStore, kPointer, kServed}), world_);
  const int machines_ = dice_.Pick({1, 2, 3});
  const bool is_keyed_ = dice_.OneIn(3);
  const bool is_template_ = !is_keyed_ && dice_.OneIn(2);
  // Some records look like change events, and are dead letters until the route's payload is set.
  const bool is_corrected_later_ = machines_ == 1 && !is_keyed_;
  const int bad_odds_ = dice_.Pick({0, 2, 8});
  ingest::RouteConfig route_{
      .name = "r",
      .catalog = {.environment = EnvironmentOf(world_)},
      .open_catalog = [this](const catalog::CatalogChoice&) { return open_(); },
      .space = {"db"},
      .buffer = {.rows = dice_.Pick({1, 4, 100}), .age_ms = 30},
      .kafka = net::KafkaOptions{.topics = {Broker::kTopic}, .group = "g"},
      .open_consumer = [this](const net::KafkaOptions&,
                              Runtime&) { return broker_.NewConsumer(); }};
  std::map<int64_t, int64_t> expected_;  // The key of each record that has to be there, by its id.
};

}  // namespace

void PlayConsumers(World& world) { Consumers(world).Play(); }

}  // namespace calve::sim
