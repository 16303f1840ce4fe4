#include "ingest/source/kafka/record_batch.h"

#include "ingest/message_columns.h"

namespace calve::ingest {
namespace {

// A little less than the chunks in which JSON is parsed.
constexpr size_t kRunBytes = 480 * kKiB;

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

std::list<Run> Run::Split() const {
  std::list<Run> runs;
  for (uint32_t start = 0; const auto& [offset, end, rows] : records) {
    Run& run = runs.emplace_back(Run{EmptyLike(fragment), {{offset, end - start, rows}}});
    run.fragment.json = fragment.json.substr(start, end - start);
    run.fragment.rows = rows;
    run.fragment.record.offset = offset;
    start = end;
  }
  return runs;
}

void Run::DropBefore(int64_t offset) {
  const auto kept = std::ranges::lower_bound(records, offset, {}, &Record::offset);
  if (kept == records.begin()) return;
  const uint32_t start = kept[-1].end;
  for (const Record& record : std::span(records.begin(), kept)) fragment.rows -= record.rows;
  fragment.json.erase(0, start);
  records.erase(records.begin(), kept);
  for (Record& record : records) record.end -= start;
  if (!records.empty()) fragment.record.offset = records[0].offset;
}

void RecordBatch::Add(Fragment& message, Router& router, const RouteConfig& route) {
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
