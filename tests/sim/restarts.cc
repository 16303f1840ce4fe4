// What a killed process had not synced looks like any other file to the next one, until the power
// fails. Stories come upon that once in thousands of seeds, so here each sync is tried in turn.

#include "catalogs.h"
#include "ingest/route.h"
#include "storage/location.h"
#include "story.h"

namespace calve::sim {
namespace {

using namespace ingest;

constexpr ingest::BatchId kBatch{.number = 1, .epoch = 7};
constexpr ingest::DeadLetterId kLetter{.number = 1, .part = 1};
constexpr ingest::DeadLetterId kItsChild{.number = 1, .part = 2, .parent = 1};
const ingest::Fragment kKeyed{
    .tag = "twelve bytes", .is_key = true, .rows = 1, .json = R"({"id":1})"};

// One process on the spool: the service if it uses route(), and else an operator.
class Life {
 public:
  Life(World& world, const ingest::RouteConfig& config)
      : spool_(ingest::SpoolDirectory::Own("/simulated/spool", world)),
        destination_(config, spool_) {}

  ingest::Route& route() {
    return route_ ? *route_ : route_.emplace(destination_.route, spool_, metrics_);
  }
  ingest::DeadLetters& letters() { return destination_.dead_letters; }
  std::string BatchPath() const {
    return storage::Child(spool_.DirectoryOf("r"), ingest::FileNameOf(kBatch));
  }

  ingest::Spool::Receipt Post(const ingest::Fragment& fragment) {
    const std::array messages = {ingest::Fragments{fragment}};
    std::span<const ingest::Fragments> unstored = messages;
    return route().Add(unstored).receipt;
  }

  void DeliverAll() {
    route().Start();
    route().Drain();
  }

  void SetAside(const ingest::DeadLetterId& parent) {
    letters().Add(parent, kBatch, {kKeyed}, "a reason");
  }
  // A replay, up to where it would remove the letter.
  void Write(const ingest::DeadLetterId& letter) {
    ingest::Deliver(destination_, letters().Read(letter));
  }

 private:
  ingest::SpoolDirectory spool_;
  ingest::Destination destination_;
  net::Prometheus metrics_;
  std::optional<ingest::Route> route_;
};

using Step = std::function<void(Life&)>;

// Each step is a process. The power fails after `next`.
struct Restart {
  std::string_view promise;
  Step first = [](Life&) {};
  Step killed;
  Step next = [](Life&) {};
  std::function<bool(Life&)> holds;
};

const std::vector<Restart> kRestarts = {
    {.promise = "a post outlasts the making of its directory",
     .killed = &Life::route,
     .next = [](Life& life) { life.Post(kKeyed); },
     .holds = [](Life& life) { return life.route().status().backlog.rows == 1; }},

    {.promise = "a key outlasts its batch",
     .first = [](Life& life) { life.Post(kKeyed); },
     .killed = &Life::DeliverAll,
     .next = &Life::DeliverAll,
     .holds = [](Life& life) { return life.Post(kKeyed).is_repeat; }},

    {.promise = "a letter outlasts its batch",
     .first = [](Life& life) { life.Post({.fault = "not JSON", .json = "?"}); },
     .killed = &Life::DeliverAll,
     .next = &Life::DeliverAll,
     .holds = [](Life& life) { return life.letters().List().size() == 1; }},

    {.promise = "the batch of a replayed letter stays gone",
     .first =
         [](Life& life) {
           life.SetAside({kBatch.number});
           ingest::WriteWhole(life.BatchPath(), "");
         },
     .killed = [](Life& life) { ingest::RemoveFile(life.BatchPath()); },
     .next =
         [](Life& life) {
           if (ingest::Exists(life.BatchPath())) ingest::RemoveFile(life.BatchPath());
           life.Write(kLetter);
         },
     .holds = [](Life& life) { return !ingest::Exists(life.BatchPath()); }},

    {.promise = "the parent of a replayed letter stays gone",
     .first =
         [](Life& life) {
           life.SetAside({kBatch.number});
           life.SetAside(kLetter);
         },
     .killed = [](Life& life) { life.letters().Remove(kLetter); },
     .next =
         [](Life& life) {
           if (life.letters().All().size() > 1) life.letters().Remove(kLetter);
           life.Write(kItsChild);
         },
     .holds = [](Life& life) { return life.letters().All() == std::vector{kItsChild}; }},

    {.promise = "a dropped key is not taken for written",
     .first = [](Life& life) { life.SetAside({kBatch.number}); },
     .killed = [](Life& life) { life.letters().Drop(kLetter); },
     .holds =
         [](Life& life) {
           return life.letters().FindReason(kBatch.number, kKeyed.tag).has_value();
         }},
};

// Returns whether the process came as far as that sync.
bool Play(World& world, const Restart& restart, int fatal_sync) {
  world.disk = Disk();
  const CatalogOpener open = NewCatalog(CatalogKind::kPointer, world);
  const ingest::RouteConfig config{
      .name = "r",
      .catalog = {.environment = EnvironmentOf(world)},
      .open_catalog = [&](const catalog::CatalogChoice&) { return open(); },
      .space = {"db"},
      .table = {{{ingest::NameTemplate::kText, "t"}}},
      .append = {.timeout_ms = 30'000},
      .compacts = false};
  const auto live = [&](const Step& step) {
    return world.Run("process", [&] {
      Life life(world, config);
      step(life);
    });
  };
  bool holds = false;
  const bool is_set_up = live(restart.first);
  world.faults = {.fatal_sync = fatal_sync};
  live(restart.killed);
  const bool was_killed = std::exchange(world.faults.fatal_sync, 0) == 0;
  const bool went_on = live(restart.next);
  world.CutPower();
  live([&](Life& life) { holds = restart.holds(life); });
  if (is_set_up && went_on && holds)
    world.Count(restart.promise);
  else
    world.Violate(Format("after a kill at sync {}, not true: {}", fatal_sync, restart.promise));
  return was_killed;
}

}  // namespace

void PlayRestarts(World& world) {
  for (const Restart& restart : kRestarts) {
    for (int fatal_sync = 1; Play(world, restart, fatal_sync);) ++fatal_sync;
  }
}

}  // namespace calve::sim
