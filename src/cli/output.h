#pragma once

#include <string>

#include "columns/typed_rows.h"

namespace calve::cli {

struct OutputOptions {
  // table, csv, jsonl, parquet or arrow. If empty, the file's extension decides; stdout gets table.
  std::string format;
  // The file to write, which appears only once it is complete. If empty, rows go to stdout.
  std::string file;
  // Whether the rows come from inspect::DescribeTable, which the table format shows in sections.
  bool has_sections = false;
};

void Print(const TypedRows& rows, const OutputOptions& options);

}  // namespace calve::cli
