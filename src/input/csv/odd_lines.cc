#include <algorithm>
#include <cmath>
#include <set>

#include "input/csv/survey.h"

// Detects lines that a person would see are not data, such as totals, units or a repeated header.
// Any such line could still be a real row, so the file is refused and no line is silently dropped.
namespace calve::input {
namespace {

bool SaysTotal(std::string_view cell) {
  static const std::set<std::string> kWords = {
      "total",       "totals",        "subtotal", "sum",    "summe",  "gesamt",
      "gesamtsumme", "zwischensumme", "totale",   "totaal", "totalt", "somme",
      "suma",        "razem",         "итого",    "合計",   "合计"};
  const Strings words = Split(Lower(cell.substr(0, cell.find(':'))), ' ');
  return words.size() <= 3 &&
         std::ranges::any_of(words, [](auto& word) { return kWords.contains(word); });
}

// Whether the cell stands for a missing value: "x", a spreadsheet's #ERROR, or a word for null.
bool IsPlaceholder(const std::string& cell) {
  return cell.starts_with('#') || Lower(cell) == "x" || SaysMissing(cell);
}

// Whether this line has the only text in a column of numbers, times or booleans.
bool HasOnlyText(const CellSurvey& field, int64_t line) {
  return field.texts == 1 && field.non_texts > 0 && field.first_text->line == line;
}

bool HoldsUnits(const CsvFile& file) {
  const auto& [cells, line] = file.first_row;
  int units = 0;
  bool has_plain_text = false;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].empty()) continue;
    if (LooksLikeData(cells[i])) return false;
    if (!HasOnlyText(file.fields[i], line)) {
      has_plain_text = true;
    } else if (!IsPlaceholder(cells[i]) && std::ranges::count_if(cells[i], IsDigit) < 2) {
      const bool is_word = cells[i].size() > 4 && std::ranges::all_of(cells[i], IsLetter);
      units += is_word ? 1 : 2;
    }
  }
  return units > (has_plain_text || cells.size() == 1 ? 1 : 0);
}

// Whether a number of the last row is the sum of those above it.
bool HasSum(const CsvFile& file, const CsvOptions& options) {
  const Strings& last = file.last_row.cells;
  const auto number_in = [&](std::string_view cell, size_t field) {
    const CellStyle style{
        .decimal_mark = file.fields[field].marks.proofs[CellSurvey::kComma] ? ',' : '.',
        .is_declared = true};
    const Value value = ParseCell(cell, Primitive(TypeId::kDouble), style);
    return IsNull(value) ? 0 : std::get<double>(value);
  };
  std::vector<double> sums(last.size());
  for (const auto next = ChunksOf(file.file, file.layout, options); auto chunk = next();) {
    const CsvBlock block(*chunk, file.file.name, file.layout, options);
    for (size_t i = 0; i < last.size(); ++i) {
      if (number_in(last[i], i) == 0) continue;
      for (const std::string_view cell : block.CellsOf(static_cast<int>(i)))
        sums[i] += IsNullCell(cell) ? 0 : number_in(cell, i);
    }
  }
  for (size_t i = 0; i < last.size(); ++i) {
    const double total = number_in(last[i], i);
    if (total != 0 && std::abs(sums[i] - (2 * total)) <= std::abs(total) * 1e-9) return true;
  }
  return false;
}

bool HoldsTotals(const CsvFile& file, const CsvOptions& options) {
  const auto& [cells, line] = file.last_row;
  const auto is_text = [](const std::string& cell) {
    return !cell.empty() && !LooksLikeNumber(cell);
  };
  if (std::ranges::count_if(cells, is_text) > 1 || std::ranges::none_of(cells, LooksLikeNumber))
    return false;
  const auto label = std::ranges::find_if(cells, is_text);
  const bool has_gaps =
      std::count(cells.begin(), cells.begin() + std::ssize(file.layout.names), "") > 0;
  if (label == cells.end()) return cells[0].empty() && file.rows > 3 && HasSum(file, options);
  if (SaysTotal(*label)) return has_gaps || HasSum(file, options);
  return HasOnlyText(file.fields[label - cells.begin()], line) && !IsPlaceholder(*label) &&
         file.rows > 3 && HasSum(file, options);
}

// Whether the last row is a footnote: one cell of text, padded with delimiters.
bool HoldsNote(const CsvFile& file) {
  const auto& [cells, line] = file.last_row;
  return cells.size() > 1 && std::ranges::count(cells, "") + 1 == std::ssize(cells) &&
         HasOnlyText(file.fields[0], line) && !IsPlaceholder(cells[0]);
}

// Returns the first line below the header that repeats all its names, or 0.
int64_t FindHeaderAgain(const CsvFile& file, const CsvOptions& options) {
  const Strings& names = file.layout.names;
  for (const auto next = ChunksOf(file.file, file.layout, options); auto chunk = next();) {
    const CsvBlock block(*chunk, file.file.name, file.layout, options);
    Mask matches(block.rows(), 1);
    for (int i = 0; i < std::ssize(names); ++i) {
      for (size_t row = 0; const std::string_view cell : block.CellsOf(i))
        matches[row++] &= uint8_t{Trim(cell) == names[i]};
    }
    if (const auto match = std::ranges::find(matches, 1); match != matches.end())
      return block.LineOf(match - matches.begin());
  }
  return 0;
}

[[noreturn]] void RefuseLine(const CsvFile& file, const CsvOptions& options, int64_t line,
                             const char* what) {
  Fail(kInvalid,
       "{}: this looks like {}, not a row; give read_csv skip_lines = [{}] to leave it out, or "
       "skip_lines = [] if it is a row{}{}",
       file.FileAndLine(line), what, line == file.last_row.line ? -1 : line,
       line == file.first_row.line ? Format(", or skip = {} if it is the header", line - 1) : "",
       options.SkipCaveat());
}

}  // namespace

void CheckOddLines(const CsvFile& file, const CsvOptions& options) {
  if (options.skip_lines || file.rows < 2) return;
  for (size_t i = 0; i < file.layout.names.size(); ++i) {
    const CellSurvey& field = file.fields[i];
    if (!field.first_text || field.non_texts < field.texts) continue;
    if (field.first_text->text == file.layout.names[i])
      RefuseLine(file, options, field.first_text->line, "the header again");
    if (SaysTotal(field.first_text->text))
      RefuseLine(file, options, field.first_text->line, "a line of totals");
  }
  if (const int64_t line = file.has_first_name_again ? FindHeaderAgain(file, options) : 0)
    RefuseLine(file, options, line, "the header again");
  if (file.layout.has_header && HoldsUnits(file))
    RefuseLine(file, options, file.first_row.line, "a line of units");
  if (HoldsTotals(file, options)) RefuseLine(file, options, file.last_row.line, "a line of totals");
  if (HoldsNote(file)) RefuseLine(file, options, file.last_row.line, "a note");
}

}  // namespace calve::input
