#pragma once

#include "base/runtime.h"
#include "input/csv/block.h"
#include "input/csv/cells.h"

namespace calve::input {

// What the survey has found in the rows of a block, or of a whole file.
struct RowsSurvey {
  std::vector<CellSurvey> fields;
  int64_t rows = 0;
  // Whether a row starts with the header's first name. Only set for a file of several columns.
  bool has_first_name_again = false;

  struct Row {
    Strings cells;
    int64_t line = 0;
  };
  Row first_row;
  Row last_row;
};

struct CsvFile : RowsSurvey {
  storage::SourceFile file;
  CsvLayout layout;
  std::vector<CellStyle> styles;  // Of each field.

  std::string FileAndLine(int64_t line) const { return Format("{}, line {}", file.name, line); }
};

// Fails if a line seems to hold totals, units or the header again.
void CheckOddLines(const CsvFile& file, const CsvOptions& options);

// Decides how a field of a file spells numbers and dates, and adds its values to `values`. `peers`
// survey the same column in all files with this delimiter. Fails if a value could mean two things.
CellStyle ResolveStyle(const CsvFile& file, int field, const std::string& name,
                       const std::vector<const CellSurvey*>& peers, CellStyle given,
                       columns::Shape& values);

// Whether a column's cells, in all files, are all numbers, all times or all booleans.
bool MayBeTyped(const std::vector<const CellSurvey*>& peers);

constexpr int kAbsent = -1;
// Warns of a column that would be numbers or times but for a few cells. `fields` has its position
// in each file, or kAbsent.
void WarnOfText(const std::vector<CsvFile>& files, const std::vector<int>& fields,
                const std::string& name, Runtime& runtime);
void WarnOfDayCounts(const CsvFile& file, int field, const std::string& name, Runtime& runtime);
// Returns the advice that ends a message about a cell that may mean null.
std::string NullRemedy(std::string_view text);

}  // namespace calve::input
