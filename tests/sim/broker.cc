#include "broker.h"

#include <algorithm>

#include "base/fail.h"

namespace calve::sim {
namespace {

// Shorter than the longest stall, so that some members are expelled while they live.
constexpr int64_t kSessionUs = 150'000;

}  // namespace

class Broker::Member : public net::KafkaConsumer {
 public:
  explicit Member(Broker& broker) : broker_(broker), world_(broker.world_) {}
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() override { broker_.Remove(this); }

  std::optional<Rebalance> Poll(const std::function<void(const net::KafkaRecord&)>& take) override {
    SleepUs(world_.dice.Below(10'000));
    if (Self()->is_dead) throw net::KafkaError("it is dead");
    if (!std::exchange(has_joined_, true)) broker_.members_.push_back(this);
    CheckMembership();
    polled_us_ = NowUs();
    for (const Member* other : std::vector(broker_.members_)) {
      if (NowUs() - other->polled_us_ < kSessionUs) continue;
      world_.Count("expelled members");
      broker_.Remove(other);
    }
    if (std::optional<Rebalance> change = FindRebalance()) return pending_ = change;
    for (auto& [number, position] : positions_) {
      const auto& log = broker_.partitions_[number].log;
      for (int64_t left = world_.dice.Below(4); left > 0 && position.next < std::ssize(log);
           --left) {
        const std::optional<Record> record = log[position.next++];
        if (!record) continue;
        take({.topic = kTopic,
              .partition = number,
              .offset = position.next - 1,
              .key = record->key,
              .value = record->value});
      }
      if (position.next == std::ssize(log) &&
          std::exchange(position.end, position.next) != position.next)
        take({net::KafkaRecord::kEnd, kTopic, number, position.next});
    }
    return std::nullopt;
  }

  void Accept(const net::Offsets& start) override {
    world_.Count("rebalances");
    for (const net::TopicPartition& each : pending_.value().partitions) {
      if (pending_->kind == Rebalance::kAssign) {
        positions_[each.partition] = {start.contains(each) ? start.at(each) : 0};
        continue;
      }
      positions_.erase(each.partition);
      if (Member*& owner = broker_.partitions_[each.partition].owner; owner == this)
        owner = nullptr;
    }
  }

  std::map<std::string, net::KafkaTopic> Describe(const Strings&) override {
    Request();
    return {{kTopic, {"id", broker_.partitions()}}};
  }

  void Commit(const net::Offsets& offsets) override {
    Request();
    CheckMembership();
    for (const auto& [each, offset] : offsets)
      broker_.partitions_[each.partition].group_offset = offset;
  }

  std::pair<int64_t, int64_t> RangeOf(const net::TopicPartition& each) override {
    return {0, EndOf(each)};
  }
  int64_t EndOf(const net::TopicPartition& each) override {
    return std::ssize(broker_.partitions_[each.partition].log);
  }

 private:
  struct Position {
    int64_t next = 0;
    int64_t end = -1;  // The last that was reported.
  };

  void Request() {
    SleepUs(world_.dice.Below(1000));
    if (Self()->is_dead || world_.dice.OneIn(4 * world_.faults.lost_request))
      throw net::KafkaError("the broker did not answer");
  }

  void CheckMembership() const {
    if (std::ranges::count(broker_.members_, this) == 0) Fail(kConflict, "the member was expelled");
  }

  // Each member gives up what is no longer its share, and only then takes what is free of its
  // share.
  std::optional<Rebalance> FindRebalance() {
    Rebalance revoked{Rebalance::kRevoke};
    Rebalance assigned{Rebalance::kAssign};
    for (int number = 0; number < broker_.partitions(); ++number) {
      const bool is_share = broker_.members_[number % broker_.members_.size()] == this;
      const Member* owner = broker_.partitions_[number].owner;
      if (owner == this && !is_share) revoked.partitions.push_back({kTopic, number});
      if (owner == nullptr && is_share) assigned.partitions.push_back({kTopic, number});
    }
    if (!revoked.partitions.empty()) return revoked;
    for (const net::TopicPartition& each : assigned.partitions)
      broker_.partitions_[each.partition].owner = this;
    return assigned.partitions.empty() ? std::nullopt : std::optional(assigned);
  }

  Broker& broker_;
  World& world_;
  bool has_joined_ = false;
  int64_t polled_us_ = 0;
  std::optional<Rebalance> pending_;
  std::map<int, Position> positions_;
};

void Broker::Produce(int partition, std::string key, std::optional<std::string> value) {
  partitions_[partition].log.emplace_back(Record{std::move(key), std::move(value)});
}

bool Broker::HasLag() const {
  return std::ranges::any_of(
      partitions_, [](const Partition& each) { return each.group_offset != std::ssize(each.log); });
}

std::unique_ptr<net::KafkaConsumer> Broker::NewConsumer() {
  return std::make_unique<Member>(*this);
}

void Broker::Remove(const Member* member) {
  std::erase(members_, member);
  for (Partition& partition : partitions_) {
    if (partition.owner == member) partition.owner = nullptr;
  }
}

}  // namespace calve::sim
