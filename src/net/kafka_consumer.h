#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/properties.h"
#include "base/runtime.h"
#include "base/text.h"
#include "calve/error.h"

namespace calve::net {

struct KafkaOptions {
  std::string brokers;  // HOST:PORT, separated by commas.
  Strings topics;       // One that starts with "^" is a regular expression.
  std::string group;
  Properties properties;  // librdkafka's.
};

struct TopicPartition {
  std::string topic;
  int32_t partition = 0;

  auto operator<=>(const TopicPartition&) const = default;
};
// The offset of the next record to read, for each partition.
using Offsets = std::map<TopicPartition, int64_t>;

struct KafkaTopic {
  std::string id;  // Tells it from an earlier topic of its name. It is empty before Kafka 2.8.
  int partitions = 0;
};

// Its views last only for the call that it is passed to.
struct KafkaRecord {
  enum Kind {
    kRecord,
    kEnd,         // The partition has no committed record at `offset` or after it, for now.
    kOutOfRange,  // The partition does not have the offset that was to come next.
  };

  Kind kind = kRecord;
  std::string_view topic;
  int32_t partition = 0;
  int64_t offset = 0;
  int64_t time_ms = -1;
  std::optional<std::string_view> key;
  std::optional<std::string_view> value;
  std::vector<std::pair<std::string_view, std::optional<std::string_view>>> headers;
};

// The brokers are out of reach, or refuse the consumer.
struct KafkaError : Error {
  explicit KafkaError(const std::string& message) : Error(ErrorKind::kUnavailable, message) {}
};

// A member of a consumer group that reads committed transactions, from offsets that its caller
// keeps. It leaves the group when it is destroyed. The simulator has a second implementation.
class KafkaConsumer {
 public:
  struct Rebalance {
    enum Kind { kAssign, kRevoke } kind;
    std::vector<TopicPartition> partitions;
  };

  virtual ~KafkaConsumer() = default;

  // Passes on the records that come within a short time. The first call joins the group. If it
  // returns a rebalance, the group waits for Accept. It fails as kConflict once the member is
  // expelled.
  virtual std::optional<Rebalance> Poll(const std::function<void(const KafkaRecord&)>& take) = 0;
  // Assigned partitions start at these offsets, or else at their earliest.
  virtual void Accept(const Offsets& start) = 0;

  // Any thread may call the rest.
  // Asks the brokers, and leaves out the topics that do not exist. Fails if no broker answers.
  virtual std::map<std::string, KafkaTopic> Describe(const Strings& topics) = 0;
  // Sets the group's offsets. Fails as kConflict if this is no longer a member of the group.
  virtual void Commit(const Offsets& offsets) = 0;
  // Asks for the partition's earliest offset, and the one after its last.
  virtual std::pair<int64_t, int64_t> RangeOf(const TopicPartition& partition) = 0;
  // Returns the second of these as the last fetch saw it, or 0.
  virtual int64_t EndOf(const TopicPartition& partition) = 0;
};

std::unique_ptr<KafkaConsumer> OpenKafkaConsumer(const KafkaOptions& options, Runtime& runtime);
// Fails if librdkafka does not take the property, or if calve has to choose its value.
void CheckKafkaProperty(const std::string& name, const std::string& value);

}  // namespace calve::net
