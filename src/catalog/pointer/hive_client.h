#pragma once

#include <initializer_list>
#include <optional>

#include "base/threads/interrupt.h"
#include "catalog/catalog.h"
#include "net/thrift.h"

namespace calve::catalog {

namespace thrift = net::thrift;

// One connection to a Hive Metastore, for one thread.
class HiveClient {
 public:
  explicit HiveClient(const Properties& properties);

  // Fails if the method throws, unless the exception is in one of the `tolerated` result fields.
  thrift::Value Call(const std::string& method, std::map<int16_t, thrift::Value> arguments,
                     std::initializer_list<int16_t> tolerated = {});

  [[noreturn]] static void FailOnThrown(const std::string& method, const thrift::Value& thrown);

  const std::string& user() const { return user_; }

 private:
  std::string user_;
  std::optional<net::Connection> connection_;
};

// The exclusive lock on a table that Java and PyIceberg take too.
class HiveLock {
 public:
  // Waits until the lock is acquired, for at most "lock-timeout" seconds.
  HiveLock(const Properties& properties, Runtime& runtime, const TableName& name);

  // Returns whether the lock is still held, and if so extends it by some minutes.
  bool Heartbeat();

 private:
  thrift::Value Request(const TableName& name, const std::string& agent);

  const Properties& properties_;
  HiveClient client_;
  thrift::Value id_;
  // Uses a new connection, because the old one may have been left in the middle of a call.
  Cleanup unlock_{[this] {
    if (id_.exists()) HiveClient(properties_).Call("unlock", {{1, id_}});
  }};
};

}  // namespace calve::catalog
