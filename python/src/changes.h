#pragma once

#include <tuple>

#include "calls.h"
#include "format/layout.h"

namespace calve::python {

using Text = const std::string&;
// Column, transform, whether descending, whether nulls come first, name.
using TermTuples = std::vector<std::tuple<std::string, std::string, bool, bool, std::string>>;

Terms ToTerms(const TermTuples& tuples);
Fields FieldsOf(Text schema_json);

// Transactions and maintenance.
void BindChanges(nb::module_& module);

}  // namespace calve::python
