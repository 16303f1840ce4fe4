#include "catalog/pointer/hive_client.h"

#include <algorithm>

namespace calve::catalog {

using thrift::Number;
using thrift::Struct;
using thrift::Text;

HiveClient::HiveClient(const Properties& properties) {
  const Strings identity = Split(GetText(properties, "ugi"), ':');
  user_ = identity[0].empty() ? GetVariable("USER") : identity[0];
  if (user_.empty()) user_ = "calve";
  if (GetFlag(properties, "hive.kerberos-authentication", false))
    Fail(kUnsupported, "Kerberos is not supported");
  // With several addresses, the first that is reachable is used.
  const Strings uris = Split(GetText(properties, "uri"), ',');
  for (const std::string& uri : uris) {
    const net::Url url = net::Url::Parse(Trim(uri));
    if (url.scheme != "thrift")
      Fail(kInvalid, "a Hive catalog needs a 'uri' such as thrift://HOST:9083");
    try {
      connection_.emplace("the Hive Metastore", url.HostWithPort(9083),
                          net::NetworkOptions(properties, "hive."));
      break;
    } catch (const Error& error) {
      if (error.kind() != kUnavailable || &uri == &uris.back()) throw;
    }
  }
  if (identity[0].empty()) return;
  std::vector<thrift::Value> groups;
  for (size_t i = 1; i < identity.size(); ++i) groups.push_back(Text(identity[i]));
  Call("set_ugi", {{1, Text(user_)}, {2, List(thrift::Type::kString, groups)}});
}

thrift::Value HiveClient::Call(const std::string& method,
                               std::map<int16_t, thrift::Value> arguments,
                               std::initializer_list<int16_t> tolerated) {
  thrift::Value result = thrift::Call(connection_.value(), method, Struct(std::move(arguments)));
  for (const auto& [field, thrown] : result.fields) {
    if (field != 0 && std::ranges::count(tolerated, field) == 0) FailOnThrown(method, thrown);
  }
  return result;
}

// The metastore wraps every error in the same few exceptions, so only the message distinguishes a
// definite refusal from a failure whose outcome is unknown.
void HiveClient::FailOnThrown(const std::string& method, const thrift::Value& thrown) {
  const std::string& message = thrown[1].text;
  const auto says = [&](const char* words) { return Contains(message, words); };
  if (says("types incompatible")) {
    Fail(kDenied,
         "the Hive Metastore refused the new columns, as it compares them by position; set its "
         "hive.metastore.disallow.incompatible.col.type.changes to false");
  }
  const bool is_sure = std::ranges::any_of(
      std::array{"Permission denied", "AccessControl", "is not a valid", "Invalid column",
                 "No FileSystem for scheme", "ClassNotFoundException"},
      says);
  Fail(is_sure ? kDenied : kUnavailable, "the Hive Metastore refused {} ({})", method,
       net::SanitizeForMessage(message));
}

HiveLock::HiveLock(const Properties& properties, Runtime& runtime, const TableName& name)
    : properties_(properties), client_(properties) {
  constexpr int kAcquired = 1;
  constexpr int kWaiting = 2;
  const int64_t timeout_seconds = GetInteger(properties, "lock-timeout", 180);
  const int64_t deadline = runtime.SteadyMs() + (timeout_seconds * 1000);
  thrift::Value state = Request(name, "calve-" + runtime.NewUuid());
  // Polling also keeps the waiting lock from timing out.
  for (Backoff backoff(runtime, 20, 500);
       state[2].number == kWaiting && runtime.SteadyMs() < deadline;) {
    backoff.Wait();
    CheckInterrupt();
    state = client_.Call("check_lock", {{1, id_}})[0];
  }
  if (state[2].number != kAcquired)
    Fail(kTimeout, "another writer held the lock on '{}' for more than {} s (lock-timeout)",
         name.ToString(), timeout_seconds);
}

// Requests the lock and returns its state. If the reply is lost, the lock is looked up by `agent`,
// because an abandoned lock would block every writer.
thrift::Value HiveLock::Request(const TableName& name, const std::string& agent) {
  using thrift::Type::kI32;
  constexpr int kExclusive = 3;
  constexpr int kTableLevel = 2;
  constexpr int kNoTransaction = 6;
  constexpr int16_t kShownAgent = 13;
  const thrift::Value database = Text(Lower(name.space[0]));
  const thrift::Value table = Text(Lower(name.name));
  const thrift::Value component = Struct({{1, Number(kI32, kExclusive)},
                                          {2, Number(kI32, kTableLevel)},
                                          {3, database},
                                          {4, table},
                                          {6, Number(kI32, kNoTransaction)}});
  const thrift::Value request = Struct({{1, List(thrift::Type::kStruct, {component})},
                                        {3, Text(client_.user())},
                                        {4, Text("calve")},
                                        {5, Text(agent)}});
  try {
    thrift::Value state = client_.Call("lock", {{1, request}})[0];
    id_ = Struct({{1, state[1]}});
    return state;
  } catch (const Error& error) {
    TryToCleanUp([&] {
      client_ = HiveClient(properties_);
      const thrift::Value shown =
          client_.Call("show_locks", {{1, Struct({{1, database}, {2, table}})}});
      for (const thrift::Value& lock : shown[0][1].items) {
        if (lock[kShownAgent].text == agent) id_ = Struct({{1, lock[1]}});
      }
    });
    if (!id_.exists() || error.kind() == kInterrupted) throw;
  }
  return client_.Call("check_lock", {{1, id_}})[0];
}

bool HiveLock::Heartbeat() { return client_.Call("heartbeat", {{1, id_}}, {1}).fields.empty(); }

}  // namespace calve::catalog
