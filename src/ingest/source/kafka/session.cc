#include "ingest/source/kafka/session.h"

#include "base/threads/worker.h"

namespace calve::ingest {
namespace {

constexpr int64_t kProbeIntervalMs = 5000;
// The offsets table lists them for a moment.
constexpr size_t kMostFaulty = 10'000;

void RequireTopic(const KafkaTopics& topics, const std::string& name) {
  if (!topics.contains(name))
    throw net::KafkaError(Format("the topic '{}' has been deleted", name));
}

// One membership in the group. It gathers a batch while the one before is delivered. After any
// failure it is thrown away with what it holds, and the next session starts from the tables'
// offsets.
class Session {
 public:
  explicit Session(SourceState& state)
      : state_(state), consumer_(config_.open_consumer(config_.kafka.value(), runtime_)) {}

  void Run() {
    const InterruptScope scope([this] {
      const bool has_records = worker_.has_job() || opened_ms_;
      if (IsStopping() && (!has_records || runtime_.SteadyMs() > state_.give_up_ms))
        Fail(kInterrupted, "the service is stopping");
    });
    // A process that cannot reach its catalog leaves the partitions to those that can.
    delivery_.Assign({}, {});
    Probe();
    while (!IsStopping()) {
      const auto rebalance =
          consumer_->Poll([this](const net::KafkaRecord& record) { Take(record); });
      if (rebalance) Rebalance(*rebalance);
      if (worker_.has_job() && worker_.done()) AwaitDelivery();
      NoteLag();
      if (worker_.has_job()) continue;
      if (IsDue()) {
        StartDelivery(false);
      } else if (runtime_.SteadyMs() - probed_ms_ >= kProbeIntervalMs) {
        Probe();
        NoteConnected();
      }
    }
    Flush();
  }

 private:
  struct Partition {
    int64_t next = -1;  // The offset after the last that was taken, if it is known.
    int64_t committed = -1;
    bool is_in_batch = false;
    bool is_at_end = false;
  };
  using Partitions = std::map<net::TopicPartition, Partition>;

  bool IsStopping() const { return state_.give_up_ms != INT64_MAX; }

  bool IsDue() const {
    if (!opened_ms_) return false;
    if (runtime_.SteadyMs() - *opened_ms_ >= config_.buffer.age_ms) return true;
    // The end of a backlog has waited in Kafka already.
    return is_catching_up_ && oldest_ms_ >= 0 &&
           runtime_.NowMs() - oldest_ms_ >= config_.buffer.age_ms &&
           std::ranges::all_of(partitions_, [](const auto& each) { return each.second.is_at_end; });
  }

  void Take(const net::KafkaRecord& record) {
    // Records come in long runs from one partition.
    if (current_ == nullptr || current_->first.partition != record.partition ||
        current_->first.topic != record.topic) {
      const auto found = partitions_.find({std::string(record.topic), record.partition});
      if (found == partitions_.end()) return;
      current_ = &*found;
      message_.topic = record.topic;
      message_.record.partition = record.partition;
      message_.record.partitions = std::max(1, topics_.at(message_.topic).partitions);
    }
    auto& [id, partition] = *current_;
    if (record.kind == net::KafkaRecord::kOutOfRange) FailAtGap(id, partition.next);
    // A rebalance can make the consumer fetch some records again.
    if (record.offset < partition.next) return;
    partition.is_at_end = record.kind == net::KafkaRecord::kEnd;
    if (!partition.is_at_end) Decode(record);
    if (!std::exchange(partition.is_in_batch, true)) batch_.first[id] = record.offset;
    if (!opened_ms_) opened_ms_ = runtime_.SteadyMs();
    if (partition.committed < 0) {
      partition.committed = record.offset;
      state_.starts[id] = {record.offset, topics_.at(id.topic).id};
    }
    partition.next = record.offset + (partition.is_at_end ? 0 : 1);
    if (batch_.rows >= state_.most_rows || batch_.bytes >= config_.buffer.bytes ||
        batch_.faulty.size() >= kMostFaulty)
      StartDelivery(true);
  }

  void Decode(const net::KafkaRecord& record) {
    // Reading the clock would take a tenth of the time of a small record.
    if (taken_++ % 256 == 0) message_.arrived_ms = runtime_.NowMs();
    message_.json = record.value.value_or("");
    message_.is_tombstone = !record.value;
    message_.rows = 0;
    message_.table.clear();
    RecordFields& fields = message_.record;
    fields.offset = record.offset;
    fields.time_ms = record.time_ms;
    fields.has_key = record.key.has_value();
    fields.key = record.key.value_or("");
    fields.SetHeaders(record.headers);
    if (oldest_ms_ < 0) oldest_ms_ = record.time_ms >= 0 ? record.time_ms : message_.arrived_ms;
    try {
      batch_.Add(message_, state_.route.destination().router, config_);
    } catch (const Error& error) {
      CheckInterrupt();
      Flush();
      throw DecodingError(error);
    }
  }

  // The group waits meanwhile, so the next owner of a partition finds all its records committed.
  void Rebalance(const net::KafkaConsumer::Rebalance& rebalance) {
    Flush();
    current_ = nullptr;
    net::Offsets start;
    if (rebalance.kind == net::KafkaConsumer::Rebalance::kRevoke) {
      delivery_.Revoke(rebalance.partitions);
      for (const net::TopicPartition& id : rebalance.partitions) partitions_.erase(id);
    } else {
      start = Assign(rebalance.partitions);
    }
    topics_ = delivery_.topics();
    consumer_->Accept(start);
    if (rebalance.kind == net::KafkaConsumer::Rebalance::kRevoke) return;
    if (partitions_.empty()) state_.needs_delivery = false;
    NoteConnected();
  }

  net::Offsets Assign(const std::vector<net::TopicPartition>& ids) {
    std::set<std::string> names;
    for (const net::TopicPartition& id : ids) names.insert(id.topic);
    const KafkaTopics topics = consumer_->Describe({names.begin(), names.end()});
    for (const std::string& name : names) {
      RequireTopic(topics, name);
      std::erase(missing_, name);
    }
    net::Offsets start = delivery_.Assign(ids, topics);
    for (const net::TopicPartition& id : ids) {
      const auto known = state_.starts.find(id);
      if (known != state_.starts.end() && known->second.second == topics.at(id.topic).id)
        start[id] = std::max(OffsetOf(start, id), known->second.first);
      partitions_[id] = {.next = OffsetOf(start, id), .committed = OffsetOf(start, id)};
    }
    return start;
  }

  // Finding a malformed record afterwards is slow, so checks stay on once there have been bad ones.
  RecordBatch NewBatch() const {
    RecordBatch batch;
    batch.trusts_flat_objects =
        !state_.has_seen_bad && !config_.stops_on_error && config_.table.IsFixed() &&
        config_.payload.value_or(PayloadKind::kJson) == PayloadKind::kJson &&
        config_.path.empty() && config_.message_columns.empty();
    return batch;
  }

  void StartDelivery(bool is_full) {
    AwaitDelivery();
    for (auto& [id, partition] : partitions_) {
      if (std::exchange(partition.is_in_batch, false)) batch_.next[id] = partition.next;
    }
    delivered_ = batch_.next;
    is_catching_up_ = is_full;
    state_.oldest_ms = std::exchange(oldest_ms_, -1);
    const auto batch = std::make_shared<RecordBatch>(std::exchange(batch_, NewBatch()));
    worker_.Start([this, batch, is_full] { Deliver(std::move(*batch), is_full); });
    opened_ms_.reset();
  }

  // Runs beside the session's thread.
  void Deliver(RecordBatch batch, bool is_full) {
    CheckTopics();
    // The group takes offsets only from its members, so this stops one that has been expelled.
    consumer_->Commit(batch.first);
    const net::Offsets next = batch.next;
    const auto deliver = [&] {
      Outcome outcome = delivery_.Deliver(std::move(batch));
      set_aside_ = outcome.messages_set_aside;
      return outcome;
    };
    state_.route.DeliverDirectly(deliver, is_full);
    delivery_.ResolveLetters();
    consumer_->Commit(next);
  }

  void AwaitDelivery() {
    if (!worker_.has_job()) return;
    worker_.Wait();
    const net::Offsets stored = delivery_.StoredOffsets();
    for (const auto& [id, offset] : delivered_) {
      partitions_.at(id).committed = offset;
      state_.starts[id] = {offset, topics_.at(id.topic).id};
      if (stored.contains(id)) state_.starts.erase(id);
    }
    if (set_aside_ < kFewestRows / 2)
      state_.most_rows = std::min(2 * state_.most_rows, config_.buffer.rows);
    state_.has_seen_bad = state_.has_seen_bad || set_aside_ > 0;
    state_.oldest_ms = -1;
    state_.needs_delivery = false;
    ++state_.deliveries;
    NoteConnected();
  }

  void Flush() {
    if (opened_ms_) StartDelivery(false);
    AwaitDelivery();
  }

  // librdkafka would go on in a new topic at the old one's offsets, so the ids are compared before
  // each commit.
  KafkaTopics CheckTopics(Strings names = {}) {
    for (const auto& [name, topic] : topics_) {
      if (std::ranges::count(names, name) == 0) names.push_back(name);
    }
    KafkaTopics now = consumer_->Describe(names);
    for (const auto& [name, topic] : topics_) {
      RequireTopic(now, name);
      if (!Differ(topic.id, now.at(name).id)) continue;
      const std::string finding = Format("the topic '{}' was deleted and made anew", name);
      StopUnlessSkipping(config_, finding);
      throw Error(kConflict, finding);
    }
    return now;
  }

  // librdkafka reconnects in silence, so only a request shows whether the brokers are there.
  void Probe() {
    missing_ = config_.kafka.value().topics;
    std::erase_if(missing_, [](const std::string& topic) { return topic.starts_with('^'); });
    const KafkaTopics found = CheckTopics(missing_);
    std::erase_if(missing_, [&](const std::string& topic) { return found.contains(topic); });
    if (!missing_.empty())
      state_.NoteFailure("disconnected", "waits",
                         Format("Kafka has no topic '{}'", Join(missing_, "', '")));
    delivery_.ResolveLetters();
    probed_ms_ = runtime_.SteadyMs();
  }

  void NoteConnected() {
    state_.is_connected = true;
    if (missing_.empty() && !state_.needs_delivery) state_.NoteRecovery();
  }

  void NoteLag() {
    taken_ = 0;
    int64_t records = 0;
    for (const auto& [id, partition] : partitions_) {
      const int64_t end =
          partition.is_at_end ? partition.next : std::max(partition.next, consumer_->EndOf(id));
      if (partition.committed >= 0) records += end - partition.committed;
    }
    state_.lag_records = records;
    if (!worker_.has_job()) state_.oldest_ms = oldest_ms_;
  }

  [[noreturn]] void FailAtGap(const net::TopicPartition& id, int64_t wanted) {
    Flush();
    CheckTopics();
    const auto [earliest, end] = consumer_->RangeOf(id);
    const std::string where = Format("partition {} of '{}'", id.partition, id.topic);
    if (wanted < 0) Fail(kConflict, "the start of {} has moved", where);
    if (wanted >= earliest) {
      throw Stoppage(
          Format("{} has lost records that were read: it ends at offset {}, and the route was at "
                 "{}; to go on, set the offset in the table's property {}",
                 where, end, wanted, OffsetsPropertyOf(config_, id.topic)));
    }
    const std::string finding =
        Format("Kafka's retention has removed the offsets {} to {} of {} before they were read",
               wanted, earliest - 1, where);
    StopUnlessSkipping(config_, finding);
    state_.starts[id] = {earliest, topics_.at(id.topic).id};
    throw Error(kConflict, finding);
  }

  SourceState& state_;
  const RouteConfig& config_ = state_.route.config();
  Runtime& runtime_ = state_.route.destination().runtime;
  const std::unique_ptr<net::KafkaConsumer> consumer_;
  RecordDelivery delivery_{state_.route};

  KafkaTopics topics_;  // It changes only while nothing is delivered.
  Partitions partitions_;
  Partitions::value_type* current_ = nullptr;
  Strings missing_;
  int64_t probed_ms_ = 0;

  Fragment message_;  // Each record uses it again.
  int64_t taken_ = 0;
  RecordBatch batch_ = NewBatch();
  std::optional<int64_t> opened_ms_;
  int64_t oldest_ms_ = -1;
  bool is_catching_up_ = true;

  net::Offsets delivered_;
  int64_t set_aside_ = 0;
  Worker worker_;  // It delivers.
};

}  // namespace

void RunSession(SourceState& state, const std::function<void(const std::exception&)>& on_failure) {
  std::optional<Session> session;
  try {
    session.emplace(state).Run();
  } catch (const std::exception& error) {
    on_failure(error);
  }
}

}  // namespace calve::ingest
