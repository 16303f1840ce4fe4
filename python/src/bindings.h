#pragma once

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "base/json.h"
#include "calls.h"
#include "columns/arrow_types.h"
#include "columns/typed_rows.h"
#include "expr/expression.h"
#include "format/manifest/manifest.h"
#include "format/metadata.h"
#include "format/schema/schema_json.h"
#include "table/define/definition.h"

// The extension module calve._core, on which python/calve builds the public API. Its signatures are
// in _core.pyi. Schemas, filters and metadata cross as JSON, and rows as Arrow C streams.
//
// module.cc binds catalogs, tables, scans and distributed work; changes.cc transactions and
// maintenance, and sync.cc calve.sync. values.cc binds single values, transforms and filters,
// metadata.cc schemas and metadata in memory, manifests.cc manifests and their records, and io.cc
// files as bytes. calls.h releases the GIL, and handles signals, progress, warnings and errors.
// streams.cc passes rows in both directions.
//
// To add a function, define it in the fitting Bind function, wrap it in Releasing if it may block,
// and add its signature to _core.pyi.
namespace calve::python {

using Text = const std::string&;

// Rows for one consumer, who gets them in a capsule of Arrow's Python protocol.
class Stream {
 public:
  explicit Stream(RowStream rows) : rows_(std::move(rows)) {}

  nb::capsule Export();
  // A C stream passes on only the text of an error. This throws the error itself, if there was one.
  void RethrowFailure() const;

 private:
  RowStream rows_;
  std::shared_ptr<std::exception_ptr> failure_ = std::make_shared<std::exception_ptr>();
};

// Takes the stream out of its capsule. Call the returned function once, without the GIL.
std::function<RowStream()> ImportStream(const nb::capsule& capsule);
ArrowSchemaPtr ImportSchema(const nb::capsule& capsule);

inline Schema SchemaOf(Text schema_json) { return SchemaFromJson(ParseJson(schema_json)); }
inline Fields FieldsOf(Text schema_json) { return SchemaOf(schema_json).fields; }
inline std::string SchemaText(const Schema& schema) { return SerializeJson(ToJson(schema)); }

inline nb::bytes ToPython(std::string_view bytes) { return nb::bytes(bytes.data(), bytes.size()); }
inline std::string_view ViewOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// Dates and times are integers in Python too, as in PyIceberg.
nb::object ToPython(const Value& value, const Type& type);
Value ValueOf(nb::handle value, const Type& type);
// A tuple (operator, field id, values or children).
nb::tuple ToPython(const Expr& filter);

// A file is a dict with the spec's names as keys. Without "spec_id", it is of the default spec.
nb::dict ToPython(const DataFile& file, const TableMetadata& table);
DataFile FileOf(const nb::dict& file, const TableMetadata& table);
std::vector<ColumnStats> StatsOf(const nb::dict& file);
PartitionSummary SummaryOf(const nb::dict& summary);

inline Stream ToStream(TypedRows rows) {
  return Stream({.schema = columns::ToArrowSchema(rows.columns), .next = std::move(rows.next)});
}

// A new table, as Catalog.create_table describes it.
struct NewTable {
  Fields columns;
  table::Definition definition;
};

void BindValues(nb::module_& module);
void BindMetadata(nb::module_& module);
void BindManifests(nb::module_& module);
void BindIo(nb::module_& module);
void BindChanges(nb::module_& module);
void BindSync(nb::module_& module);

}  // namespace calve::python
