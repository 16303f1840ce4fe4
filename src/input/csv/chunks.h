#pragma once

#include <functional>
#include <optional>

#include "input/csv/options.h"
#include "storage/source_files.h"

// Reads CSV text in *chunks*, which are runs of whole rows.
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
char NormalizeCsvText(std::string& text, const CsvOptions& options, bool has_more);
inline bool IsLineEnd(char c) { return c == '\n' || c == '\r'; }
// LF, CR LF and CR each count as one line end.
int64_t CountLineEnds(std::string_view text);
// The position after the next line end, or the size of the text.
size_t NextLine(std::string_view text, size_t at);
// The size of the text's first row without its line end, or npos if `has_more` and a quote is open.
// A quote that does not close at a field's end is plain text, so that its line can be skipped.
size_t RowSize(std::string_view text, char delimiter, const CsvOptions& options, bool has_more);
// Whether skip_lines has any line of a row that starts on `line`.
bool SkipsRow(std::string_view row, int64_t line, const CsvOptions& options);

// Returns a function that gives each chunk in turn, and fails at a quote that is out of place.
std::function<std::optional<CsvChunk>()> ChunksOf(const storage::SourceFile& file,
                                                  const CsvLayout& layout,
                                                  const CsvOptions& options);

}  // namespace calve::input
