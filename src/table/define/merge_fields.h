#pragma once

#include "format/schema/schema.h"

namespace calve::table {

// Adds to `own` the fields of `given` that it lacks, at any depth. With `promotes`, a field also
// takes the given type wherever Iceberg can promote its own to that.
void MergeFields(Fields& own, const Fields& given, bool promotes);

}  // namespace calve::table
