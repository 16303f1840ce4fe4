#include "sql/duckdb/scan.h"

#include <duckdb/common/serializer/deserializer.hpp>
#include <duckdb/common/serializer/serializer.hpp>
#include <duckdb/execution/execution_context.hpp>
#include <duckdb/execution/partition_info.hpp>
#include <duckdb/storage/statistics/node_statistics.hpp>

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include "base/threads/threads.h"
#include "sql/duckdb/filters.h"
#include "sql/duckdb/vectors.h"
#include "storage/location.h"
#include "table/read/distinct_counts.h"
#include "table/read/extremes.h"

namespace calve::sql {
namespace {

using duck::idx_t;
using enum expr::Op;

constexpr const char* kFunctionName = "calve_scan";

const Relation& RelationOf(const duck::FunctionData* data) {
  return *data->Cast<BoundScan>().relation;
}

using Sieves = decltype(files::ReadRequest::sieves);

struct OpenScan : duck::GlobalTableFunctionState {
  explicit OpenScan(Database& database) : database(database) {}
  // DuckDB waits for the scan's tasks on a counter, which the thread sanitizer cannot see.
  ~OpenScan() override { const std::scoped_lock lock(mutex); }

  idx_t MaxThreads() const override { return threads; }

  Database& database;
  // For each column that is read, its place in the chunk, unless only a sieve needs it.
  std::vector<std::optional<idx_t>> outputs;
  idx_t threads = 1;
  std::mutex mutex;
  table::Parts parts;
  idx_t parts_taken = 0;
};

// What one of DuckDB's threads reads of a scan.
struct ScanThread : duck::LocalTableFunctionState {
  std::vector<ColumnImporter> importers;  // One for each column that is read.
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

BatchStream Sifted(BatchStream rows, const Sieves& makers) {
  for (const auto& [position, make] : makers) {
    rows = [next = std::move(rows), position, sieve = make()] {
      std::optional<Batch> batch = next();
      if (!batch) return batch;
      const files::Picks passed = sieve(batch->columns[position]);
      if (std::exchange(batch->rows, std::ssize(passed)) == std::ssize(passed)) return batch;
      for (Column& column : batch->columns) column = columns::Take(column, passed);
      return batch;
    };
  }
  return rows;
}

// Returns a filter that is true of the `count` top rows among those of `filter`, and of few others.
Expr FilterForTop(const table::Scan& scan, std::span<const TopRows::Key> keys, int64_t count,
                  const Expr& filter) {
  if (keys.empty()) return expr::Constant(true);
  const auto& [column, is_descending, nulls_first] = keys[0];
  const auto [last, is_exact] = table::FindExtreme(
      scan.table(), scan.schema().fields, column,
      table::PlanScan(scan.table(), *scan.snapshot(), filter), count, is_descending);
  if (IsNull(last)) return expr::Constant(true);
  const auto compared = [&](expr::Op op) {
    return expr::Predicate(op, column.id, column.type, {last});
  };
  const Expr among_ties = FilterForTop(scan, keys.subspan(is_exact ? 1 : keys.size()), count,
                                       expr::Combine(kAnd, {filter, compared(kIn)}));
  return expr::Combine(
      kOr,
      {compared(is_descending ? kGreater : kLess), expr::Combine(kAnd, {compared(kIn), among_ties}),
       nulls_first ? expr::Predicate(kIsNull, column.id, column.type) : expr::Constant(false)});
}

table::Parts ReadTable(SessionState& state, const BoundScan& bound, const Fields& columns,
                       Expr filter, const Sieves& sieves) {
  const table::Scan& scan = bound.relation->scan.value();
  const Table& table = scan.table();
  if (bound.relation->is_current) state.options.transaction.RecordRead(table, filter);
  if (scan.snapshot() == nullptr || filter.op == kFalse) return PartPerBatch(columns::StreamOf({}));
  if (columns.empty() && filter.op == kTrue) {
    if (const auto rows = table::ListedRows(table, *scan.snapshot()))
      return PartPerBatch(columns::StreamOf(Batches(*rows > 0 ? 1 : 0, {.rows = *rows})));
  }
  if (!bound.top.keys.empty())
    filter =
        expr::Combine(kAnd, {filter, FilterForTop(scan, bound.top.keys, bound.top.count, filter)});

  // An object store needs more requests in flight than DuckDB has threads. Ours may still be
  // reading when DuckDB drops a join's filter, so they leave the sieves to it.
  const bool reads_ahead = bound.is_streamed || !storage::IsLocal(table.metadata_location);
  const bool is_target = FindField(columns, kAddressColumnId) != nullptr;
  const auto addresses = is_target ? state.statement.addresses : nullptr;
  const bool is_alone = bound.wants_only_first_rows;
  const bool is_catching_up = is_target && state.statement.only_files;
  table::TaskStream tasks = is_catching_up ? table::StreamOf(*state.statement.only_files)
                                           : table::PlanScan(table, *scan.snapshot(), filter);
  tasks = [=, planned = std::move(tasks), has_columns = !columns.empty()] {
    std::optional<table::ScanTask> task = planned();
    if (!task || !has_columns) return task;
    if (is_catching_up) task->residual = filter;
    task->narrow = [is_alone, sieves = reads_ahead ? Sieves() : sieves,
                    first_address = addresses ? addresses->Add(*task) : 0](
                       const DataFile&, files::ReadRequest& request) {
      request.is_compact = true;
      request.sieves = sieves;
      request.may_use_threads = is_alone;
      request.first_address = first_address;
    };
    return task;
  };
  const Fields& schema = scan.schema().fields;
  if (reads_ahead)
    return PartPerBatch(Sifted(
        table::ReadTasks(table, schema, columns, tasks, table::kReadAheadBytes / 2).next, sieves));
  return table::SplitTasks(table, schema, columns, tasks, is_alone ? 1 : Cores());
}

duck::unique_ptr<duck::GlobalTableFunctionState> Open(duck::ClientContext& context,
                                                      duck::TableFunctionInitInput& input) {
  SessionState& state = SessionState::Of(context);
  const auto& bound = input.bind_data->Cast<BoundScan>();
  const Relation& relation = *bound.relation;
  auto scan = duck::make_uniq<OpenScan>(state.database);
  std::vector<Expr> pushed = {bound.later_filter};
  Fields columns;
  input::Selection positions;
  Sieves sieves;
  for (idx_t i = 0; i < input.column_ids.size(); ++i) {
    const Field* field = ColumnAt(relation, input.column_ids[i]);
    if (field == nullptr) continue;
    std::optional<idx_t> output;
    const auto projected = std::ranges::find(input.projection_ids, i);
    if (projected != input.projection_ids.end()) output = projected - input.projection_ids.begin();
    if (input.projection_ids.empty()) output = i;
    TableFilters rest;
    if (input.filters && input.filters->filters.contains(i)) {
      const duck::TableFilter& filter = *input.filters->filters.at(i);
      relation.scan ? pushed.push_back(SplitFilter(filter, *field, rest)) : rest.push_back(&filter);
    }
    if (!output && rest.empty()) continue;
    if (!rest.empty()) sieves[columns.size()] = SieveMaker(context, rest, field->type);
    columns.push_back(*field);
    positions.push_back(field - relation.columns.data());
    scan->outputs.push_back(output);
  }
  scan->parts = state.database.Guard([&] {
    return relation.scan ? ReadTable(state, bound, columns, expr::Combine(kAnd, pushed), sieves)
                         : PartPerBatch(Sifted(relation.read(positions), sieves));
  });
  if (relation.scan && !bound.is_streamed && !bound.wants_only_first_rows) scan->threads = Cores();
  return scan;
}

duck::unique_ptr<duck::LocalTableFunctionState> JoinScan(duck::ExecutionContext&,
                                                         duck::TableFunctionInitInput&,
                                                         duck::GlobalTableFunctionState* scan) {
  auto thread = duck::make_uniq<ScanThread>();
  thread->importers.resize(scan->Cast<OpenScan>().outputs.size());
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

void Read(duck::ClientContext&, duck::TableFunctionInput& input, duck::DataChunk& chunk) {
  auto& scan = input.global_state->Cast<OpenScan>();
  auto& thread = input.local_state->Cast<ScanThread>();
  scan.database.Guard([&] {
    while (thread.next_row == thread.batch.rows) {
      if (!NextBatch(scan, thread)) return;
    }
    const int64_t count =
        std::min<int64_t>(STANDARD_VECTOR_SIZE, thread.batch.rows - thread.next_row);
    for (size_t i = 0; i < scan.outputs.size(); ++i) {
      if (const std::optional<idx_t> output = scan.outputs[i])
        thread.importers[i].Import(thread.batch.columns[i], thread.next_row, count,
                                   chunk.data[*output]);
    }
    thread.next_row += count;
    chunk.SetCardinality(count);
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

// DuckDB gets only what helps it to order joins. It would rely on bounds, and a writer's wrong one
// would then make it garble values.
duck::unique_ptr<duck::BaseStatistics> Statistics(duck::ClientContext& context,
                                                  const duck::FunctionData* data,
                                                  duck::column_t id) {
  SessionState& state = SessionState::Of(context);
  Relation& relation = *data->Cast<BoundScan>().relation;
  const Field* column = ColumnAt(relation, id);
  if (column == nullptr || !relation.scan || state.statement.relations.size() < 3) return nullptr;
  if (!relation.distinct_counts) {
    Fields named = relation.scan->schema().fields;
    std::erase_if(named, [&](const Field& field) {
      return !state.statement.words.contains(Lower(field.name));
    });
    relation.distinct_counts =
        state.database.Guard([&] { return table::EstimateDistinctCounts(*relation.scan, named); });
  }
  if (!relation.distinct_counts->contains(column->id)) return nullptr;
  auto statistics = duck::BaseStatistics::CreateUnknown(ToDuckDb(column->type));
  statistics.SetDistinctCount(relation.distinct_counts->at(column->id));
  return statistics.ToUnique();
}

}  // namespace

duck::TableFunction ScanFunction() {
  duck::TableFunction function(kFunctionName, {duck::LogicalType::BIGINT}, Read, BindFiles, Open,
                               JoinScan);
  function.projection_pushdown = function.filter_pushdown = function.filter_prune = true;
  function.get_virtual_columns = HiddenColumns;
  function.cardinality = Cardinality;
  function.statistics = Statistics;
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
