#pragma once

#include "input/csv/block.h"

namespace calve::input {

// Finds the delimiter and the header from the file's first lines. Lines above the header are passed
// over only if they plainly are a title or notes. An empty file has a width of 0.
CsvLayout FindLayout(const storage::SourceFile& file, const CsvOptions& options);

}  // namespace calve::input
