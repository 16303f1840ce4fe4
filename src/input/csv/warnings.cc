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
bool WarnOfMix(const std::vector<CsvFile>& files, const std::vector<int>& fields,
               const std::string& name, Runtime& runtime) {
  std::vector<std::tuple<size_t, int64_t, std::string>> firsts;
  for (size_t family = 0; family < kFamilies.size(); ++family) {
    for (size_t f = 0; f < files.size(); ++f) {
      if (fields[f] == kAbsent) continue;
      if (const auto& cell = files[f].fields[fields[f]].first_of_family[family]) {
        firsts.emplace_back(f, cell->line, cell->text);
        break;
      }
    }
  }
  if (firsts.size() < 2) return false;
  std::ranges::sort(firsts);
  if (IsNotFinite(std::get<2>(firsts[0]))) std::swap(firsts[0], firsts[1]);
  const auto& [file, line, stray] = firsts[1];
  runtime.Warn(Format("{}: column '{}' stays text because it has '{}' beside '{}'{}",
                      files[file].FileAndLine(line), name, stray, std::get<2>(firsts[0]),
                      IsNotFinite(stray) ? NullRemedy(stray) : ""));
  return true;
}

}  // namespace

std::string NullRemedy(std::string_view text) {
  return Format("; give read_csv nullstr = {} if that means null", Quote(text, '\''));
}

void WarnOfText(const std::vector<CsvFile>& files, const std::vector<int>& fields,
                const std::string& name, Runtime& runtime) {
  CellSurvey all;
  const CsvFile* first = nullptr;
  for (size_t f = 0; f < files.size(); ++f) {
    if (fields[f] == kAbsent) continue;
    all.Merge(files[f].fields[fields[f]]);
    if (first == nullptr && (all.first_text || all.possible_code)) first = &files[f];
  }
  const std::optional<Example>& cause = all.first_text ? all.first_text : all.possible_code;
  if (all.has_codes || (!all.first_text && WarnOfMix(files, fields, name, runtime))) return;
  if (first == nullptr || !cause) return;
  const bool is_rare = !all.IsText() &&
                       all.non_texts > (SaysMissing(cause->text) ? 0 : all.texts) &&
                       (all.first_text || all.values.kinds != 0);
  if (!is_rare && !HasSymbol(cause->text)) return;
  runtime.Warn(Format("{}: column '{}' stays text because of '{}'{}",
                      first->FileAndLine(cause->line), name, cause->text,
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
