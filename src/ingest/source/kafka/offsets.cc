#include "ingest/source/kafka/offsets.h"

#include "base/json.h"

namespace calve::ingest {
namespace {

constexpr std::string_view kPrefix = "calve.kafka.";

// Calls `take` with each partition's value under `member`, in the properties that count for the
// route.
void ForEachStored(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                   std::string_view member, Strings* made_anew,
                   const std::function<void(const net::TopicPartition&, const Json&)>& take) {
  for (auto each = table.lower_bound(kPrefix);
       each != table.end() && each->first.starts_with(kPrefix); ++each) {
    const auto& [name, text] = *each;
    const auto topic = topics.find(Split(name, ':').back());
    if (topic == topics.end()) continue;
    WithParseContext(Format("the table's property {}", name), [&] {
      const Json stored = ParseJson(text);
      // The members of a group take over from each other, whatever they call their routes.
      const bool is_own = name == OffsetsPropertyOf(route, topic->first);
      if (!is_own && stored.at("group") != route.kafka.value().group) return;
      if (Differ(stored.at("topic-id"), topic->second.id)) {
        if (is_own && made_anew != nullptr) made_anew->push_back(topic->first);
        return;
      }
      for (const auto& [partition, value] : Items(stored, member).items())
        take({topic->first, ParseNumber<int32_t>(partition).value()}, value);
    });
  }
}

}  // namespace

std::string OffsetsPropertyOf(const RouteConfig& route, const std::string& topic) {
  return Format("{}{}:{}", kPrefix, route.name, topic);
}

net::Offsets OffsetsIn(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                       Strings* made_anew) {
  net::Offsets offsets;
  ForEachStored(table, route, topics, "offsets", made_anew,
                [&](const auto& partition, const Json& offset) {
                  offsets[partition] = std::max(offsets[partition], offset.get<int64_t>());
                });
  return offsets;
}

RecordSet SkippedIn(const Properties& table, const RouteConfig& route, const KafkaTopics& topics) {
  RecordSet skipped;
  ForEachStored(table, route, topics, "skipped", nullptr,
                [&](const auto& partition, const Json& offsets) {
                  skipped[partition].merge(offsets.get<std::set<int64_t>>());
                });
  return skipped;
}

Properties WithOffsets(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                       const net::Offsets& offsets, const RecordSet& skipped) {
  std::map<std::string, Json> changed;
  net::Offsets all = OffsetsIn(table, route, topics);
  for (const auto& [partition, offset] : offsets) {
    all[partition] = offset;
    changed[partition.topic] = {{"topic-id", topics.at(partition.topic).id},
                                {"group", route.kafka.value().group}};
  }
  RecordSet all_skipped = SkippedIn(table, route, topics);
  for (const auto& [partition, some] : skipped)
    all_skipped[partition].insert(some.begin(), some.end());
  for (const auto& [partition, offset] : all) {
    if (!changed.contains(partition.topic)) continue;
    Json& json = changed[partition.topic];
    json["offsets"][std::to_string(partition.partition)] = offset;
    std::set<int64_t>& ahead = all_skipped[partition];
    ahead.erase(ahead.begin(), ahead.lower_bound(offset));
    if (!ahead.empty()) json["skipped"][std::to_string(partition.partition)] = ahead;
  }
  Properties properties;
  for (const auto& [topic, json] : changed)
    properties[OffsetsPropertyOf(route, topic)] = SerializeJson(json);
  return properties;
}

}  // namespace calve::ingest
