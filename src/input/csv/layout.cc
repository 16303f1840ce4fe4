#include <algorithm>
#include <map>

#include "base/fail.h"
#include "input/csv/block.h"
#include "input/csv/cells.h"
#include "input/json/json_input.h"

namespace calve::input {
namespace {

constexpr size_t kMostNotes = 50;
constexpr size_t kMostRecords = (2 * kMostNotes) + 10;

// A row near the start of the file. It may be a title or a note, so it can have any width.
struct Record {
  Strings cells;               // Trimmed.
  std::vector<bool> are_data;  // Whether each is a number, a time or a boolean.
  int64_t lines_before = 0;
  int64_t lines_through = 0;
  bool follows_gap = false;
  size_t spaced = 0;  // The cells after the first that start with a space.

  size_t size() const { return cells.size(); }
  size_t Filled() const { return size() - std::ranges::count(cells, ""); }
  // The number of cells, not counting empty ones at the end.
  size_t Used() const {
    return cells.rend() -
           std::find_if(cells.rbegin(), cells.rend(), [](auto& c) { return !c.empty(); });
  }
  bool HasData() const { return std::ranges::count(are_data, true) > 0; }
  bool IsComment() const { return cells[0].starts_with('#'); }
  bool IsProse() const { return cells[0].find_first_of(" :") != std::string::npos; }
  // Whether the record is mostly empty cells, as when a spreadsheet saves a title.
  bool IsPadded() const { return cells.back().empty() && 2 * Filled() <= size(); }
};
using Records = std::span<const Record>;

std::vector<Record> ReadRecords(std::string_view text, int64_t line, char delimiter,
                                const std::string& file, const CsvOptions& options) {
  std::vector<Record> records;
  bool follows_gap = false;
  while (!text.empty() && records.size() < kMostRecords) {
    Record record{.lines_before = line};
    size_t end = NextLine(text, 0);
    const std::string_view first_line = text.substr(0, end);
    if (const size_t size = options.skip_lines ? RowSize(text, delimiter, options, false) : 0;
        SkipsRow(text.substr(0, size), line + 1, options)) {
      end = NextLine(text, size);
    } else if (!Trim(first_line).empty()) {
      const bool may_go_on = Contains(first_line, options.quote);
      arrow::csv::BlockParser parser(ParseOptionsOf(delimiter, options), -1, -1, 1);
      uint32_t parsed = 0;
      CheckParsed(parser.ParseFinal(may_go_on ? text : first_line, &parsed), file, line + 1);
      end = std::max<size_t>(parsed, end);
      std::ignore = parser.VisitLastRow([&](const uint8_t* data, uint32_t size, bool is_quoted) {
        std::string_view cell(reinterpret_cast<const char*>(data), size);
        const bool is_spaced = !is_quoted && !record.cells.empty() && cell.starts_with(' ');
        cell = Trim(cell);
        if (is_spaced && cell.size() > 1 && cell[0] == options.quote &&
            cell.back() == options.quote)
          cell = cell.substr(1, cell.size() - 2);
        record.spaced += size_t{is_spaced};
        record.cells.emplace_back(cell);
        record.are_data.push_back(LooksLikeData(cell));
        return arrow::Status::OK();
      });
    }
    line +=
        CountLineEnds(text.substr(0, end - 1)) + int{text.substr(0, end).ends_with("\r\n") ? 0 : 1};
    text.remove_prefix(end);
    record.lines_through = line;
    const bool is_empty = record.Filled() == 0;
    record.follows_gap = std::exchange(follows_gap, is_empty);
    if (!is_empty) records.push_back(std::move(record));
  }
  return records;
}

// A single character such as "-" does not count, as it may well be a column's name.
bool IsNullWord(const std::string& cell) { return cell.size() > 1 && SaysMissing(cell); }

// Whether the row has the header's width. Either may have a final delimiter that the other lacks.
bool Matches(const Record& header, const Record& row) {
  if (row.size() <= header.size()) return row.size() >= header.Used();
  return row.size() == header.size() + 1 && row.Used() <= header.Used();
}

// Whether the first record has text above a column of data.
bool StartsWithNames(Records records) {
  const Record& first = records[0];
  for (size_t column = 0; column < first.size(); ++column) {
    if (first.are_data[column]) continue;
    int64_t balance = 0;
    for (const Record& row : records.subspan(1)) {
      if (column < row.size() && !row.cells[column].empty())
        balance += row.are_data[column] ? 1 : -1;
    }
    if (balance > 0 && (!first.cells[column].empty() || (column == 0 && !first.HasData())))
      return true;
  }
  return false;
}

// Whether a cell of the first record comes again in its column, as values do and names do not.
bool RecursBelow(Records records) {
  const Strings& first = records[0].cells;
  for (const Record& row : records.subspan(1)) {
    for (size_t i = 0; row.cells != first && i < std::min(first.size(), row.size()); ++i) {
      if (!first[i].empty() && row.cells[i] == first[i]) return true;
    }
  }
  return false;
}

// Whether a record that is above the table could as well be its header, or one of its rows.
bool BelongsToTable(const Record& note, Records table) {
  const Record& header = table[0];
  if (note.IsComment()) return false;
  const auto is_name = [&](const std::string& cell) {
    return std::ranges::count(header.cells, cell) > 0;
  };
  if (note.Filled() > 1 && std::ranges::all_of(note.cells, is_name)) return true;
  if (header.follows_gap || note.IsProse()) return false;
  if (header.HasData() && !StartsWithNames(table)) return note.size() > 1;
  // R gives no name to the column of row names.
  if (note.size() > 1 && note.Filled() + 1 == header.size() && note.Filled() == note.size() &&
      !note.HasData() && table.size() > 1 && std::ranges::count(table[1].are_data, true) < 2)
    return true;
  return std::ranges::any_of(table.subspan(1), [&](const Record& row) {
    return note.size() > 1 && row.Used() == note.Used() && row.are_data == note.are_data;
  });
}

// Whether nothing would be lost by passing over the records before the table.
bool AreNotes(Records notes, Records table) {
  const Record& header = table[0];
  if (std::ranges::any_of(notes, [&](const Record& note) { return BelongsToTable(note, table); }) ||
      std::ranges::any_of(header.cells, IsNullWord))
    return false;
  if (!header.HasData() && StartsWithNames(table)) {
    // Two lines of one width are a table of their own, unless they are names with their values.
    const auto are_rows = [](const Record& a, const Record& b) {
      return a.size() == b.size() && b.Used() > 1 && !a.IsComment() &&
             (b.are_data[0] || (b.Used() > 2 && !b.IsPadded()));
    };
    return std::ranges::adjacent_find(notes, are_rows) == notes.end();
  }
  const auto is_note = [&](const Record& note) {
    const std::string& text = note.cells[0];
    if (note.IsComment() || text.ends_with(':')) return true;
    // Anything but prose could be the header of a single column whose values hold the delimiter.
    const bool is_prose = note.IsProse() && header.spaced == 0;
    return note.Filled() == 1 && !text.empty() && !note.are_data[0] &&
           ((note.size() > 1 && notes.size() == 1) || header.follows_gap || is_prose);
  };
  const auto matches = [&](const Record& row) { return Matches(header, row); };
  return std::ranges::all_of(notes, is_note) &&
         (std::ranges::all_of(notes, &Record::IsComment) ||
          (table.size() > 1 && std::ranges::all_of(table, matches)));
}

// The position of the table's first record, or 0 if in doubt, so that an odd line is refused.
size_t FindTable(Records records) {
  std::map<size_t, size_t> counts;
  size_t width = 0;
  for (const Record& record : records) {
    if (++counts[record.size()] >= counts[width]) width = record.size();
  }
  // A header after an empty line, with more fields in use than any line above.
  for (size_t i = 1, used = 0; i < std::min(records.size(), kMostNotes + 1); ++i) {
    const Record& record = records[i];
    used = std::max(used, records[i - 1].Used());
    if (record.follows_gap && record.size() == width && record.Filled() == record.Used() &&
        record.Used() > used && !record.HasData() && StartsWithNames(records.subspan(i)) &&
        AreNotes(records.first(i), records.subspan(i)))
      return i;
  }
  for (size_t i = 0; i < std::min(records.size(), kMostNotes + 1); ++i) {
    const Record& record = records[i];
    const Records rest = records.subspan(i + 1);
    const bool spans = rest.empty() ? record.size() == width
                                    : (record.size() == width && !rest[0].follows_gap) ||
                                          (rest[0].size() == width && Matches(record, rest[0]));
    // A header may start with # too, but then data follows it.
    const bool is_prose = record.cells[0].starts_with("# ") && record.spaced + 1 == record.size();
    const bool is_comment = record.IsComment() && !rest.empty() && !rest[0].HasData() &&
                            (is_prose || rest[0].IsComment() || StartsWithNames(rest));
    if (spans && !is_comment && !record.IsPadded())
      return AreNotes(records.first(i), records.subspan(i)) ? i : 0;
  }
  return 0;
}

// One way to read the file's start.
struct Candidate {
  char delimiter;
  std::vector<Record> records;
  size_t first = 0;

  Records table() const { return Records(records).subspan(first); }

  // Greater is more likely.
  std::tuple<bool, double, int64_t> Score() const {
    const Records rows = table();
    const auto matching =
        std::ranges::count_if(rows, [&](const Record& row) { return Matches(rows[0], row); });
    return {rows[0].size() > 1, static_cast<double>(matching) / static_cast<double>(rows.size()),
            -static_cast<int64_t>(first)};
  }

  // Whether all lines but the first few have the same number of fields, and more than one.
  bool EndsInATable() const {
    const auto is_like_last = [&](const Record& row) {
      return row.size() == records.back().size();
    };
    const auto rest = Records(records).subspan(std::min<size_t>(records.size() / 2, 3));
    return records.size() > 2 && records.back().size() > 1 &&
           std::ranges::all_of(rest, is_like_last);
  }
};

Candidate ChooseCandidate(std::string_view head, int64_t line, std::string delimiters,
                          const std::string& file, const CsvOptions& options) {
  // The last serves for a file of one column. The first wins a tie, as text often has commas.
  if (delimiters.empty()) delimiters = Contains(Lower(file), ".tsv") ? "|;,\t" : "\t;|,";
  std::vector<Candidate> candidates;
  for (const char delimiter : delimiters) {
    if (delimiter != delimiters.back() && !Contains(head, delimiter)) continue;
    Candidate candidate{delimiter, ReadRecords(head, line, delimiter, file, options)};
    if (candidate.records.empty()) return candidate;
    if (!options.skip && options.header != false) candidate.first = FindTable(candidate.records);
    candidates.push_back(std::move(candidate));
  }
  const Candidate& best = *std::ranges::max_element(candidates, {}, &Candidate::Score);
  if (best.table()[0].size() > 1) return best;
  const auto other = std::ranges::find_if(candidates, &Candidate::EndsInATable);
  if (other == candidates.end() || other->delimiter == delimiters.back()) return candidates.back();
  const Record& first = other->records[0];
  Fail(kInvalid,
       "{}, line {}: '{}' could be a title, or the header of the only column; give read_csv skip = "
       "{} for the first, or delim = ',' for the second{}",
       file, first.lines_before + 1, columns::Excerpt(first.cells[0]), first.lines_through,
       options.SkipCaveat());
}

// Whether any cell of the first record contradicts the guess `seems_header`.
bool IsDoubtful(Records table, bool seems_header) {
  const Record& first = table[0];
  const auto is_year = [](const std::string& cell) {
    return cell.size() == 4 && cell >= "19" && cell < "21";
  };
  const size_t zero = first.cells[0].empty() ? 1 : 0;  // Skips a dataframe's index column.
  if (!seems_header && first.size() > zero + 1 && first.cells[zero] == "0" &&
      first.cells[zero + 1] == "1")
    return true;
  const bool has_names = StartsWithNames(table);
  for (size_t i = 0; table.size() > 1 && i < std::min(first.size(), table[1].size()); ++i) {
    const std::string& cell = first.cells[i];
    const std::string& below = table[1].cells[i];
    // Years, dates above numbers and 0, 1, 2 are all names of columns in somebody's file.
    const bool may_be_name =
        first.are_data[i] && !below.empty() &&
        ((is_year(cell) && !is_year(below)) || LooksLikeNumber(cell) != LooksLikeNumber(below));
    const bool may_be_value =
        table[1].are_data[i] &&
        ((first.are_data[i] && !may_be_name) || IsNullWord(cell) || (cell.empty() && !has_names));
    if (seems_header ? may_be_value : may_be_name) return true;
  }
  return false;
}

// Among text, a padded word above the table may be a title or a header that names one column.
void CheckTitle(const Record& note, Records table, const std::string& file,
                const CsvOptions& options) {
  if (note.size() == 1 || note.Used() > 1 || note.IsComment() || table[0].follows_gap ||
      note.IsProse() || StartsWithNames(table) || !RecursBelow(table))
    return;
  Fail(kInvalid,
       "{}, line {}: '{}' could be a title, or the only name in the header; give read_csv skip = "
       "{} for the first, or skip = {} for the second{}",
       file, note.lines_before + 1, columns::Excerpt(note.cells[0]), note.lines_through,
       note.lines_before, options.SkipCaveat());
}

bool HasHeader(Records table, const std::string& file, const CsvOptions& options) {
  const Record& first = table[0];
  if (options.header) return *options.header;
  const auto is_in_first = [&](const std::string& name) {
    return std::ranges::any_of(first.cells,
                               [&](auto& cell) { return EqualsIgnoringCase(cell, name); });
  };
  const bool seems_header = StartsWithNames(table) ||
                            (!first.HasData() && (options.names.empty() ||
                                                  std::ranges::any_of(options.names, is_in_first)));
  if (!IsDoubtful(table, seems_header)) return seems_header;
  Fail(kInvalid,
       "{}, line {}: this could be the header or a row; give read_csv header = true or header = "
       "false",
       file, first.lines_before + 1);
}

// Reads the file's first lines, enough for any notes and a few rows.
std::string ReadHead(const storage::SourceFile& file, const CsvOptions& options) {
  const storage::ByteStream read = ReadCsvText(file, options);
  const int64_t lines = options.skip.value_or(0) + int64_t{kMostRecords};
  std::string head;
  bool has_more = true;
  while (has_more && CountLineEnds(head) < lines && std::ssize(head) < kMostRowBytes)
    has_more = read(head, std::max<size_t>(head.size(), 16 * kKiB));
  if (const size_t end = head.find_last_of("\r\n"); has_more && end != std::string::npos)
    head.resize(end + 1);
  return head;
}

}  // namespace

CsvLayout FindLayout(const storage::SourceFile& file, const CsvOptions& options) {
  std::string text = ReadHead(file, options);
  CheckUtf8(text, file.name, 1);
  std::string delimiters;
  if (const char given = NormalizeCsvText(text, options, false); given != 0) delimiters = given;
  std::string_view head = text;
  int64_t line = 0;
  for (; line < options.skip.value_or(0) && !head.empty(); ++line)
    head.remove_prefix(NextLine(head, 0));
  // Excel names the delimiter in a first line such as "sep=;".
  std::string first_line = Lower(head.substr(0, head.find_first_of("\r\n")));
  std::erase(first_line, '"');
  if (first_line.size() == 5 && first_line.starts_with("sep=")) {
    if (delimiters.empty()) delimiters = first_line.back();
    head.remove_prefix(NextLine(head, 0));
    ++line;
  }

  const Candidate candidate = ChooseCandidate(head, line, delimiters, file.name, options);
  if (candidate.records.empty()) return {};
  const Records table = candidate.table();
  const Record& first = table[0];
  CsvLayout layout{.delimiter = candidate.delimiter,
                   .lines_before_rows = first.lines_before,
                   .width = static_cast<int>(first.size()),
                   .has_header = HasHeader(table, file.name, options),
                   .names = Strings(first.size())};
  const Records notes = Records(candidate.records).first(candidate.first);
  if (!notes.empty()) CheckTitle(notes.back(), table, file.name, options);
  const auto is_pair = [](const Record& note) {
    return note.Filled() > 1 && !note.IsComment() && !note.cells[0].ends_with(':');
  };
  layout.may_skip_a_table =
      std::ranges::count_if(notes, is_pair) > 1 && is_pair(notes[0]) && !notes[0].HasData();
  const auto is_spaced = [](const Record& row) {
    return row.spaced > 0 && row.spaced + 1 >= row.Used();
  };
  layout.has_space_after_delimiter =
      is_spaced(first) && (layout.has_header || std::ranges::all_of(table, is_spaced));
  if (!layout.has_header) return layout;
  layout.names = first.cells;
  layout.lines_before_rows = first.lines_through;
  if (table.size() > 1 && Matches(first, table[1]))
    layout.width = static_cast<int>(table[1].size());
  layout.names.resize(std::min<size_t>(layout.names.size(), layout.width));
  return layout;
}

}  // namespace calve::input
