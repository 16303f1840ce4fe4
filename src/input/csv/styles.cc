#include <algorithm>

#include "input/csv/survey.h"

namespace calve::input {
namespace {

using enum CellSurvey::Way;

// Returns the way that some of the surveys prove and none contradicts, if there is one.
std::optional<int> Proven(const std::vector<const CellSurvey*>& surveys,
                          StyleExamples CellSurvey::* examples) {
  const auto proves = [&](int way) {
    return std::ranges::any_of(surveys, [&](const CellSurvey* survey) {
      return survey->texts == 0 && !survey->has_codes && (survey->*examples).proofs[way];
    });
  };
  return proves(0) != proves(1) ? std::optional(int{proves(1)}) : std::nullopt;
}

// Chooses a way by the field's own cells, or else the file's other fields, or else the other files.
std::optional<int> Resolve(const CsvFile& file, int field,
                           const std::vector<const CellSurvey*>& peers,
                           StyleExamples CellSurvey::* examples) {
  const StyleExamples& own = file.fields[field].*examples;
  if (own.proofs[0] || own.proofs[1]) return Proven({&file.fields[field]}, examples);
  if (!own.ambiguous) return 0;
  std::vector<const CellSurvey*> neighbours;
  for (const CellSurvey& survey : file.fields) neighbours.push_back(&survey);
  const std::optional<int> way = Proven(neighbours, examples);
  return way ? way : Proven(peers, examples);
}

[[noreturn]] void Refuse(const CsvFile& file, const Example& example, const std::string& column,
                         const std::string& finding, const std::string& remedy) {
  Fail(kInvalid,
       "{}: '{}' in column '{}' {}; give read_csv {}types = {{{}: 'VARCHAR'}} to keep it as text",
       file.FileAndLine(example.line), example.text, column, finding,
       remedy.empty() ? "" : remedy + ", or ", Quote(column, '\''));
}

[[noreturn]] void RefuseMix(const CsvFile& file, const StyleExamples& examples,
                            const std::string& column) {
  const auto [first, later] = std::minmax(*examples.proofs[0], *examples.proofs[1],
                                          [](auto& a, auto& b) { return a.line < b.line; });
  Refuse(file, later, column,
         Format("is spelled another way than '{}' in line {}", first.text, first.line), "");
}

// Returns the read_csv option that reads a date like `text`, with its parts in the given order.
std::string FormatLike(const std::string& text, const char* first, const char* second,
                       const char* year) {
  const size_t gap = text.find_first_not_of("0123456789");
  const bool has_time = text.find(':') != std::string::npos;
  if (IsLetter(text[gap + 1])) second = "%b";
  std::string format = Format("{1}{0}{2}{0}{3}", text[gap], first, second, year);
  const bool has_half = Lower(text).ends_with('m');
  if (has_time) format += has_half ? " %I:%M" : " %H:%M";
  if (std::ranges::count(text, ':') > 1) format += ":%S";
  if (has_time && has_half) format += " %p";
  return Format("{} = '{}'", has_time ? "timestampformat" : "dateformat", format);
}

char DecimalMarkOf(const CsvFile& file, int field, const std::string& name,
                   const std::vector<const CellSurvey*>& peers) {
  const CellSurvey& survey = file.fields[field];
  const StyleExamples& marks = survey.marks;
  const char delimiter = file.layout.delimiter;
  if (marks.proofs[kPoint] && marks.proofs[kComma]) RefuseMix(file, marks, name);
  // Between commas, "1,5" is as likely a list.
  if (delimiter == ',' && marks.proofs[kComma])
    Refuse(file, *marks.proofs[kComma], name, "could be a number with a decimal comma, or text",
           "decimal_separator = ','");
  if (delimiter == ',' && !survey.has_ambiguous_comma) return '.';
  const std::optional<int> way = Resolve(file, field, peers, &CellSurvey::marks);
  // A program's 48.137 may stand beside a person's 3,20. So a decimal comma in another column is
  // not enough to read the point as a thousands mark.
  const bool is_backed = (survey.values.kinds & columns::kLongs) != 0 ||
                         survey.has_ambiguous_comma || marks.proofs[kComma] ||
                         Proven(peers, &CellSurvey::marks) == kComma;
  if (way == kPoint || (way && is_backed)) return *way == kPoint ? '.' : ',';
  if (!way && delimiter != ';' && !survey.has_ambiguous_comma) return '.';
  Refuse(file, marks.ambiguous.value(), name, "could have a decimal mark or a thousands mark",
         "decimal_separator = ',' or decimal_separator = '.'");
}

DayOrder DayOrderOf(const CsvFile& file, int field, const std::string& name,
                    const std::vector<const CellSurvey*>& peers) {
  const CellSurvey& survey = file.fields[field];
  for (const auto& other : {survey.days.proofs[0], survey.days.proofs[1], survey.days.ambiguous}) {
    if (other && survey.has_given_format)
      Refuse(file, *other, name, "is not in the given format", "another format");
  }
  if (survey.short_year) {
    Refuse(file, *survey.short_year, name, "could have its year at either end",
           "the format, such as " + FormatLike(survey.short_year->text, "%d", "%m", "%y"));
  }
  if (survey.days.proofs[kDayFirst] && survey.days.proofs[kMonthFirst])
    RefuseMix(file, survey.days, name);
  if (const std::optional<int> way = Resolve(file, field, peers, &CellSurvey::days))
    return *way == kDayFirst ? DayOrder::kDayFirst : DayOrder::kMonthFirst;
  const Example& ambiguous = survey.days.ambiguous.value();
  Refuse(file, ambiguous, name, "could have the day or the month first",
         Format("{} or {}", FormatLike(ambiguous.text, "%d", "%m", "%Y"),
                FormatLike(ambiguous.text, "%m", "%d", "%Y")));
}

}  // namespace

bool MayBeTyped(const std::vector<const CellSurvey*>& peers) {
  columns::Kinds kinds = 0;
  bool has_possible_codes = false;
  bool has_family = false;
  for (const CellSurvey* survey : peers) {
    if (survey->texts > 0 || survey->has_codes) return false;
    kinds |= survey->Kinds();
    has_possible_codes = has_possible_codes || survey->possible_code;
    for (const auto& first : survey->first_of_family) has_family = has_family || first;
  }
  if (has_possible_codes && (kinds & (columns::kFractions | columns::kLongFractions)) == 0)
    return false;
  // "nan" and "inf" alone are words.
  if (kinds != 0 && !has_family) return false;
  return std::ranges::count_if(kFamilies, [&](columns::Kinds of) { return (kinds & of) != 0; }) <=
         1;
}

CellStyle ResolveStyle(const CsvFile& file, int field, const std::string& name,
                       const std::vector<const CellSurvey*>& peers, CellStyle style,
                       columns::Shape& values) {
  const CellSurvey& survey = file.fields[field];
  if (style.decimal_mark == 0) style.decimal_mark = DecimalMarkOf(file, field, name, peers);
  style.day_order = DayOrderOf(file, field, name, peers);
  values.MergeValues(survey.values);
  values.MergeValues(survey.possible_code_values);
  values.MergeValues(survey.numbers[style.decimal_mark == '.' ? kPoint : kComma]);
  return style;
}

}  // namespace calve::input
