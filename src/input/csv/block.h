#pragma once

#include <arrow/csv/parser.h>

#include <optional>

#include "columns/batch.h"
#include "input/csv/cells.h"
#include "input/csv/chunks.h"
#include "input/csv/split.h"

// A *block* is a chunk of CSV text, split into cells.
namespace calve::input {

arrow::csv::ParseOptions ParseOptionsOf(char delimiter, const CsvOptions& options);
// Fails if Arrow's parser did. `line` is the number of the first line that it was given.
void CheckParsed(const arrow::Status& status, const std::string& file, int64_t line);

// The cells of a chunk, without its empty rows. Fails if a row has the wrong number of fields.
class CsvBlock {
 public:
  // The arguments must outlive the block.
  CsvBlock(CsvChunk& chunk, const std::string& file, const CsvLayout& layout,
           const CsvOptions& options);

  int64_t rows() const { return rows_; }
  // The line that the row starts on. Calls for rows in rising order take one pass in all.
  int64_t LineOf(int64_t row) const;

  // Returns a column's cells, which are valid until the next call.
  Cells CellsOf(int column) const;

 private:
  // Returns a column's field in each parsed row. An empty one without quotes is null.
  std::span<std::string_view> FieldsOf(int column) const;
  bool IsQuoted(std::string_view field) const;
  void Parse();
  // Removes the space after the delimiter, and any quotes.
  void Unpad(std::string_view& text) const;

  CsvChunk& chunk_;
  const std::string& file_;
  const CsvLayout& layout_;
  const CsvOptions& options_;
  std::optional<RegularFields> regular_;
  std::unique_ptr<arrow::csv::BlockParser> parser_;  // Only for text that is not regular.
  mutable std::vector<std::string_view> fields_;
  mutable std::string parsed_;  // The text of `fields_`, if they are from `parser_`.
  Mask is_empty_;               // A flag for each parsed row, or no flags if no row is empty.
  int64_t rows_ = 0;
  // The parsed row that LineOf found last, and what comes before it in the text.
  mutable struct {
    int64_t row = -1;
    size_t begin = 0;
    int64_t line_ends = 0;
  } found_;
};

}  // namespace calve::input
