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
  // Whether the table format shows only as much as one screen holds, if stdout is a terminal.
  bool fits_screen = false;
};

void Print(const TypedRows& rows, const OutputOptions& options);

}  // namespace calve::cli
