#include "ingest/source/kafka/record_batch.h"

#include "ingest/message_columns.h"

namespace calve::ingest {
namespace {

// A run ends with its partition's share of a fetch, so longer ones would waste more room.
constexpr size_t kRunBytes = 120 * kKiB;

// Returns a fragment that says where rows are from and for, and has none yet.
Fragment EmptyLike(const Fragment& other) {
  return {.arrived_ms = other.arrived_ms,
          .topic = other.topic,
          .table = other.table,
          .schema = other.schema,
          .has_message_columns = true,
          .record = {other.record.partitions, other.record.partition, other.record.offset}};
}

}  // namespace

Fragments Run::Split() const {
  Fragments each(records.size(), EmptyLike(fragment));
  for (size_t i = 0, start = 0; i < records.size(); start = records[i++].end) {
    each[i].json = fragment.json.substr(start, records[i].end - start);
    each[i].rows = records[i].rows;
    each[i].record.offset = records[i].offset;
  }
  return each;
}

void Run::RemoveIf(const std::function<bool(int64_t offset)>& is_gone) {
  const std::vector<Record> before = std::exchange(records, {});
  const std::string text = std::exchange(fragment.json, {});
  fragment.rows = 0;
  for (size_t i = 0, start = 0; i < before.size(); start = before[i++].end) {
    if (is_gone(before[i].offset)) continue;
    fragment.json.append(text, start, before[i].end - start);
    fragment.rows += before[i].rows;
    records.push_back(
        {before[i].offset, static_cast<uint32_t>(fragment.json.size()), before[i].rows});
  }
}

void RecordBatch::Add(Fragment& message, Router& router, const RouteConfig& route) {
  const std::string_view json = message.json;
  if (trusts_flat_objects && json.starts_with('{') && json.ends_with('}') &&
      json.find('{', 1) == std::string_view::npos) {
    message.rows = 1;
    return AddRows(message, route);
  }
  if (router.RouteInPlace(message)) return AddRows(message, route);
  for (Fragment& fragment : router.SplitOrKeep(message)) {
    if (fragment.fault.empty()) {
      AddRows(fragment, route);
      continue;
    }
    bytes += static_cast<int64_t>(sizeof fragment + fragment.json.size() + fragment.fault.size());
    faulty.push_back(std::move(fragment));
  }
}

void RecordBatch::AddRows(const Fragment& decoded, const RouteConfig& route) {
  std::list<Run>& runs = tables[decoded.table];
  const Fragment* last = runs.empty() ? nullptr : &runs.back().fragment;
  if (last == nullptr || last->json.size() + decoded.json.size() >= kRunBytes ||
      last->record.partition != decoded.record.partition || last->topic != decoded.topic ||
      last->schema != decoded.schema) {
    if (!runs.empty()) runs.back().records.shrink_to_fit();
    runs.push_back({EmptyLike(decoded)});
    bytes += sizeof(Run);
  }
  Run& run = runs.back();
  std::string& text = run.fragment.json;
  const size_t start = text.size();
  // Doubling would copy a long run again and again.
  if (start > kRunBytes / 16) text.reserve(kRunBytes);
  AppendWithMessageColumns(decoded, route, text);
  run.records.push_back({decoded.record.offset, static_cast<uint32_t>(text.size()),
                         static_cast<uint32_t>(decoded.rows)});
  run.fragment.rows += decoded.rows;
  rows += decoded.rows;
  bytes += static_cast<int64_t>(text.size() - start + sizeof(Run::Record));
}

}  // namespace calve::ingest
