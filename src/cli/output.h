#pragma once

#include <string>

#include "columns/typed_rows.h"

namespace calve::cli {

struct OutputOptions {
  // table, csv, jsonl, parquet or arrow. If empty, the file's ending decides, else it is table.
  std::string format;
  // If empty, standard output. A file appears only once it is whole.
  std::string file;
  // Whether the rows are those of inspect::DescribeTable, which people read under headings.
  bool has_sections = false;
};

void Print(const columns::TypedRows& rows, const OutputOptions& options);

}  // namespace calve::cli
