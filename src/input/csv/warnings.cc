#include <algorithm>

#include "input/csv/survey.h"

// Warnings about columns that keep all their values, but not in the type that the user may expect.
namespace calve::input {
namespace {

// Whether the text is a number with a unit that a conversion would lose, such as $12.50 or 4%.
bool HasSymbol(std::string_view text) {
  return std::ranges::any_of(Strings{"$", "€", "£", "¥", "%"}, [&](const std::string& symbol) {
    const size_t at = text.find(symbol);
    return at != std::string_view::npos &&
           LooksLikeNumber(Trim(std::string(text).erase(at, symbol.size())));
  });
}

bool NamesADate(const std::string& name) {
  const std::string last_word = Lower(name.substr(name.find_last_of(" _-") + 1));
  return std::ranges::count(Strings{"date", "day", "at", "datum", "timestamp"}, last_word) > 0;
}

// Names the first two cells of different families. Returns false if there are none.
bool WarnOfMix(const std::vector<CsvFile>& files, const CellSurvey& all, const std::string& name,
               Runtime& runtime) {
  std::vector<Example> firsts;
  for (const std::optional<Example>& first : all.first_of_family) {
    if (first) firsts.push_back(*first);
  }
  std::ranges::sort(firsts, {}, [](const Example& at) { return std::pair(at.file, at.line); });
  if (all.first_not_finite && !all.first_of_family[kNumberFamily])
    firsts.push_back(*all.first_not_finite);
  if (firsts.size() < 2) return false;
  const Example& stray = firsts[1];
  runtime.Warn(Format("{}: column '{}' stays text because it has '{}' beside '{}'{}",
                      files[stray.file].FileAndLine(stray.line), name, stray.text, firsts[0].text,
                      IsNotFinite(stray.text) ? NullRemedy(stray.text) : ""));
  return true;
}

}  // namespace

std::string NullRemedy(std::string_view text) {
  return Format("; give read_csv nullstr = {} if that means null", Quote(text, '\''));
}

void WarnOfText(const std::vector<CsvFile>& files, const std::vector<int>& fields,
                const std::string& name, Runtime& runtime) {
  CellSurvey all;
  for (size_t f = 0; f < files.size(); ++f) {
    if (fields[f] != kAbsent) all.Merge(files[f].fields[fields[f]]);
  }
  const std::optional<Example>& cause = all.first_text ? all.first_text : all.possible_code;
  if (all.has_codes || (!all.first_text && WarnOfMix(files, all, name, runtime)) || !cause) return;
  const bool is_rare = !all.IsText() &&
                       all.non_texts > (SaysMissing(cause->text) ? 0 : all.texts) &&
                       (all.first_text || all.values.kinds != 0);
  if (!is_rare && !HasSymbol(cause->text)) return;
  runtime.Warn(Format("{}: column '{}' stays text because of '{}'{}",
                      files[cause->file].FileAndLine(cause->line), name, cause->text,
                      is_rare && all.first_text ? NullRemedy(cause->text) : ""));
}

// A spreadsheet saves an unformatted date as its days since 1899. Only the name can hint at that.
void WarnOfDayCounts(const CsvFile& file, int field, const std::string& name, Runtime& runtime) {
  if (file.rows == 0 || !NamesADate(name)) return;
  const std::string& cell = file.first_row.cells[field];
  const double days = ParseNumber<double>(cell).value_or(0);
  if (days < 25'569 || days > 60'000) return;
  runtime.Warn(
      Format("{}: column '{}' stays a number, but {} may be a spreadsheet's date; if so, select "
             "TIMESTAMP '1899-12-30' + to_seconds(round({} * 86400))",
             file.FileAndLine(file.first_row.line), name, cell, Quote(name, '"')));
}

}  // namespace calve::input
