#include "ingest/source/kafka/offsets.h"

#include "base/json.h"

namespace calve::ingest {
namespace {

constexpr std::string_view kPrefix = "calve.kafka.";

}  // namespace

std::string OffsetsPropertyOf(const RouteConfig& route, const std::string& topic) {
  return Format("{}{}:{}", kPrefix, route.name, topic);
}

net::Offsets OffsetsIn(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                       Strings* made_anew) {
  net::Offsets offsets;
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
      for (const auto& [partition, offset] : stored.at("offsets").items()) {
        int64_t& next = offsets[{topic->first, ParseNumber<int32_t>(partition).value()}];
        next = std::max(next, offset.get<int64_t>());
      }
    });
  }
  return offsets;
}

Properties WithOffsets(const Properties& table, const RouteConfig& route, const KafkaTopics& topics,
                       const net::Offsets& offsets) {
  std::map<std::string, Json> changed;
  net::Offsets all = OffsetsIn(table, route, topics);
  for (const auto& [partition, offset] : offsets) {
    all[partition] = offset;
    changed[partition.topic] = {{"topic-id", topics.at(partition.topic).id},
                                {"group", route.kafka.value().group}};
  }
  for (const auto& [partition, offset] : all) {
    if (changed.contains(partition.topic))
      changed[partition.topic]["offsets"][std::to_string(partition.partition)] = offset;
  }
  Properties properties;
  for (const auto& [topic, json] : changed)
    properties[OffsetsPropertyOf(route, topic)] = SerializeJson(json);
  return properties;
}

}  // namespace calve::ingest
