#pragma once

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "base/json.h"
#include "calls.h"
#include "columns/arrow_types.h"
#include "columns/typed_rows.h"
#include "format/schema/schema_json.h"

// The extension module calve._core, on which python/calve builds the public API. Its signatures are
// in _core.pyi. Schemas, filters and metadata cross as JSON, and rows as Arrow C streams.
//
// module.cc binds catalogs, tables, scans and distributed work; changes.cc binds transactions and
// maintenance, and sync.cc calve.sync. calls.h releases the GIL, and handles signals, warnings and
// errors. streams.cc passes rows in both directions.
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

inline Fields FieldsOf(Text schema_json) { return SchemaFromJson(ParseJson(schema_json)).fields; }

inline Stream ToStream(TypedRows rows) {
  return Stream({.schema = columns::ToArrowSchema(rows.columns), .next = std::move(rows.next)});
}

// Binds transactions and maintenance.
void BindChanges(nb::module_& module);
void BindSync(nb::module_& module);

}  // namespace calve::python
