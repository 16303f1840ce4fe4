#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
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

// What a message from Kafka has, beside its topic and payload.
struct RecordFields {
  using Headers = std::vector<std::pair<std::string_view, std::optional<std::string_view>>>;

  void SetHeaders(const Headers& all);
  Headers headers() const;
  // Returns the value of the last header with this name.
  std::optional<std::string_view> FindHeader(std::string_view name) const;

  int32_t partitions = 0;  // How many its topic has. It is 0 for a message from elsewhere.
  int32_t partition = 0;
  int64_t offset = 0;
  int64_t time_ms = -1;
  bool has_key = false;
  std::string key;
  std::string packed_headers;
};

// A message as it came or, once it is decoded, those of its rows that go to one table.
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
  std::string json;  // The payload as it came, until it is decoded; so too if there is a fault.

  // The id of the rows' RowSchema, if they have one.
  std::string schema;
  // Set with a fault that a later birth of this Sparkplug node may end.
  std::string awaited_node;
  // Whether the message has no payload at all, which deletes its key.
  bool is_tombstone = false;
  // Whether the rows already have the route's message columns.
  bool has_message_columns = false;
  RecordFields record;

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
