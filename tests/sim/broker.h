#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "net/kafka_consumer.h"
#include "world.h"

namespace calve::sim {

// Kafka with one topic and one consumer group. Its state outlasts power cuts.
class Broker {
 public:
  static constexpr const char* kTopic = "events";

  Broker(World& world, int partitions) : world_(world), partitions_(partitions) {}

  // Without a value, the record is a tombstone.
  void Produce(int partition, std::string key, std::optional<std::string> value);
  // Takes an offset that no consumer sees, as the end of a transaction does.
  void AddMarker(int partition) { partitions_[partition].log.emplace_back(); }
  int partitions() const { return static_cast<int>(partitions_.size()); }
  bool HasLag() const;

  std::unique_ptr<net::KafkaConsumer> NewConsumer();

 private:
  class Member;
  struct Record {
    std::string key;
    std::optional<std::string> value;
  };
  struct Partition {
    std::vector<std::optional<Record>> log;
    int64_t group_offset = 0;
    Member* owner = nullptr;
  };

  void Remove(const Member* member);

  World& world_;
  std::vector<Partition> partitions_;
  std::vector<Member*> members_;
};

}  // namespace calve::sim
