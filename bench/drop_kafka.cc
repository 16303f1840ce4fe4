// Reads a topic as a member of a group, drops the messages, and prints how many there were. Its
// arguments are the brokers, the topic, the group, and the number of messages to wait for.
#include <librdkafka/rdkafka.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>

namespace {

[[noreturn]] void Fail(const char* reason) {
  std::cerr << reason << '\n';
  std::_Exit(1);
}

rd_kafka_t* Subscribe(const char* brokers, const char* topic, const char* group) {
  std::array<char, 512> error{};
  rd_kafka_conf_t* config = rd_kafka_conf_new();
  const auto set = [&](const char* name, const char* value) {
    if (rd_kafka_conf_set(config, name, value, error.data(), error.size()) != RD_KAFKA_CONF_OK)
      Fail(error.data());
  };
  set("bootstrap.servers", brokers);
  set("group.id", group);
  set("isolation.level", "read_committed");
  set("auto.offset.reset", "earliest");
  set("enable.auto.commit", "false");
  set("enable.auto.offset.store", "false");
  // By default, a full queue stops fetching for a second.
  set("fetch.queue.backoff.ms", "1");
  // A fetch for the partitions that are at their end holds up the others.
  set("fetch.wait.max.ms", "10");
  rd_kafka_t* consumer = rd_kafka_new(RD_KAFKA_CONSUMER, config, error.data(), error.size());
  if (consumer == nullptr) Fail(error.data());
  rd_kafka_poll_set_consumer(consumer);
  rd_kafka_topic_partition_list_t* topics = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
  if (const auto code = rd_kafka_subscribe(consumer, topics)) Fail(rd_kafka_err2str(code));
  rd_kafka_topic_partition_list_destroy(topics);
  return consumer;
}

void Count(rd_kafka_message_t* message, void* count) {
  if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) Fail(rd_kafka_message_errstr(message));
  ++*static_cast<int64_t*>(count);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) Fail("usage: calve_drop_kafka BROKERS TOPIC GROUP MESSAGES");
  const int64_t wanted = std::stoll(argv[4]);
  rd_kafka_queue_t* queue = rd_kafka_queue_get_consumer(Subscribe(argv[1], argv[2], argv[3]));
  int64_t count = 0;
  // The callback takes the queue's lock once for all that is waiting, not once for each message.
  while (count < wanted) rd_kafka_consume_callback_queue(queue, 100, Count, &count);
  std::cout << count << '\n' << std::flush;
  // Leaving the group is no part of reading.
  std::_Exit(0);
}
