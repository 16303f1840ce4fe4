#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the spool's files hold: one checksummed record for each message.
namespace calve::ingest {

// Numbers order a route's batches. Each start draws a new epoch, so even a copy of a spool never
// gives an id out again.
struct BatchId {
  uint64_t number = 0;
  uint64_t epoch = 0;

  auto operator<=>(const BatchId&) const = default;
};

// The rows of one message that go to one table.
struct Piece {
  // Tells its message from others, if anyone will ask.
  std::string tag;
  // Whether the tag stands for an Idempotency-Key, and the checksum of the body that came with it.
  bool is_key = false;
  uint32_t checksum = 0;

  int64_t arrived_ms = 0;
  std::string topic;
  std::string table;  // Empty for the route's only one.
  // Why it cannot be written, if so.
  std::string fault;
  bool is_damaged = false;
  int64_t rows = 0;
  std::string json;

  // Tell it from all other pieces of its file, and of the file that it was set aside from.
  int64_t place = 0;
  int64_t origin = 0;
};
using Pieces = std::vector<Piece>;

int64_t RowsIn(const Pieces& pieces);

// `file_name` salts the checksum, so that no payload can pass for a record.
void AppendRecord(const Pieces& message, std::string_view file_name, std::string& out);

struct Records {
  // Each stretch of bytes that is no record is a damaged piece.
  Pieces pieces;
  // Where the last piece begins, if it looks like a write that was cut short.
  std::optional<int64_t> torn_from;
};
Records ReadRecords(const std::string& path);

}  // namespace calve::ingest
