#include "base/json.h"
#include "base/time/calendar.h"
#include "input/json/append.h"

namespace calve::input {
namespace {

using Ordered = nlohmann::ordered_json;

constexpr size_t kManySnapshots = 10'000;

Ordered ToJson(const AppendResult& result) {
  Ordered json = {{"table", result.table}, {"committed", result.commit.has_value()}};
  if (!result.commit) {
    json.update({{"rowsWritten", 0}, {"parseFailures", 0}});
    return json;
  }
  const table::CommitResult& commit = *result.commit;
  json["created"] = commit.created;
  if (commit.snapshot) {
    json["snapshotId"] = std::to_string(commit.snapshot->id);
    json["sequenceNumber"] = commit.snapshot->sequence_number;
  }
  json["rowsWritten"] = commit.rows;
  if (!commit.already_committed)
    json.update({{"dataFiles", commit.files}, {"bytesWritten", commit.bytes}});
  json["parseFailures"] = result.parse_failures;
  const size_t snapshots = commit.table.metadata->snapshots.size();
  json["snapshots"] = snapshots;
  if (commit.already_committed) json["alreadyCommitted"] = true;
  if (!result.ignored_fields.empty()) json["ignoredFields"] = result.ignored_fields;
  if (snapshots > kManySnapshots) {
    json["warning"] = Format(
        "the table holds {} snapshots, which slows every commit and query; expire old snapshots, "
        "and batch more rows into each append",
        snapshots);
  }
  return json;
}

// A message may quote input that is not UTF-8.
std::string Text(const Ordered& json) {
  return json.dump(-1, ' ', false, Ordered::error_handler_t::replace);
}

Ordered Reply(const char* key, const Ordered& outcome, const CallMetadata& call) {
  return {{key, outcome},
          {"_metadata",
           {{"success", std::string_view(key) == "result"},
            {"functionId", call.function_id},
            {"durationMs", call.duration_ms},
            {"timestamp", FormatTimestamp(call.started_ms / 1000, 1) + "Z"}}}};
}

}  // namespace

std::string ResultJson(const AppendResult& result) { return Text(ToJson(result)); }

std::string ReplyJson(const Strings& results, const CallMetadata& call) {
  Ordered all;
  for (const std::string& result : results) all.push_back(Ordered::parse(result));
  Ordered reply = Reply("result", all.at(0), call);
  if (all.size() > 1) reply["results"] = all;
  return Text(reply);
}

std::string ReplyJson(const Error& error, const CallMetadata& call) {
  const Ordered failure = {
      {"kind", NameOf(error.kind())}, {"message", error.what()}, {"retryable", error.retryable()}};
  return Text(Reply("error", failure, call));
}

}  // namespace calve::input
