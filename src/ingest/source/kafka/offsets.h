#pragma once

#include <set>

#include "ingest/config/config.h"

// A table says which of Kafka's records it has, in a property for each route and topic: all those
// below an offset in each partition.
namespace calve::ingest {

using KafkaTopics = std::map<std::string, net::KafkaTopic>;
using RecordSet = std::map<net::TopicPartition, std::set<int64_t>>;

// The offsets no longer fit the topic, so the route stops until an operator has decided.
struct Stoppage : Error {
  explicit Stoppage(const std::string& message) : Error(kInvalid, message) {}
};

// `finding` says which records Kafka has lost.
inline void StopUnlessSkipping(const RouteConfig& route, std::string_view finding) {
  if (route.skips_lost_records) return;
  throw Stoppage(
      Format("{}; to accept the loss of unread records, set on_lost_records: continue under kafka",
             finding));
}

// Whether the ids are those of different topics.
inline bool Differ(const std::string& id, const std::string& other) {
  return id != other && !id.empty() && !other.empty();
}

std::string OffsetsPropertyOf(const RouteConfig& route, const std::string& topic);
// Returns the table's offsets in these topics. Those of an earlier topic of the same name are left
// out, and that name is added to `made_anew`.
net::Offsets OffsetsIn(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                       Strings* made_anew = nullptr);
// Returns the records at or after those offsets that are dead letters already.
RecordSet SkippedIn(const Properties& table, const RouteConfig& route, const KafkaTopics& topics);
// Returns the properties to set so that the table has these offsets and skipped records, and keeps
// all its others.
Properties WithOffsets(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                       const net::Offsets& offsets, const RecordSet& skipped);

// Returns -1 if the partition has none.
inline int64_t OffsetOf(const net::Offsets& offsets, const net::TopicPartition& partition) {
  const auto found = offsets.find(partition);
  return found != offsets.end() ? found->second : -1;
}

}  // namespace calve::ingest
