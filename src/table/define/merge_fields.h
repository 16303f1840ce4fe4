#pragma once

#include "format/schema/schema.h"

namespace calve::table {

// Adds to `own` the fields of `given` that it lacks, at any depth. With `promotes`, a field also
// takes the given type wherever Iceberg can promote its own to that.
void MergeFields(Fields& own, const Fields& given, bool promotes);

// Fails if a field holds bytes in one and not in the other. JSON has bytes as hex, so between them
// and text a value would be misread without an error.
void RefuseBytesForText(const Fields& columns, const Fields& schema);

}  // namespace calve::table
