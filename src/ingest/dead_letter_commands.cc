#include <simdjson.h>

#include <algorithm>

#include "ingest/commands.h"
#include "ingest/delivery.h"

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

// MQTT can carry any bytes, but a string column holds only UTF-8, so the rest is shown as hex.
Value AsText(const std::string& bytes) {
  if (bytes.empty()) return {};
  return simdjson::validate_utf8(bytes) ? bytes : "hex:" + ToHex(bytes);
}

}  // namespace

TypedRows ListDeadLetters(const IngestConfig& config, const std::string& id) {
  RowsBuilder rows{{"id", kString},     {"route", kString}, {"set_aside_at", kTimestampTz},
                   {"messages", kLong}, {"rows", kLong},    {"reason", kString}};
  ForEachDeadLetter(config, id, [&](const DeadLetter& dead) {
    const MessageSet contents = dead.store.Read(dead.id);
    rows.Add({dead.name, dead.route, contents.set_aside_ms * 1000, std::ssize(contents.fragments),
              RowsIn(contents.fragments), AsText(contents.reason)});
  });
  return rows.Finish();
}

TypedRows ShowDeadLetters(const IngestConfig& config, const std::string& id) {
  RowsBuilder rows{{"id", kString},
                   {"arrived_at", kTimestampTz},
                   {"topic", kString},
                   {"reason", kString},
                   {"payload", kString}};
  ForEachDeadLetter(config, id, [&](const DeadLetter& dead) {
    const MessageSet contents = dead.store.Read(dead.id);
    for (const Fragment& fragment : contents.fragments) {
      rows.Add({dead.name, fragment.arrived_ms == 0 ? Value() : fragment.arrived_ms * 1000,
                AsText(fragment.topic),
                AsText(fragment.fault.empty() ? contents.reason : fragment.fault),
                AsText(fragment.json)});
    }
  });
  return rows.Finish();
}

void ReplayDeadLetters(const IngestConfig& config, const std::string& id, const TakeRows& report) {
  RowsBuilder rows{{"id", kString}, {"rows_committed", kLong}, {"messages_set_aside", kLong}};
  std::optional<Error> failure;
  ForEachDeadLetter(config, id, [&](const DeadLetter& dead) {
    std::string name = dead.name;
    try {
      const auto route = std::ranges::find(config.routes, dead.route, &RouteConfig::name);
      if (route == config.routes.end())
        Fail(kInvalid, "its route '{}' is not configured", dead.route);
      Destination destination(*route, dead.spool);
      int64_t written = 0;
      int64_t set_aside = 0;
      for (std::optional next = dead.id; next;) {
        name = NameOf(dead.route, *next);
        const Outcome outcome = Deliver(destination, dead.store.Read(*next));
        dead.store.Remove(*next);
        written += outcome.rows_written;
        set_aside += outcome.messages_set_aside;
        next = outcome.routed;
      }
      rows.Add({dead.name, written, set_aside});
      if (set_aside > 0)
        failure.emplace(kInvalid,
                        Format("some messages of {} are in a new dead letter", dead.name));
    } catch (const Error& error) {
      if (error.kind() == kInterrupted) throw;
      if (failure) config.runtime()->Warn(failure->what());
      failure.emplace(error.kind(), Format("the dead letter {} stays: {}", name, error.what()));
    }
  });
  if (!rows.empty() || !failure) report(rows.Finish());
  if (failure) throw Error(*failure);
}

void DropDeadLetters(const IngestConfig& config, const std::string& id) {
  ForEachDeadLetter(config, id, [](const DeadLetter& dead) { dead.store.Drop(dead.id); });
}

}  // namespace calve::ingest
