#include "catalog/rest/scan_planner.h"

#include <algorithm>
#include <deque>

#include "base/threads/interrupt.h"
#include "format/schema/schema_json.h"

namespace calve::catalog {
namespace {

Content ContentFrom(std::string text) {
  // Java wrote "POSITION_DELETES" before version 1.11.
  std::ranges::replace(text = Lower(text), '_', '-');
  if (text == "position-deletes") return Content::kPositionDeletes;
  if (text == "equality-deletes") return Content::kEqualityDeletes;
  if (text != "data") Fail(kUnsupported, "a file has the unknown content '{}'", text);
  return Content::kData;
}

DataFile FileFrom(const Json& json, const TableMetadata& table) {
  DataFile file{.content = ContentFrom(json.at("content")),
                .path = json.at("file-path"),
                .format = json.at("file-format"),
                .spec_id = json.at("spec-id"),
                .rows = json.at("record-count"),
                .bytes = json.at("file-size-in-bytes"),
                .key_metadata = Optional<std::string>(json, "key-metadata"),
                .sort_order_id = Optional<int64_t>(json, "sort-order-id"),
                .first_row_id = Optional<int64_t>(json, "first-row-id"),
                .referenced_data_file = Optional<std::string>(json, "referenced-data-file"),
                .content_offset = Optional<int64_t>(json, "content-offset"),
                .content_size = Optional<int64_t>(json, "content-size-in-bytes")};
  for (const Json& offset : Items(json, "split-offsets")) file.split_offsets.push_back(offset);
  for (const Json& id : Items(json, "equality-ids")) file.equality_ids.push_back(id);
  const Json& partition = Items(json, "partition");
  for (const Field& field : table.PartitionType(table.SpecById(file.spec_id))) {
    // Older servers give an object by field id, without the nulls.
    const Json value = partition.is_object() ? partition.value(std::to_string(field.id), Json())
                                             : partition.at(file.partition.size());
    file.partition.push_back(field.type.IsScalar() ? ValueFromJson(value, field.type) : Value{});
  }
  return file;
}

// The endpoints at which the server plans one table's scans.
struct PlanEndpoints {
  net::HttpResponse Send(std::string method, std::string_view path,
                         std::optional<Json> body) const {
    return client->Send({.method = std::move(method),
                         .url = Format("{}/{}", client->UrlOf(name), path),
                         .body = std::move(body),
                         .token = token,
                         .is_repeatable = true});
  }

  std::shared_ptr<RestClient> client;
  TableName name;
  std::string token;
  std::shared_ptr<TableAccess> access;
};

// The plan of one scan. Its parts are fetched as they are needed.
class ServerPlan {
 public:
  ServerPlan(PlanEndpoints endpoints, std::shared_ptr<const TableMetadata> table,
             const Snapshot& snapshot)
      : endpoints_(std::move(endpoints)),
        table_(std::move(table)),
        snapshot_id_(snapshot.id),
        is_current_(table_->SnapshotIdAt(kMainBranch) == snapshot.id),
        snapshot_columns_(
            table_->SchemaById(snapshot.schema_id.value_or(table_->current_schema_id)).fields) {}

  void Submit(const Expr& filter) {
    Json request = {{"snapshot-id", snapshot_id_}, {"use-snapshot-schema", !is_current_}};
    // Java's server picks the snapshot's or the current schema by itself, so the filter that is
    // sent uses only columns that are the same in both.
    Fields unchanged = snapshot_columns_;
    std::erase_if(unchanged, [&](const Field& column) {
      const Field* now = FindField(table_->CurrentSchema().fields, column.id);
      return now == nullptr || *now != column;
    });
    if (Json sent = expr::ToRestFilter(filter, unchanged); sent != true)
      request["filter"] = std::move(sent);
    Json reply = Parse(endpoints_.Send("POST", "plan", request));
    id_ = GetText(ToProperties(reply), "plan-id");
    Runtime& runtime = endpoints_.client->runtime();
    const int64_t end_ms = runtime.SteadyMs() + kLongestPlanningMs;
    for (Backoff backoff(runtime, kFirstWaitMs, kLongestWaitMs); StatusOf(reply) == "submitted";) {
      if (runtime.SteadyMs() > end_ms) FailToPlan("it is still at work after 30 minutes");
      backoff.Wait();
      reply = Parse(endpoints_.Send("GET", "plan/" + PercentEncode(id_), std::nullopt));
    }
    is_complete_ = true;
    if (StatusOf(reply) != "completed")
      FailToPlan(GetText(ToProperties(Items(reply, "error")), "message", StatusOf(reply)));
    if (!Items(reply, "storage-credentials").empty())
      endpoints_.access->Adopt(reply.at("storage-credentials"), id_);
    Take(reply);
  }

  std::optional<PlannedFile> Next() {
    while (files_.empty() && !parts_.empty()) {
      Take(Parse(endpoints_.Send("POST", "tasks", Json{{"plan-task", parts_.front()}})));
      parts_.pop_front();
    }
    if (files_.empty()) return std::nullopt;
    PlannedFile next = std::move(files_.front());
    files_.pop_front();
    return next;
  }

 private:
  static constexpr int64_t kFirstWaitMs = 20;
  static constexpr int64_t kLongestWaitMs = 2000;
  static constexpr int64_t kLongestPlanningMs = int64_t{30} * 60 * 1000;

  static std::string StatusOf(const Json& reply) {
    return GetText(ToProperties(reply), "status", "it gave no status");
  }

  [[noreturn]] void FailToPlan(std::string_view reason) const {
    Fail(kUnavailable, "the catalog did not plan the scan of '{}': {}", endpoints_.name.ToString(),
         net::SanitizeForMessage(reason));
  }

  std::string What() const {
    return Format("the catalog's plan for '{}'", endpoints_.name.ToString());
  }

  Json Parse(const net::HttpResponse& response) const {
    return WithParseContext(What(), [&] { return ParseJson(response.body); });
  }

  void Take(const Json& reply) {
    WithParseContext(What(), [&] {
      std::vector<std::shared_ptr<const DataFile>> deletes;
      for (const Json& file : Items(reply, "delete-files"))
        deletes.push_back(std::make_shared<DataFile>(FileFrom(file, *table_)));
      for (const Json& task : Items(reply, "file-scan-tasks")) {
        PlannedFile planned{.file = FileFrom(task.at("data-file"), *table_)};
        for (const size_t index : Items(task, "delete-file-references"))
          planned.deletes.push_back(deletes.at(index));
        if (const Json* residual = Find(task, "residual-filter"))
          planned.residual = expr::FromRestFilter(
              *residual, is_current_ ? table_->CurrentSchema().fields : snapshot_columns_);
        files_.push_back(std::move(planned));
      }
      // A part that came twice would double its rows.
      for (const std::string part : Items(reply, "plan-tasks")) {
        if (known_parts_.insert(part).second) parts_.push_back(part);
      }
    });
  }

  const PlanEndpoints endpoints_;
  const std::shared_ptr<const TableMetadata> table_;
  const int64_t snapshot_id_;
  const bool is_current_;
  const Fields& snapshot_columns_;
  std::string id_;
  bool is_complete_ = false;
  std::deque<PlannedFile> files_;
  std::deque<std::string> parts_;
  std::set<std::string> known_parts_;
  // The server holds a plan until all of it is fetched.
  Cleanup release_{[this] {
    if (id_.empty() || (is_complete_ && parts_.empty())) return;
    endpoints_.Send("DELETE", "plan/" + PercentEncode(id_), std::nullopt);
  }};
};

}  // namespace

ScanPlanner MakeScanPlanner(std::shared_ptr<RestClient> client, TableName name, std::string token,
                            std::shared_ptr<TableAccess> access) {
  const PlanEndpoints endpoints{std::move(client), std::move(name), std::move(token),
                                std::move(access)};
  return [endpoints](std::shared_ptr<const TableMetadata> table, const Snapshot& snapshot,
                     const Expr& filter) {
    endpoints.client->Require("POST", "namespaces/{namespace}/tables/{table}/plan",
                              "plan the scans that it insists on planning");
    const auto plan = std::make_shared<ServerPlan>(endpoints, std::move(table), snapshot);
    plan->Submit(filter);
    return [plan] { return plan->Next(); };
  };
}

}  // namespace calve::catalog
