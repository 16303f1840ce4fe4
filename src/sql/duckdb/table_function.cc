#include "sql/duckdb/table_function.h"

#include <arrow/array/util.h>
#include <arrow/c/bridge.h>

#include <algorithm>
#include <set>

#include "base/arrow_status.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typing/conform.h"

namespace calve::sql {
namespace {

using duck::api;
using duck::Api;
using duck::Handle;
using enum TypeId;

// Converts one column for DuckDB. A DuckDB chunk keeps only its first column's memory alive, so
// each column gets a chunk of its own.
class ColumnImporter {
 public:
  ColumnImporter(Handle connection, const Type& type)
      : connection_(connection), type_(columns::ToArrow(TypeInDuckDb(type))) {
    // A column of type unknown has no buffers, so it is converted to null strings.
    if (ToString(type).find("unknown") != std::string::npos)
      fill_ = columns::MakeExactConformer(
          *columns::ToArrowSchema({{.name = "c", .type = type}}),
          {{.name = "c", .type = ReplaceType(type, kUnknown, kString)}});
    ArrowSchema schema{};
    Check(arrow::ExportSchema(arrow::Schema({arrow::field("column", type_)}), &schema));
    Handle error = api().schema_from_arrow(connection, &schema, converted_.out());
    schema.release(&schema);
    duck::CheckConversion(error);
  }

  duck::Chunk Import(const Column& given) const {
    // A slice of a nested column still has all of its items, which DuckDB would go through.
    const Column own = given->child_data.empty() ? given : columns::Concatenate({given});
    return ImportWhole(fill_ ? fill_({.rows = own->length, .columns = {own}}).columns[0] : own);
  }

  duck::Chunk ImportWhole(const Column& column) const {
    const auto row_type = arrow::struct_({arrow::field("column", column->type)});
    ArrowArray array{};
    Check(arrow::ExportArray(
        *arrow::MakeArray(arrow::ArrayData::Make(row_type, column->length, {nullptr}, {column}, 0)),
        &array));
    duck::Chunk chunk;
    duck::CheckConversion(
        api().data_chunk_from_arrow(connection_, &array, converted_.get(), chunk.out()));
    return chunk;
  }

  duck::LogicalType LogicalType() const {
    const duck::Chunk chunk = ImportWhole(columns::ColumnOfNulls(type_, 1));
    return duck::LogicalType(
        api().vector_get_column_type(api().data_chunk_get_vector(chunk.get(), 0)));
  }

 private:
  Handle connection_;
  ArrowType type_;
  columns::Conformer fill_;
  duck::Owned<&Api::destroy_arrow_converted_schema> converted_;
};

struct OpenScan {
  std::vector<ColumnImporter> importers;
  std::vector<duck::Index> outputs;  // For each importer, the output vector that it fills.
  std::mutex mutex;
  BatchStream rows;
  Batch batch;
  int64_t next_row = 0;

  Batch NextVector() {
    const std::scoped_lock lock(mutex);
    if (next_row == batch.rows) {
      batch = rows().value_or(Batch{});
      next_row = 0;
    }
    const int64_t count = std::min(duck::kVectorSize, batch.rows - next_row);
    return batch.Slice(std::exchange(next_row, next_row + count), count);
  }
};

// Declares the columns, and the number of rows.
void BindColumns(const TableFunction& self, Handle info) {
  std::set<std::string> taken;
  for (const Field& field : self.columns()) {
    // To DuckDB, names that differ only in case are the same.
    std::string name = field.name;
    for (int n = 1; !taken.insert(Lower(name)).second; ++n) name = Format("{}_{}", field.name, n);
    const ColumnImporter importer(self.database.connection(), field.type);
    api().bind_add_result_column(info, name.c_str(), importer.LogicalType().get());
  }
  if (const auto rows = self.rows ? self.rows() : std::nullopt)
    api().bind_set_cardinality(info, *rows, false);
}

// Starts a scan of the columns that the query uses.
void InitScan(TableFunction& self, Handle info) {
  const Fields columns = self.columns();
  auto scan = std::make_unique<OpenScan>();
  std::vector<size_t> positions;
  for (duck::Index i = 0; i < api().init_get_column_count(info); ++i) {
    const duck::Index index = api().init_get_column_index(info, i);
    // Any other index is DuckDB's stand-in for "no column", as in count(*).
    if (index >= columns.size()) continue;
    positions.push_back(index);
    scan->outputs.push_back(i);
    scan->importers.emplace_back(self.database.connection(), columns[index].type);
  }
  scan->rows = self.read(positions);
  api().init_set_max_threads(info, self.keeps_order ? 1 : Cores());
  api().init_set_init_data(info, scan.release(),
                           [](void* data) { delete static_cast<OpenScan*>(data); });
}

// Fills `output` with the scan's next rows.
void ScanChunk(const TableFunction&, Handle info, Handle output) {
  OpenScan& scan = *static_cast<OpenScan*>(api().function_get_init_data(info));
  const Batch batch = scan.NextVector();
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const duck::Chunk chunk = scan.importers[i].Import(batch.columns[i]);
    api().vector_reference_vector(api().data_chunk_get_vector(output, scan.outputs[i]),
                                  api().data_chunk_get_vector(chunk.get(), 0));
  }
  api().data_chunk_set_size(output, batch.rows);
}

// Wraps one of the three functions above as a C callback, from which no exception may escape.
template <auto kBody, auto kGetSelf, auto kSetError, class... Output>
void Guarded(Handle info, Output... output) {
  TableFunction& self = *static_cast<TableFunction*>((api().*kGetSelf)(info));
  try {
    const InterruptScope scope([&] {
      if (self.database.IsAbandoned()) Fail(kInterrupted, "the query was abandoned");
    });
    kBody(self, info, output...);
  } catch (const std::exception& error) {
    if (!self.database.IsAbandoned()) self.database.RecordFailure(std::current_exception());
    (api().*kSetError)(info, error.what());
  }
}

}  // namespace

Type ReplaceType(Type type, TypeId from, TypeId to) {
  if (type.id == from) type.id = to;
  for (Field& field : type.fields) field.type = ReplaceType(std::move(field.type), from, to);
  return type;
}

Type TypeInDuckDb(Type type) {
  type = ReplaceType(std::move(type), kTimestampTzNs, kTimestampNs);
  // A column of a type that calve cannot read is refused only if a query reads it.
  return ReplaceType(ReplaceType(std::move(type), kForeign, kString), kUnknown, kString);
}

void TableFunction::Register(const std::string& name) {
  const duck::Owned<&Api::destroy_table_function> function(api().create_table_function());
  api().table_function_set_name(function.get(), name.c_str());
  api().table_function_set_extra_info(function.get(), this, nullptr);
  api().table_function_set_bind(
      function.get(), Guarded<BindColumns, &Api::bind_get_extra_info, &Api::bind_set_error>);
  api().table_function_set_init(function.get(),
                                Guarded<InitScan, &Api::init_get_extra_info, &Api::init_set_error>);
  api().table_function_set_function(
      function.get(),
      Guarded<ScanChunk, &Api::function_get_extra_info, &Api::function_set_error, Handle>);
  api().table_function_supports_projection_pushdown(function.get(), true);
  if (api().register_table_function(database.connection(), function.get()) != duck::kSuccess)
    Fail(kQuery, "DuckDB cannot take in a table or file here; is a transaction open?");
}

}  // namespace calve::sql
