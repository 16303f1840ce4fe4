#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What the spool's files hold: one checksummed record for each message.
namespace calve::ingest {

// The number orders a route's batches. The epoch is random for each start of the service, so that
// even a restored copy of a spool never reuses an id.
struct BatchId {
  uint64_t number = 0;
  uint64_t epoch = 0;

  auto operator<=>(const BatchId&) const = default;
};

// The rows of one message that go to one table.
struct Fragment {
  // Identifies the message, if it has an Idempotency-Key or its sender waits for the commit.
  std::string tag;
  // Whether the tag stands for an Idempotency-Key, and the checksum of the body that came with it.
  bool is_key = false;
  uint32_t checksum = 0;

  int64_t arrived_ms = 0;
  std::string topic;
  std::string table;  // Empty if the route has one fixed table.
  // Why the fragment cannot be written, or empty if no reason is known.
  std::string fault;
  bool is_damaged = false;
  int64_t rows = 0;
  std::string json;

  // `position` is unique within the file. In a dead letter, `origin` is the position in the parent.
  int64_t position = 0;
  int64_t origin = 0;
};
using Fragments = std::vector<Fragment>;

int64_t RowsIn(const Fragments& fragments);

// `file_name` salts the checksum, so that no payload can pass for a record.
void AppendRecord(const Fragments& message, std::string_view file_name, std::string& out);

struct Records {
  // Each run of bytes that is not a valid record becomes a damaged fragment.
  Fragments fragments;
  // The offset of the last fragment, if it looks like an unfinished write.
  std::optional<int64_t> torn_from;
};
Records ReadRecords(const std::string& path);

}  // namespace calve::ingest
