#include "ingest/dead_letter_commands.h"

#include <simdjson.h>

#include <algorithm>

#include "columns/typed_rows.h"
#include "ingest/delivery.h"

namespace calve::ingest {
namespace {

using enum TypeId;

struct Letter {
  std::string name;
  const std::string& route;
  const SpoolDirectory& spool;
  DeadLetters& letters;
  LetterId id;
};

std::string NameOf(const std::string& route, const LetterId& id) {
  return Format("{}-{}.{}", route, id.number, id.part);
}

void ForEachLetter(const IngestConfig& config, const std::string& id,
                   const std::function<void(const Letter&)>& take) {
  const std::optional<SpoolDirectory> spool = SpoolDirectory::Visit(config.spool);
  bool is_found = id.empty();
  for (const std::string& route : spool ? spool->Routes() : Strings()) {
    DeadLetters letters(spool->DirectoryOf(route),
                        *config.routes.at(0).catalog.environment.runtime);
    const File lock = letters.Lock();
    for (const LetterId& letter : letters.List()) {
      const std::string name = NameOf(route, letter);
      if (!id.empty() && name != id) continue;
      is_found = true;
      take({name, route, *spool, letters, letter});
    }
  }
  if (!is_found)
    Fail(kInvalid,
         "there is no dead letter '{}'; calve dead-letter list shows those that there are", id);
}

// Anything can come by MQTT, but a column of text holds only UTF-8.
Value Shown(const std::string& bytes) {
  if (bytes.empty()) return {};
  return simdjson::validate_utf8(bytes) ? bytes : "hex:" + ToHex(bytes);
}

}  // namespace

columns::TypedRows ListLetters(const IngestConfig& config, const std::string& id) {
  std::vector<Values> rows;
  ForEachLetter(config, id, [&](const Letter& letter) {
    const Parcel parcel = letter.letters.Read(letter.id);
    rows.push_back({letter.name, letter.route, parcel.set_aside_ms * 1000,
                    std::ssize(parcel.pieces), RowsIn(parcel.pieces), Shown(parcel.reason)});
  });
  return columns::RowsOf(columns::ColumnsOf({{"id", kString},
                                             {"route", kString},
                                             {"set_aside_at", kTimestampTz},
                                             {"messages", kLong},
                                             {"rows", kLong},
                                             {"reason", kString}}),
                         std::move(rows));
}

columns::TypedRows ShowLetters(const IngestConfig& config, const std::string& id) {
  std::vector<Values> rows;
  ForEachLetter(config, id, [&](const Letter& letter) {
    const Parcel parcel = letter.letters.Read(letter.id);
    for (const Piece& piece : parcel.pieces) {
      rows.push_back({letter.name, piece.arrived_ms == 0 ? Value() : piece.arrived_ms * 1000,
                      Shown(piece.topic), Shown(piece.fault.empty() ? parcel.reason : piece.fault),
                      Shown(piece.json)});
    }
  });
  return columns::RowsOf(columns::ColumnsOf({{"id", kString},
                                             {"arrived_at", kTimestampTz},
                                             {"topic", kString},
                                             {"reason", kString},
                                             {"payload", kString}}),
                         std::move(rows));
}

void ReplayLetters(const IngestConfig& config, const std::string& id,
                   const std::function<void(const columns::TypedRows&)>& report) {
  std::vector<Values> rows;
  std::optional<Error> failure;
  ForEachLetter(config, id, [&](const Letter& letter) {
    std::string name = letter.name;
    try {
      const auto route = std::ranges::find(config.routes, letter.route, &RouteConfig::name);
      if (route == config.routes.end())
        Fail(kInvalid, "its route '{}' is not configured", letter.route);
      Destination destination(*route, letter.spool);
      int64_t written = 0;
      int64_t set_aside = 0;
      for (std::optional next = letter.id; next;) {
        name = NameOf(letter.route, *next);
        const Outcome outcome = Deliver(destination, letter.letters.Read(*next));
        letter.letters.Remove(*next);
        written += outcome.rows_written;
        set_aside += outcome.messages_set_aside;
        next = outcome.routed;
      }
      rows.push_back({letter.name, written, set_aside});
      if (set_aside > 0)
        failure.emplace(kInvalid,
                        Format("some messages of {} are in a new dead letter", letter.name));
    } catch (const Error& error) {
      if (error.kind() == kInterrupted) throw;
      if (failure) config.routes[0].catalog.environment.runtime->Warn(failure->what());
      failure.emplace(error.kind(), Format("the dead letter {} stays: {}", name, error.what()));
    }
  });
  if (!rows.empty() || !failure)
    report(columns::RowsOf(
        columns::ColumnsOf(
            {{"id", kString}, {"rows_committed", kLong}, {"messages_set_aside", kLong}}),
        std::move(rows)));
  if (failure) throw Error(*failure);
}

void DropLetters(const IngestConfig& config, const std::string& id) {
  ForEachLetter(config, id, [](const Letter& letter) { letter.letters.Drop(letter.id); });
}

}  // namespace calve::ingest
