#include "net/kafka_consumer.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/fail.h"
#include "base/threads/interrupt.h"
#include "net/http.h"

namespace calve::net {
namespace {

constexpr int kRequestMs = 5000;
constexpr int kWaitMs = kInterruptInterval.count();

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;
using Event = Owned<rd_kafka_event_t>;
using PartitionList = Owned<rd_kafka_topic_partition_list_t>;
using Complaint = std::array<char, 512>;

// Exactly-once delivery rests on these.
const Properties kFixed = {{"enable.auto.commit", "false"},
                           {"enable.auto.offset.store", "false"},
                           {"auto.offset.reset", "error"},
                           {"enable.partition.eof", "true"},
                           {"isolation.level", "read_committed"}};

Properties PropertiesFor(const KafkaOptions& options) {
  Properties usual = {
      {"client.id", "calve"},
      {"check.crcs", "true"},
      {"enable.metrics.push", "false"},
      // After a full queue librdkafka would wait a second, in which calve runs dry.
      {"fetch.queue.backoff.ms", "5"},
      // While a fetch waits for partitions that are at their end, none of the others is fetched.
      {"fetch.wait.max.ms", "50"},
      {"queued.min.messages", "50000"},
      {"queued.max.messages.kbytes", "32768"},
      // A whole reply is unpacked at once, at about 300 bytes for each record.
      {"fetch.max.bytes", "2097152"},
      // New topics and partitions would take five minutes to be noticed.
      {"topic.metadata.refresh.interval.ms", "10000"},
      {"topic.blacklist", "^__consumer_offsets$,^__transaction_state$,^__share_group_state$"}};
  // A killed member's partitions wait this long. Under the newer protocol the broker decides.
  if (Lower(GetText(options.properties, "group.protocol")) != "consumer")
    usual["session.timeout.ms"] = "10000";
  // OpenSSL's own default is a path on the machine that built it.
  if (const std::string bundle = NetworkOptions({}, "").ca_bundle;
      !bundle.empty() && !options.properties.contains("ssl.ca.pem"))
    usual["ssl.ca.location"] = bundle;
  Properties all = Overlay(Overlay(usual, options.properties), kFixed);
  all["bootstrap.servers"] = options.brokers;
  all["group.id"] = options.group;
  return all;
}

Owned<rd_kafka_conf_t> ConfigurationOf(const Properties& properties) {
  Owned<rd_kafka_conf_t> configuration(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  for (const auto& [name, value] : properties) {
    Complaint complaint{};
    if (rd_kafka_conf_set(configuration.get(), name.c_str(), value.c_str(), complaint.data(),
                          complaint.size()) != RD_KAFKA_CONF_OK)
      Fail(kInvalid, "librdkafka says: {}", complaint.data());
  }
  return configuration;
}

PartitionList ListOf(const Offsets& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy);
  for (const auto& [each, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), each.topic.c_str(), each.partition)->offset =
        offset;
  return list;
}

std::optional<std::string_view> ViewOf(const void* bytes, size_t size) {
  if (bytes == nullptr) return std::nullopt;
  return std::string_view(static_cast<const char*>(bytes), size);
}

class Librdkafka : public KafkaConsumer {
 public:
  Librdkafka(const KafkaOptions& options, Runtime& runtime) : options_(options), runtime_(runtime) {
    Owned<rd_kafka_conf_t> configuration = ConfigurationOf(PropertiesFor(options));
    rd_kafka_conf_set_opaque(configuration.get(), this);
    rd_kafka_conf_set_log_cb(configuration.get(), OnLog);
    rd_kafka_conf_set_rebalance_cb(configuration.get(), OnRebalance);
    // It reconnects by itself, and has logged the cause.
    rd_kafka_conf_set_error_cb(configuration.get(), [](rd_kafka_t*, int, const char*, void*) {});
    Complaint complaint{};
    client_ =
        rd_kafka_new(RD_KAFKA_CONSUMER, configuration.get(), complaint.data(), complaint.size());
    if (client_ == nullptr) throw KafkaError(Format("cannot use Kafka: {}", complaint.data()));
    std::ignore = configuration.release();
    rd_kafka_poll_set_consumer(client_);
    queue_ = rd_kafka_queue_get_consumer(client_);
  }
  Librdkafka(const Librdkafka&) = delete;
  Librdkafka& operator=(const Librdkafka&) = delete;

  // Leaving lets the others take over at once, but would never end while the brokers are away.
  ~Librdkafka() override {
    TryToCleanUp([&] {
      if (rebalance_) Accept({});
      Check(rd_kafka_consumer_close_queue(client_, queue_));
      while (rd_kafka_consumer_closed(client_) == 0) {
        CheckInterrupt();
        if (auto* message = rd_kafka_consume_queue(queue_, 5)) rd_kafka_message_destroy(message);
        if (rebalance_) Accept({});
      }
    });
    rd_kafka_queue_destroy(queue_);
    rd_kafka_destroy_flags(client_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
  }

  std::optional<Rebalance> Poll(const std::function<void(const KafkaRecord&)>& take) override {
    if (!std::exchange(has_joined_, true)) {
      Offsets topics;
      for (const std::string& topic : options_.topics) topics[{topic, RD_KAFKA_PARTITION_UA}];
      Check(rd_kafka_subscribe(client_, ListOf(topics).get()));
    }
    std::array<rd_kafka_message_t*, 2048> messages{};
    const ssize_t count =
        rd_kafka_consume_batch_queue(queue_, kWaitMs, messages.data(), messages.size());
    const std::span taken(messages.data(), std::max<ssize_t>(count, 0));
    const std::shared_ptr<void> free(
        nullptr, [&](void*) { std::ranges::for_each(taken, rd_kafka_message_destroy); });
    if (rebalance_ && rd_kafka_assignment_lost(client_) != 0) FailExpelled();
    KafkaRecord record;
    for (const rd_kafka_message_t* message : taken) {
      if (Read(*message, record)) take(record);
    }
    return rebalance_;
  }

  void Accept(const Offsets& start) override {
    const Rebalance rebalance = std::exchange(rebalance_, std::nullopt).value();
    Offsets offsets;
    for (const TopicPartition& each : rebalance.partitions)
      offsets[each] = start.contains(each) ? start.at(each) : RD_KAFKA_OFFSET_BEGINNING;
    const PartitionList list = ListOf(offsets);
    const bool assigns = rebalance.kind == Rebalance::kAssign;
    if (std::string_view(rd_kafka_rebalance_protocol(client_)) != "COOPERATIVE")
      return Check(rd_kafka_assign(client_, assigns ? list.get() : nullptr));
    Check((assigns ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(client_,
                                                                                  list.get()));
  }

  std::map<std::string, KafkaTopic> Describe(const Strings& topics) override {
    const Owned<rd_kafka_AdminOptions_t> options(
        rd_kafka_AdminOptions_new(client_, RD_KAFKA_ADMIN_OP_ANY), rd_kafka_AdminOptions_destroy);
    rd_kafka_AdminOptions_set_request_timeout(options.get(), kRequestMs, nullptr, 0);
    std::vector<const char*> names;
    for (const std::string& topic : topics) names.push_back(topic.c_str());
    const Owned<rd_kafka_TopicCollection_t> asked(
        rd_kafka_TopicCollection_of_topic_names(names.data(), names.size()),
        rd_kafka_TopicCollection_destroy);
    const Event reply = Await([&](rd_kafka_queue_t* replies) {
      // A question about no topics would never reach a broker.
      if (topics.empty()) return rd_kafka_DescribeCluster(client_, options.get(), replies);
      rd_kafka_DescribeTopics(client_, asked.get(), options.get(), replies);
    });
    Check(rd_kafka_event_error(reply.get()));
    std::map<std::string, KafkaTopic> found;
    if (topics.empty()) return found;
    size_t count = 0;
    const rd_kafka_TopicDescription_t** all = rd_kafka_DescribeTopics_result_topics(
        rd_kafka_event_DescribeTopics_result(reply.get()), &count);
    for (const rd_kafka_TopicDescription_t* topic : std::span(all, count)) {
      const std::string name = rd_kafka_TopicDescription_name(topic);
      const rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(topic));
      if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
      if (code != 0)
        throw KafkaError(Format("cannot read the topic '{}': {}", name, rd_kafka_err2str(code)));
      size_t partitions = 0;
      rd_kafka_TopicDescription_partitions(topic, &partitions);
      // Kafka's own tools show an id in Base64 for URLs.
      std::string id = rd_kafka_Uuid_base64str(rd_kafka_TopicDescription_topic_id(topic));
      std::ranges::replace(id, '+', '-');
      std::ranges::replace(id, '/', '_');
      if (id.find_first_not_of('A') == std::string::npos) id.clear();
      found[name] = {id, static_cast<int>(partitions)};
    }
    return found;
  }

  void Commit(const Offsets& offsets) override {
    const Event reply = Await([&](rd_kafka_queue_t* replies) {
      Check(rd_kafka_commit_queue(client_, ListOf(offsets).get(), replies, nullptr, nullptr));
    });
    const rd_kafka_resp_err_t code = rd_kafka_event_error(reply.get());
    // A rebalance waits for this member, which keeps its partitions until it accepts.
    if (code == RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS) return;
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID ||
        code == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION ||
        code == RD_KAFKA_RESP_ERR_STALE_MEMBER_EPOCH || code == RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST)
      FailExpelled();
    Check(code);
  }

  std::pair<int64_t, int64_t> RangeOf(const TopicPartition& each) override {
    std::pair<int64_t, int64_t> range;
    Check(rd_kafka_query_watermark_offsets(client_, each.topic.c_str(), each.partition,
                                           &range.first, &range.second, kRequestMs));
    return range;
  }

  int64_t EndOf(const TopicPartition& each) override {
    int64_t earliest = 0;
    int64_t end = 0;
    rd_kafka_get_watermark_offsets(client_, each.topic.c_str(), each.partition, &earliest, &end);
    return std::max<int64_t>(end, 0);
  }

 private:
  // librdkafka's own threads call this.
  static void OnLog(const rd_kafka_t* client, int, const char* facility, const char* text) {
    auto& self = *static_cast<Librdkafka*>(rd_kafka_opaque(client));
    if (self.options_.properties.contains("debug")) self.runtime_.Warn(text);
    if (std::string_view(facility) != "FAIL") return;
    // Each repeat has other timings, and a thread's name in front.
    std::string_view cause = text;
    if (const size_t start = cause.find("]: "); start != std::string_view::npos)
      cause.remove_prefix(start + 3);
    const std::scoped_lock lock(self.mutex_);
    self.connection_failure_ = cause.substr(0, cause.rfind(" (after "));
    if (Contains(cause, "Disconnected") && Contains(cause, "APIVERSION_QUERY"))
      self.connection_failure_ += "; check security.protocol";
  }

  static void OnRebalance(rd_kafka_t*, rd_kafka_resp_err_t kind,
                          rd_kafka_topic_partition_list_t* list, void* self) {
    Rebalance& rebalance = static_cast<Librdkafka*>(self)->rebalance_.emplace();
    rebalance.kind =
        kind == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? Rebalance::kAssign : Rebalance::kRevoke;
    for (const rd_kafka_topic_partition_t& each : std::span(list->elems, list->cnt))
      rebalance.partitions.push_back({each.topic, each.partition});
  }

  // Returns false for a notice that needs nothing. Any other error may have cost a record.
  bool Read(const rd_kafka_message_t& message, KafkaRecord& record) {
    if (message.err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return false;
    if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      record.kind = KafkaRecord::kEnd;
    } else if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      record.kind = KafkaRecord::kOutOfRange;
    } else if (message.err == RD_KAFKA_RESP_ERR_NO_ERROR) {
      record.kind = KafkaRecord::kRecord;
    } else {
      throw KafkaError(Format("cannot read from Kafka: {}", rd_kafka_message_errstr(&message)));
    }
    record.topic = rd_kafka_topic_name(message.rkt);
    record.partition = message.partition;
    record.offset = message.offset;
    if (record.kind != KafkaRecord::kRecord) return true;
    record.time_ms = rd_kafka_message_timestamp(&message, nullptr);
    record.key = ViewOf(message.key, message.key_len);
    record.value = ViewOf(message.payload, message.len);
    record.headers.clear();
    rd_kafka_headers_t* headers = nullptr;
    if (rd_kafka_message_headers(&message, &headers) != 0) return true;
    const char* name = nullptr;
    const void* value = nullptr;
    for (size_t i = 0, size = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0;
         ++i)
      record.headers.emplace_back(name, ViewOf(value, size));
    return true;
  }

  // Sends a request, and waits for its reply on a queue of its own.
  Event Await(const std::function<void(rd_kafka_queue_t*)>& send) {
    const Owned<rd_kafka_queue_t> replies(rd_kafka_queue_new(client_), rd_kafka_queue_destroy);
    send(replies.get());
    for (int waited_ms = 0; waited_ms <= 2 * kRequestMs; waited_ms += kWaitMs) {
      Event reply(rd_kafka_queue_poll(replies.get(), kWaitMs), rd_kafka_event_destroy);
      if (reply) return reply;
      CheckInterrupt();
    }
    FailWith(RD_KAFKA_RESP_ERR__TIMED_OUT);
  }

  void Check(rd_kafka_resp_err_t code) {
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) FailWith(code);
  }

  void Check(rd_kafka_error_t* error) {
    Check(rd_kafka_error_code(Owned<rd_kafka_error_t>(error, rd_kafka_error_destroy).get()));
  }

  [[noreturn]] void FailExpelled() const {
    Fail(kConflict, "the group '{}' has given this process's partitions to others", options_.group);
  }

  // Codes below 0 are librdkafka's own, and say less than why a connection has failed.
  [[noreturn]] void FailWith(rd_kafka_resp_err_t code) {
    const std::scoped_lock lock(mutex_);
    throw KafkaError(Format(
        "cannot use Kafka at {}: {}", options_.brokers,
        code < -1 && !connection_failure_.empty() ? connection_failure_ : rd_kafka_err2str(code)));
  }

  const KafkaOptions options_;
  Runtime& runtime_;
  std::mutex mutex_;
  std::string connection_failure_;
  rd_kafka_t* client_ = nullptr;
  rd_kafka_queue_t* queue_ = nullptr;
  bool has_joined_ = false;
  std::optional<Rebalance> rebalance_;
};

}  // namespace

std::unique_ptr<KafkaConsumer> OpenKafkaConsumer(const KafkaOptions& options, Runtime& runtime) {
  return std::make_unique<Librdkafka>(options, runtime);
}

void CheckKafkaProperty(const std::string& name, const std::string& value) {
  if (name == "group.id") Fail(kInvalid, "give group.id as group, beside properties");
  if (name == "bootstrap.servers" || name == "metadata.broker.list")
    Fail(kInvalid, "give {} as brokers, beside properties", name);
  // librdkafka takes a topic's properties with this prefix too.
  const std::string plain = name.starts_with("topic.") ? name.substr(6) : name;
  // A route starts at the earliest offset anyway, and most consumers' settings ask for that.
  if (plain == "auto.offset.reset" && name == plain && value == "earliest") return;
  if (kFixed.contains(plain) && kFixed.at(plain) != value)
    Fail(kInvalid, "{} cannot be set, as reading each record exactly once depends on it", name);
  ConfigurationOf({{name, value}});
}

}  // namespace calve::net
