#include "cli/text_formats.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "base/threads/threads.h"
#include "columns/column.h"
#include "columns/text.h"

namespace calve::cli {
namespace {

constexpr int64_t kChunkRows = 2048;
constexpr size_t kMostPadding = 60;

using LineMaker = std::function<std::string(const Batch&, int64_t row)>;

void WriteLines(const Batch& batch, const LineMaker& line, storage::OutputFile& out) {
  std::vector<std::string> chunks(CeilDivide(batch.rows, kChunkRows));
  ParallelFor(chunks.size(), [&](size_t i) {
    const auto first = static_cast<int64_t>(i) * kChunkRows;
    for (int64_t row = first; row < std::min(first + kChunkRows, batch.rows); ++row)
      chunks[i].append(line(batch, row)) += '\n';
  });
  for (const std::string& chunk : chunks) out.Write(chunk);
}

std::string CsvField(const std::string& text) {
  return text.empty() || text.find_first_of(",\"\r\n") != std::string::npos ? Quote(text, '"')
                                                                            : text;
}

class Aligner {
 public:
  explicit Aligner(const Fields& columns) : columns_(columns), widths_(columns.size()) {}

  Strings Cells(const Batch& batch, int64_t row) const {
    Strings cells;
    for (const Field& field : columns_) {
      const arrow::ArrayData& column = *batch.columns[cells.size()];
      cells.push_back(columns::IsValid(column, row)
                          ? Printable(columns::TextAt(column, row, field.type))
                          : "NULL");
    }
    return cells;
  }

  void MakeRoomFor(const Strings& cells, size_t most = kMostPadding) {
    for (size_t c = 0; c < cells.size(); ++c)
      widths_[c] = std::max(widths_[c], std::min(DisplayWidth(cells[c]), most));
  }

  // Narrows the widest text, and then drops the last columns, until a line fits. Numbers and times
  // stay whole.
  void Narrow(size_t line_width) {
    constexpr size_t kLeastWidth = 16;
    const std::vector<size_t> wanted = widths_;
    for (size_t count = wanted.size(); count > 0; --count) {
      widths_.assign(wanted.begin(), wanted.begin() + static_cast<ptrdiff_t>(count));
      for (size_t most = line_width; most >= kLeastWidth; --most) {
        for (size_t c = 0; c < count; ++c) {
          if (columns_[c].type.id >= TypeId::kString) widths_[c] = std::min(widths_[c], most);
        }
        if (Rule().size() <= line_width) return;
      }
    }
  }

  // Returns the cells that Narrow has left room for, each cut to its column's width.
  Strings Cut(Strings cells) const {
    cells.resize(widths_.size());
    for (size_t c = 0; c < cells.size(); ++c) {
      const std::string whole = cells[c];
      for (size_t kept = widths_[c]; DisplayWidth(cells[c]) > widths_[c];)
        cells[c] = Format("{}…", FirstCodePoints(whole, --kept));
    }
    return cells;
  }

  std::string Line(const Strings& cells) const {
    std::string line;
    for (size_t c = 0; c < cells.size(); ++c) {
      const std::string padding(widths_[c] - std::min(widths_[c], DisplayWidth(cells[c])), ' ');
      const bool is_number =
          columns_[c].type.id >= TypeId::kInt && columns_[c].type.id <= TypeId::kDecimal;
      line += (c > 0 ? " | " : " ") +
              (is_number ? padding + cells[c] : cells[c] + (c + 1 < cells.size() ? padding : ""));
    }
    if (cells.size() > 1 && cells.back().empty() && line.ends_with("| ")) line.pop_back();
    return line;
  }

  std::string Rule() const {
    Strings dashes;
    for (const size_t width : widths_) dashes.emplace_back(width + 2, '-');
    return Join(dashes, "+");
  }

 private:
  const Fields& columns_;
  std::vector<size_t> widths_;
};

}  // namespace

std::string Printable(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }))
    return std::string(text);
  std::u32string shown;
  for (const char32_t c : ToCodePoints(text)) {
    const bool is_control = c < ' ' || (c >= 0x7F && c < 0xA0);
    shown += is_control ? ToCodePoints(c == '\n'   ? "\\n"
                                       : c == '\t' ? "\\t"
                                                   : Format("\\x{:02x}", uint32_t{c}))
                        : std::u32string(1, c);
  }
  return FromCodePoints(shown);
}

void WriteAligned(const TypedRows& rows, storage::OutputFile& out) {
  Aligner aligner(rows.columns);
  Strings names = NamesOf(rows.columns);
  std::ranges::transform(names, names.begin(), Printable);
  aligner.MakeRoomFor(names);
  Batches first;
  std::optional<Batch> batch;
  for (int64_t measured = 0; measured < kChunkRows && (batch = rows.next());) {
    for (int64_t row = 0; row < batch->rows && measured++ < kChunkRows; ++row)
      aligner.MakeRoomFor(aligner.Cells(*batch, row));
    first.push_back(*batch);
  }
  out.Write(aligner.Line(names) + "\n" + aligner.Rule() + "\n");
  const LineMaker line = [&](const Batch& some, int64_t row) {
    return aligner.Line(aligner.Cells(some, row));
  };
  for (const Batch& some : first) WriteLines(some, line, out);
  while (batch && (batch = rows.next())) WriteLines(*batch, line, out);
}

void WriteFitted(const TypedRows& rows, size_t width, size_t height, storage::OutputFile& out) {
  // The statement, the rule, the note, the time and the next prompt need a line each.
  const size_t most_lines = std::max<size_t>(height, 10) - 5;
  Aligner aligner(rows.columns);
  std::vector<Strings> lines = {NamesOf(rows.columns)};
  std::ranges::transform(lines[0], lines[0].begin(), Printable);
  for (std::optional<Batch> batch; lines.size() <= most_lines && (batch = rows.next());) {
    for (int64_t row = 0; row < batch->rows && lines.size() <= most_lines; ++row)
      lines.push_back(aligner.Cells(*batch, row));
  }
  Strings shown;
  if (lines.size() > most_lines) {
    lines.pop_back();
    shown.push_back(Format("the first {} rows", lines.size() - 1));
  }
  for (const Strings& cells : lines) aligner.MakeRoomFor(cells, width);
  aligner.Narrow(width);
  const Strings names = aligner.Cut(lines[0]);
  if (names.size() < lines[0].size())
    shown.push_back(Format("{} of {} columns", names.size(), lines[0].size()));
  std::string text = aligner.Line(names) + "\n" + aligner.Rule() + "\n";
  for (const Strings& cells : std::span(lines).subspan(1))
    text += aligner.Line(aligner.Cut(cells)) + "\n";
  out.Write(shown.empty() ? text
                          : Format("{}Only {} fit the screen.\n", text, Join(shown, " and ")));
}

void WriteSections(const TypedRows& rows, storage::OutputFile& out) {
  const Properties headings = {{"column", "Columns"}, {"snapshot", "Current snapshot"},
                               {"table", "Table"},    {"branch", "Branches"},
                               {"tag", "Tags"},       {"property", "Properties"}};
  const Aligner aligner(rows.columns);
  std::vector<Strings> lines;
  std::map<std::string, size_t> widths;
  while (const std::optional<Batch> batch = rows.next()) {
    for (int64_t row = 0; row < batch->rows; ++row) {
      const Strings& cells = lines.emplace_back(aligner.Cells(*batch, row));
      widths[cells[0]] = std::max(widths[cells[0]], DisplayWidth(cells[1]));
    }
  }
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    const auto [section, name, value] = std::tie(lines[i][0], lines[i][1], lines[i][2]);
    if (i == 0 || section != lines[i - 1][0])
      text += (i > 0 ? "\n" : "") + headings.at(section) + "\n";
    text +=
        Format("  {}{}  {}\n", name, std::string(widths[section] - DisplayWidth(name), ' '), value);
  }
  out.Write(text);
}

void WritePlans(const TypedRows& rows, storage::OutputFile& out) {
  const LineMaker plan = [&](const Batch& batch, int64_t row) {
    if (!columns::IsValid(*batch.columns[1], row)) return std::string();
    Strings lines = Split(columns::TextAt(*batch.columns[1], row, rows.columns[1].type), '\n');
    std::ranges::transform(lines, lines.begin(), Printable);
    return Join(lines, "\n");
  };
  while (const std::optional<Batch> batch = rows.next()) WriteLines(*batch, plan, out);
}

void WriteCsv(const TypedRows& rows, storage::OutputFile& out) {
  Strings names = NamesOf(rows.columns);
  std::ranges::transform(names, names.begin(), CsvField);
  const LineMaker line = [&](const Batch& batch, int64_t row) {
    std::string text;
    for (size_t c = 0; c < rows.columns.size(); ++c) {
      if (c > 0) text += ',';
      if (columns::IsValid(*batch.columns[c], row))
        text += CsvField(columns::TextAt(*batch.columns[c], row, rows.columns[c].type));
    }
    return text;
  };
  std::optional<Batch> batch = rows.next();
  out.Write(Join(names, ",") + "\n");
  for (; batch; batch = rows.next()) WriteLines(*batch, line, out);
}

void WriteJsonLines(const TypedRows& rows, storage::OutputFile& out) {
  Strings keys;
  std::set<std::string> names;
  for (const Field& field : rows.columns) {
    if (!names.insert(field.name).second)
      Fail(kInvalid, "two columns are called '{}', which JSON cannot hold; rename one with AS",
           field.name);
    keys.push_back((keys.empty() ? "" : ",") + QuoteJson(field.name) + ":");
  }
  const LineMaker line = [&](const Batch& batch, int64_t row) {
    std::string text = "{";
    for (size_t c = 0; c < keys.size(); ++c)
      text.append(keys[c]).append(columns::JsonAt(*batch.columns[c], row, rows.columns[c].type));
    return text + "}";
  };
  while (const std::optional<Batch> batch = rows.next()) WriteLines(*batch, line, out);
}

}  // namespace calve::cli
