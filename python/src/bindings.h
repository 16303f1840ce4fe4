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
#include "format/schema/schema_json.h"
#include "streams.h"

// The parts of calve._core. Its signatures are in _core.pyi; schemas, filters and metadata cross as
// JSON.
namespace calve::python {

using Text = const std::string&;

inline Fields FieldsOf(Text schema_json) { return SchemaFromJson(ParseJson(schema_json)).fields; }

// Transactions and maintenance.
void BindChanges(nb::module_& module);

}  // namespace calve::python
