#pragma once

#include "storage/source_files.h"

namespace calve::input {

// Returns the Parquet files in a folder at any depth, or those that a pattern or a file's name
// gives, sorted. Like Hive and Spark, it leaves out hidden names, which start with "." or "_". It
// refuses the folder of a table whose own log says which of its files count.
storage::SourceFiles FindParquetFiles(const std::string& location,
                                      const std::shared_ptr<Storage>& storage, Runtime& runtime);

}  // namespace calve::input
