#include "base/calendar.h"
#include "base/json.h"
#include "rows/append.h"

namespace calve {
namespace {

using Ordered = nlohmann::ordered_json;

constexpr size_t kManySnapshots = 10'000;

Ordered ToJson(const AppendResult& result) {
  Ordered json = {{"table", result.table}, {"committed", result.commit.has_value()}};
  if (!result.commit) {
    json.update({{"rowsWritten", 0}, {"parseFailures", 0}});
    return json;
  }
  const CommitResult& commit = *result.commit;
  json["created"] = commit.created;
  if (commit.snapshot != nullptr) {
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

std::string Reply(const char* key, const Ordered& outcome, bool success, const Call& call) {
  return Text({{key, outcome},
               {"_metadata",
                {{"success", success},
                 {"functionId", call.function_id},
                 {"durationMs", call.duration_ms},
                 {"timestamp", FormatTimestamp(call.started_ms / 1000, 1) + "Z"}}}});
}

}  // namespace

std::string ResultJson(const AppendResult& result) { return Text(ToJson(result)); }

std::string ReplyJson(const AppendResult& result, const Call& call) {
  return Reply("result", ToJson(result), true, call);
}

std::string ReplyJson(const Strings& results, const Call& call) {
  Ordered reply = Ordered::parse(Reply("result", Ordered::parse(results.at(0)), true, call));
  for (const std::string& result : results.size() > 1 ? results : Strings())
    reply["results"].push_back(Ordered::parse(result));
  return Text(reply);
}

std::string ReplyJson(const Error& error, const Call& call) {
  return Reply(
      "error",
      {{"kind", NameOf(error.kind())}, {"message", error.what()}, {"retryable", error.retryable()}},
      false, call);
}

}  // namespace calve
