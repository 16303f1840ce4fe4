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
#include "columns/arrow_types.h"
#include "columns/typed_rows.h"
#include "format/schema/schema_json.h"
#include "streams.h"

// The extension module calve._core, on which python/calve builds the public API. Its signatures are
// in _core.pyi. Schemas, filters and metadata cross as JSON, and rows as Arrow C streams.
//
// module.cc binds catalogs, tables, scans and distributed work; changes.cc binds transactions and
// maintenance. calls.h releases the GIL, and handles signals, warnings and errors. streams.h passes
// rows in both directions.
//
// To add a function, define it in the fitting Bind function, wrap it in Releasing if it may block,
// and add its signature to _core.pyi.
namespace calve::python {

using Text = const std::string&;

inline Fields FieldsOf(Text schema_json) { return SchemaFromJson(ParseJson(schema_json)).fields; }

inline Stream ToStream(TypedRows rows) {
  return Stream({.schema = columns::ToArrowSchema(rows.columns), .next = std::move(rows.next)});
}

// Binds transactions and maintenance.
void BindChanges(nb::module_& module);

}  // namespace calve::python
