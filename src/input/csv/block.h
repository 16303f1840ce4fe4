#pragma once

#include <arrow/csv/parser.h>

#include <functional>
#include <optional>

#include "columns/batch.h"
#include "input/csv/cells.h"
#include "input/csv/options.h"
#include "input/csv/split.h"
#include "storage/source_files.h"

// Reads CSV text. A *chunk* is a run of whole rows; a *block* is a chunk split into cells.
namespace calve::input {

// Where the rows of one file start, and how they are split.
struct CsvLayout {
  char delimiter = ',';
  int64_t lines_before_rows = 0;
  int width = 0;  // The number of fields in each row.
  bool has_header = false;
  // The header's names, which may be empty. Any fields past these must be empty in every row.
  Strings names;
  bool has_space_after_delimiter = false;
  // Whether the lines skipped above the header could be a table, as name-value pairs could.
  bool may_skip_a_table = false;
};

// Finds the delimiter and the header from the file's first lines. Lines above the header are passed
// over only if they plainly are a title or notes. An empty file has a width of 0.
CsvLayout FindLayout(const storage::SourceFile& file, const CsvOptions& options);

struct CsvChunk {
  std::string text;
  int64_t first_line = 1;
  int64_t lines = 0;
};

// Reads the file as UTF-8, without a byte order mark.
storage::ByteStream ReadCsvText(const storage::SourceFile& file, const CsvOptions& options);
// Fails, naming the line, unless the text is UTF-8. `line` is the number of the text's first line.
void CheckUtf8(std::string_view text, const std::string& file, int64_t line);
// Removes comments, and replaces a delimiter of several bytes by one byte, as Arrow's parser needs.
// Returns the delimiter that the text then has, or 0 if the options name none.
char NormalizeCsvText(std::string& text, const CsvOptions& options);
arrow::csv::ParseOptions ParseOptionsOf(char delimiter, const CsvOptions& options);
// Fails if Arrow's parser did. `line` is the number of the first line that it was given.
void CheckParsed(const arrow::Status& status, const std::string& file, int64_t line);
// LF, CR LF and CR each count as one line end.
int64_t CountLineEnds(std::string_view text);
// The position after the next line end, or the size of the text.
size_t NextLine(std::string_view text, size_t at);

// Returns a function that gives each chunk in turn, and fails at a quote that is out of place.
std::function<std::optional<CsvChunk>()> ChunksOf(const storage::SourceFile& file,
                                                  const CsvLayout& layout,
                                                  const CsvOptions& options);

// The cells of a chunk, without its empty rows. Fails if a row has the wrong number of fields.
class CsvBlock {
 public:
  // The arguments must outlive the block.
  CsvBlock(CsvChunk& chunk, const std::string& file, const CsvLayout& layout,
           const CsvOptions& options);

  int64_t rows() const { return rows_; }
  // Calls for rows in rising order take one pass over the text in all.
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
  // How much of the text LineOf has parsed, up to the end of a row's last field.
  mutable struct {
    int64_t rows = 0;
    size_t bytes = 0;
    int64_t line_ends = 0;
  } passed_;
};

}  // namespace calve::input
