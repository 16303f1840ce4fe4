#include "sql/duckdb/scan.h"

#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/execution_context.hpp>
#include <duckdb/execution/partition_info.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>
#include <duckdb/storage/table/column_segment.hpp>

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include "base/threads/threads.h"
#include "sql/duckdb/filters.h"
#include "sql/duckdb/vectors.h"
#include "storage/location.h"
#include "table/read/extremes.h"

namespace calve::sql {
namespace {

using duck::idx_t;
using enum expr::Op;

constexpr const char* kFunctionName = "calve_scan";

const Relation& RelationOf(const duck::FunctionData* data) {
  return *data->Cast<BoundScan>().relation;
}

// A column that the scan reads.
struct Slot {
  const Field* field;
  std::optional<idx_t> output;  // Its place in the chunk, unless only filters need it.
  std::vector<const duck::TableFilter*> filters;  // Those that the reader does not apply.
};

struct OpenScan : duck::GlobalTableFunctionState {
  explicit OpenScan(Database& database) : database(database) {}

  idx_t MaxThreads() const override { return threads; }

  Database& database;
  std::vector<Slot> slots;
  idx_t threads = 1;
  std::mutex mutex;
  table::Parts parts;
  idx_t parts_taken = 0;
};

// What one of DuckDB's threads reads of a scan.
struct ScanThread : duck::LocalTableFunctionState {
  struct Column {
    ColumnImporter importer;
    std::vector<duck::unique_ptr<duck::TableFilterState>> filters;
  };

  std::vector<Column> columns;  // One for each slot.
  BatchStream part;
  idx_t part_number = 0;
  Batch batch;
  int64_t next_row = 0;
};

table::Parts PartPerBatch(BatchStream rows) {
  return [rows = std::move(rows)] {
    std::optional<Batch> batch = rows();
    return batch ? columns::StreamOf({std::move(*batch)}) : nullptr;
  };
}

// Returns a filter that is true of the top rows, and of few others.
Expr FilterForTop(const table::Scan& scan, const TopRows& top, const Expr& filter) {
  const Field& column = top.column;
  const Value last = table::FindExtreme(scan.table(), scan.schema().fields, column,
                                        table::PlanScan(scan.table(), *scan.snapshot(), filter),
                                        top.count, top.is_descending)
                         .value;
  if (IsNull(last)) return expr::Constant(true);
  return expr::Combine(kOr, {expr::Predicate(top.is_descending ? kGreaterEqual : kLessEqual,
                                             column.id, column.type, {last}),
                             top.nulls_first ? expr::Predicate(kIsNull, column.id, column.type)
                                             : expr::Constant(false)});
}

table::Parts ReadTable(SessionState& state, const BoundScan& bound, const Fields& columns,
                       Expr filter) {
  const table::Scan& scan = bound.relation->scan.value();
  const Table& table = scan.table();
  if (bound.relation->is_current) state.options.transaction.RecordRead(table, filter);
  if (scan.snapshot() == nullptr || filter.op == kFalse) return PartPerBatch(columns::StreamOf({}));
  if (bound.top) filter = expr::Combine(kAnd, {filter, FilterForTop(scan, *bound.top, filter)});

  const bool is_target = FindField(columns, kAddressColumnId) != nullptr;
  const auto addresses = is_target ? state.statement.addresses : nullptr;
  const bool is_catching_up = is_target && state.statement.only_files;
  table::TaskStream tasks = is_catching_up ? table::StreamOf(*state.statement.only_files)
                                           : table::PlanScan(table, *scan.snapshot(), filter);
  tasks = [=, planned = std::move(tasks), has_columns = !columns.empty()] {
    std::optional<table::ScanTask> task = planned();
    if (!task || !has_columns) return task;
    if (is_catching_up) task->residual = filter;
    task->narrow = [first_address = addresses ? addresses->Add(*task) : 0](
                       const DataFile&, files::ReadRequest& request) {
      request.is_compact = true;
      request.first_address = first_address;
    };
    return task;
  };
  // An object store needs more requests in flight than DuckDB has threads.
  const Fields& schema = scan.schema().fields;
  if (bound.is_streamed || !storage::IsLocal(table.metadata_location))
    return PartPerBatch(
        table::ReadTasks(table, schema, columns, tasks, table::kReadAheadBytes / 2).next);
  return table::SplitTasks(table, schema, columns, tasks, Cores());
}

duck::unique_ptr<duck::GlobalTableFunctionState> Open(duck::ClientContext& context,
                                                      duck::TableFunctionInitInput& input) {
  SessionState& state = SessionState::Of(context);
  const auto& bound = input.bind_data->Cast<BoundScan>();
  const Relation& relation = *bound.relation;
  auto scan = duck::make_uniq<OpenScan>(state.database);
  std::vector<Expr> pushed = {bound.later_filter};
  for (idx_t i = 0; i < input.column_ids.size(); ++i) {
    Slot slot{.field = ColumnAt(relation, input.column_ids[i])};
    if (slot.field == nullptr) continue;
    const auto output = std::ranges::find(input.projection_ids, i);
    if (output != input.projection_ids.end()) slot.output = output - input.projection_ids.begin();
    if (input.projection_ids.empty()) slot.output = i;
    if (input.filters && input.filters->filters.contains(i)) {
      const duck::TableFilter& filter = *input.filters->filters.at(i);
      relation.scan ? pushed.push_back(SplitFilter(filter, *slot.field, slot.filters))
                    : slot.filters.push_back(&filter);
    }
    if (slot.output || !slot.filters.empty()) scan->slots.push_back(std::move(slot));
  }
  std::ranges::stable_partition(scan->slots,
                                [](const Slot& slot) { return !slot.filters.empty(); });
  Fields columns;
  input::Selection positions;
  for (const Slot& slot : scan->slots) {
    columns.push_back(*slot.field);
    positions.push_back(slot.field - relation.columns.data());
  }
  scan->parts = state.database.Guard([&] {
    return relation.scan ? ReadTable(state, bound, columns, expr::Combine(kAnd, pushed))
                         : PartPerBatch(relation.read(positions));
  });
  if (relation.scan && !bound.is_streamed) scan->threads = Cores();
  return scan;
}

duck::unique_ptr<duck::LocalTableFunctionState> Join(duck::ExecutionContext& context,
                                                     duck::TableFunctionInitInput&,
                                                     duck::GlobalTableFunctionState* scan) {
  auto thread = duck::make_uniq<ScanThread>();
  for (const Slot& slot : scan->Cast<OpenScan>().slots) {
    ScanThread::Column& column = thread->columns.emplace_back();
    for (const duck::TableFilter* filter : slot.filters)
      column.filters.push_back(duck::TableFilterState::Initialize(context.client, *filter));
  }
  return thread;
}

// Returns false after the last batch.
bool NextBatch(OpenScan& scan, ScanThread& thread) {
  thread.batch = {};
  thread.next_row = 0;
  while (true) {
    if (std::optional<Batch> batch = thread.part ? thread.part() : std::nullopt) {
      thread.batch = std::move(*batch);
      return true;
    }
    thread.part = nullptr;
    const std::scoped_lock lock(scan.mutex);
    thread.part = scan.parts();
    thread.part_number = scan.parts_taken++;
    if (!thread.part) return false;
  }
}

// Fills the chunk with those of the batch's next rows that pass the filters.
void FillChunk(const OpenScan& scan, ScanThread& thread, duck::DataChunk& chunk) {
  const int64_t first = thread.next_row;
  const int64_t count = std::min<int64_t>(STANDARD_VECTOR_SIZE, thread.batch.rows - first);
  thread.next_row += count;
  duck::SelectionVector kept;
  idx_t kept_count = count;
  for (size_t i = 0; i < scan.slots.size() && kept_count > 0; ++i) {
    const Slot& slot = scan.slots[i];
    std::optional<duck::Vector> own;
    duck::Vector& vector =
        slot.output ? chunk.data[*slot.output] : own.emplace(ToDuckDb(slot.field->type));
    thread.columns[i].importer.Import(thread.batch.columns[i], first, count, vector);
    for (size_t f = 0; f < slot.filters.size() && kept_count > 0; ++f) {
      duck::UnifiedVectorFormat values;
      vector.ToUnifiedFormat(count, values);
      duck::ColumnSegment::FilterSelection(kept, vector, values, *slot.filters[f],
                                           *thread.columns[i].filters[f], count, kept_count);
    }
  }
  if (kept_count == 0) return chunk.Reset();
  chunk.SetCardinality(count);
  if (std::cmp_less(kept_count, count)) chunk.Slice(kept, kept_count);
}

void Read(duck::ClientContext&, duck::TableFunctionInput& input, duck::DataChunk& chunk) {
  auto& scan = input.global_state->Cast<OpenScan>();
  auto& thread = input.local_state->Cast<ScanThread>();
  scan.database.Guard([&] {
    while (chunk.size() == 0 && (thread.next_row < thread.batch.rows || NextBatch(scan, thread)))
      FillChunk(scan, thread, chunk);
  });
}

// Binds `calve_scan(number)`, which stands for a call that reads files.
duck::unique_ptr<duck::FunctionData> BindFiles(duck::ClientContext& context,
                                               duck::TableFunctionBindInput& input,
                                               duck::vector<duck::LogicalType>& types,
                                               duck::vector<std::string>& names) {
  SessionState& state = SessionState::Of(context);
  const input::FileTable files = state.database.Guard(
      [&] { return state.files.TableOf(input.inputs[0].GetValue<uint64_t>()); });
  Relation relation(FieldsOf(files.columns));
  relation.read = [read = files.read](const input::Selection& wanted) { return read(wanted).next; };
  for (const Field& column : relation.columns) types.push_back(ToDuckDb(column.type));
  names.assign(relation.names.begin(), relation.names.end());
  return duck::make_uniq<BoundScan>(state.Add(std::move(relation)));
}

duck::virtual_column_map_t HiddenColumns(duck::ClientContext&,
                                         duck::optional_ptr<duck::FunctionData> data) {
  return HiddenColumnsOf(RelationOf(data.get()));
}

duck::unique_ptr<duck::NodeStatistics> Cardinality(duck::ClientContext&,
                                                   const duck::FunctionData* data) {
  const std::optional<table::Scan>& scan = RelationOf(data).scan;
  if (!scan) return nullptr;
  const auto rows = ParseNumber<uint64_t>(
      scan->snapshot() != nullptr ? GetText(scan->snapshot()->Summary(), "total-records") : "0");
  return rows ? duck::make_uniq<duck::NodeStatistics>(*rows) : nullptr;
}

}  // namespace

duck::TableFunction ScanFunction() {
  duck::TableFunction function(kFunctionName, {duck::LogicalType::BIGINT}, Read, BindFiles, Open,
                               Join);
  function.projection_pushdown = function.filter_pushdown = function.filter_prune = true;
  function.get_virtual_columns = HiddenColumns;
  function.cardinality = Cardinality;
  function.get_partition_data = [](duck::ClientContext&,
                                   duck::TableFunctionGetPartitionInput& input) {
    return duck::OperatorPartitionData(input.local_state->Cast<ScanThread>().part_number);
  };
  function.get_bind_info = [](duck::optional_ptr<duck::FunctionData> data) {
    auto entry = RelationOf(data.get()).entry;
    return entry ? duck::BindInfo(*entry) : duck::BindInfo(duck::ScanType::EXTERNAL);
  };
  function.to_string = [](duck::TableFunctionToStringInput& input) {
    duck::InsertionOrderPreservingMap<std::string> details;
    if (const auto entry = RelationOf(input.bind_data.get()).entry) details["Table"] = entry->name;
    return details;
  };
  // DuckDB copies and compares parts of a plan by their serialized form.
  function.serialize = [](duck::Serializer& out, duck::optional_ptr<duck::FunctionData> data,
                          const duck::TableFunction&) {
    out.WriteProperty<uint64_t>(100, "relation", RelationOf(data.get()).number);
  };
  function.deserialize = [](duck::Deserializer& in,
                            duck::TableFunction&) -> duck::unique_ptr<duck::FunctionData> {
    const auto& relations = SessionState::Of(in.Get<duck::ClientContext&>()).statement.relations;
    return duck::make_uniq<BoundScan>(relations.at(in.ReadProperty<uint64_t>(100, "relation")));
  };
  return function;
}

BoundScan* TableScanOf(duck::LogicalOperator& op) {
  if (op.type != duck::LogicalOperatorType::LOGICAL_GET) return nullptr;
  const auto& get = op.Cast<duck::LogicalGet>();
  BoundScan* bound =
      get.function.name == kFunctionName ? &get.bind_data->Cast<BoundScan>() : nullptr;
  return bound != nullptr && bound->relation->scan ? bound : nullptr;
}

duck::virtual_column_map_t HiddenColumnsOf(const Relation& relation) {
  duck::virtual_column_map_t hidden = {
      {duck::COLUMN_IDENTIFIER_EMPTY, {"", duck::LogicalType::BOOLEAN}}};
  for (size_t i = relation.own_columns; i < relation.columns.size(); ++i)
    hidden.emplace(duck::VIRTUAL_COLUMN_START + i,
                   duck::TableColumn(relation.names[i], ToDuckDb(relation.columns[i].type)));
  return hidden;
}

const Field* ColumnAt(const Relation& relation, duck::column_t id) {
  const duck::column_t position = duck::IsVirtualColumn(id) ? id - duck::VIRTUAL_COLUMN_START : id;
  return position < relation.columns.size() ? &relation.columns[position] : nullptr;
}

}  // namespace calve::sql
