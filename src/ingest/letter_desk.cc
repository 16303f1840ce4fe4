#include "ingest/letter_desk.h"

#include <simdjson.h>

#include <algorithm>

#include "ingest/delivery.h"
#include "table/reports.h"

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

void ForEachLetter(const IngestConfig& config, const std::string& id,
                   const std::function<void(const Letter&)>& take) {
  const std::optional<SpoolDirectory> spool = SpoolDirectory::Visit(config.spool);
  bool is_found = id.empty();
  for (const std::string& route : spool ? spool->Routes() : Strings()) {
    DeadLetters letters(spool->DirectoryOf(route),
                        *config.routes.at(0).catalog.environment.runtime);
    const File lock = letters.Lock();
    for (const LetterId& letter : letters.List()) {
      const std::string name = Format("{}-{}.{}", route, letter.number, letter.part);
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

TypedRows ListLetters(const IngestConfig& config, const std::string& id) {
  std::vector<Values> rows;
  ForEachLetter(config, id, [&](const Letter& letter) {
    const Parcel parcel = letter.letters.Read(letter.id);
    int64_t count = 0;
    for (const Piece& piece : parcel.pieces) count += piece.rows;
    rows.push_back({letter.name, letter.route, parcel.set_aside_ms * 1000,
                    std::ssize(parcel.pieces), count, Shown(parcel.reason)});
  });
  return RowsOf(ColumnsOf({{"id", kString},
                           {"route", kString},
                           {"set_aside_at", kTimestampTz},
                           {"messages", kLong},
                           {"rows", kLong},
                           {"reason", kString}}),
                std::move(rows));
}

TypedRows ShowLetters(const IngestConfig& config, const std::string& id) {
  std::vector<Values> rows;
  ForEachLetter(config, id, [&](const Letter& letter) {
    const Parcel parcel = letter.letters.Read(letter.id);
    for (const Piece& piece : parcel.pieces) {
      rows.push_back({letter.name, piece.arrived_ms == 0 ? Value() : piece.arrived_ms * 1000,
                      Shown(piece.topic), Shown(piece.fault.empty() ? parcel.reason : piece.fault),
                      Shown(piece.json)});
    }
  });
  return RowsOf(ColumnsOf({{"id", kString},
                           {"arrived_at", kTimestampTz},
                           {"topic", kString},
                           {"reason", kString},
                           {"payload", kString}}),
                std::move(rows));
}

void ReplayLetters(const IngestConfig& config, const std::string& id,
                   const std::function<void(const TypedRows&)>& report) {
  std::vector<Values> rows;
  std::optional<Error> failure;
  ForEachLetter(config, id, [&](const Letter& letter) {
    try {
      const auto route = std::ranges::find(config.routes, letter.route, &RouteConfig::name);
      if (route == config.routes.end())
        Fail(kInvalid, "its route '{}' is not configured", letter.route);
      Destination destination(*route, letter.spool);
      const Delivery::Outcome outcome = Delivery(destination, letter.letters.Read(letter.id)).Run();
      letter.letters.Drop(letter.id);
      rows.push_back({letter.name, outcome.rows_written, outcome.messages_set_aside});
      if (outcome.messages_set_aside > 0)
        failure.emplace(kInvalid,
                        Format("some messages of {} are in a new dead letter", letter.name));
    } catch (const Error& error) {
      if (error.kind() == kInterrupted) throw;
      if (failure) config.routes[0].catalog.environment.runtime->Warn(failure->what());
      failure.emplace(error.kind(),
                      Format("the dead letter {} stays: {}", letter.name, error.what()));
    }
  });
  if (!rows.empty() || !failure)
    report(RowsOf(
        ColumnsOf({{"id", kString}, {"rows_committed", kLong}, {"messages_set_aside", kLong}}),
        std::move(rows)));
  if (failure) throw Error(*failure);
}

void DropLetters(const IngestConfig& config, const std::string& id) {
  ForEachLetter(config, id, [](const Letter& letter) { letter.letters.Drop(letter.id); });
}

}  // namespace calve::ingest
