#include <algorithm>

#include "ingest/commands.h"
#include "ingest/delivery.h"
#include "ingest/message_columns.h"

namespace calve::ingest {
namespace {

using enum TypeId;

struct DeadLetter {
  std::string name;
  const std::string& route;
  const SpoolDirectory& spool;
  DeadLetters& store;
  DeadLetterId id;
};

std::string NameOf(const std::string& route, const DeadLetterId& id) {
  return Format("{}-{}.{}", route, id.number, id.part);
}

void ForEachDeadLetter(const IngestConfig& config, const std::string& id,
                       const std::function<void(const DeadLetter&)>& take) {
  const std::optional<SpoolDirectory> spool = SpoolDirectory::OpenUnlocked(config.spool);
  bool is_found = id.empty();
  for (const std::string& route : spool ? spool->Routes() : Strings()) {
    DeadLetters store(spool->DirectoryOf(route), *config.runtime());
    const File lock = store.Lock();
    for (const DeadLetterId& dead : store.List()) {
      const std::string name = NameOf(route, dead);
      if (!id.empty() && name != id) continue;
      is_found = true;
      take({name, route, *spool, store, dead});
    }
  }
  if (!is_found)
    Fail(kInvalid,
         "there is no dead letter '{}'; calve dead-letter list shows those that there are", id);
}

Value TextOrNull(const std::string& bytes) { return bytes.empty() ? Value() : AsText(bytes); }

}  // namespace

TypedRows ListDeadLetters(const IngestConfig& config, const std::string& id) {
  RowsBuilder rows{{"id", kString},     {"route", kString}, {"set_aside_at", kTimestampTz},
                   {"messages", kLong}, {"rows", kLong},    {"reason", kString}};
  ForEachDeadLetter(config, id, [&](const DeadLetter& dead) {
    const MessageSet contents = dead.store.Read(dead.id);
    rows.Add({dead.name, dead.route, contents.set_aside_ms * 1000, std::ssize(contents.fragments),
              RowsIn(contents.fragments), TextOrNull(contents.reason)});
  });
  return rows.Finish();
}

TypedRows ShowDeadLetters(const IngestConfig& config, const std::string& id) {
  RowsBuilder rows{
      {"id", kString},      {"arrived_at", kTimestampTz}, {"topic", kString}, {"reason", kString},
      {"payload", kString}, {"partition", kInt},          {"offset", kLong},  {"key", kString}};
  ForEachDeadLetter(config, id, [&](const DeadLetter& dead) {
    const MessageSet contents = dead.store.Read(dead.id);
    for (const Fragment& fragment : contents.fragments) {
      const RecordFields& record = fragment.record;
      const auto of_kafka = [&](int64_t number) {
        return record.partitions > 0 ? number : Value();
      };
      rows.Add({dead.name, fragment.arrived_ms == 0 ? Value() : fragment.arrived_ms * 1000,
                TextOrNull(fragment.topic),
                TextOrNull(fragment.fault.empty() ? contents.reason : fragment.fault),
                TextOrNull(fragment.json), of_kafka(record.partition), of_kafka(record.offset),
                TextOrNull(record.key)});
    }
  });
  return rows.Finish();
}

void ReplayDeadLetters(const IngestConfig& config, const std::string& id, const TakeRows& report) {
  RowsBuilder rows{{"id", kString}, {"rows_committed", kLong}, {"messages_set_aside", kLong}};
  std::optional<Error> failure;
  // A route's dead letters share one, since a birth in one may explain the data in another.
  std::map<std::string, Destination> destinations;
  const auto replay = [&](const DeadLetter& dead) {
    std::string name = dead.name;
    try {
      const auto route = std::ranges::find(config.routes, dead.route, &RouteConfig::name);
      if (route == config.routes.end())
        Fail(kInvalid, "its route '{}' is not configured", dead.route);
      dead.spool.Upgrade();
      Destination& destination =
          destinations.try_emplace(dead.route, *route, dead.spool).first->second;
      const Outcome outcome = Replay(
          destination, dead.id, [&](const DeadLetterId& next) { name = NameOf(dead.route, next); });
      const int64_t set_aside = outcome.messages_set_aside + outcome.messages_waiting;
      rows.Add({dead.name, outcome.rows_written, set_aside});
      if (set_aside > 0)
        failure.emplace(kInvalid,
                        Format("some messages of {} are in a new dead letter", dead.name));
    } catch (const Error& error) {
      if (error.kind() == kInterrupted) throw;
      if (failure) config.runtime()->Warn(failure->what());
      failure.emplace(error.kind(), Format("the dead letter {} stays: {}", name, error.what()));
    }
  };
  ForEachDeadLetter(config, id, replay);
  const auto has_births = [](auto& each) { return !each.second.payload->TakeBirths().empty(); };
  if (failure && id.empty() && std::ranges::any_of(destinations, has_births)) {
    failure.reset();
    ForEachDeadLetter(config, id, replay);
  }
  if (!rows.empty() || !failure) report(rows.Finish());
  if (failure) throw Error(*failure);
}

void DropDeadLetters(const IngestConfig& config, const std::string& id) {
  ForEachDeadLetter(config, id, [](const DeadLetter& dead) { dead.store.Drop(dead.id); });
}

}  // namespace calve::ingest
