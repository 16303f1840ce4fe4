#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <gtest/gtest.h>

#include <random>

#include "base/byte_mask.h"
#include "columns/column.h"
#include "input/column_list.h"
#include "input/csv/block.h"
#include "input/json/target.h"
#include "input/short_number.h"

// Each tuned path of the readers of text gives what the plain one does.
namespace calve::input {
namespace {

class TunedPaths : public testing::Test {
 protected:
  std::string OneOf(const Strings& choices) { return choices[random_() % choices.size()]; }
  bool OneIn(int times) { return random_() % times == 0; }

  std::string TextOf(std::string_view alphabet, size_t longest) {
    std::string text(random_() % (longest + 1), 0);
    for (char& c : text) c = alphabet[random_() % alphabet.size()];
    return text;
  }

  std::string Number() {
    return OneOf({"", "", "-"}) + OneOf({"0", "7", "1" + TextOf("00123456789", 18)}) +
           (OneIn(2) ? "" : "." + TextOf("00123456789", 7) + OneOf({"0", "5"}));
  }

  std::string Day() {
    return Format("{:04}-{:02}-{:02}", random_() % 101 * 99 + (OneIn(2) ? 0 : 1), random_() % 14,
                  OneIn(2) ? random_() % 33 : 28 + (random_() % 4));
  }

  std::string Damaged(std::string text, std::string_view alphabet) {
    const size_t at = random_() % (text.size() + 1);
    return text.replace(at, random_() % 2, TextOf(alphabet, 1));
  }

  std::mt19937_64 random_{11};
};

TEST_F(TunedPaths, MasksAreTheSameOnEveryProcessor) {
  for (int round = 0; round < 5000; ++round) {
    const std::string_view alphabet("\"#,-\0\1\x7F\x80\xFF", 9);
    std::string block = TextOf(alphabet, kMaskBytes);
    block.resize(kMaskBytes);
    const char wanted = alphabet[round % alphabet.size()];
    uint64_t places = 0;
    uint64_t quoted = 0;
    bool is_quoted = round % 2 == 0;
    for (size_t at = 0; at < kMaskBytes; ++at) {
      places |= uint64_t{block[at] == wanted} << at;
      is_quoted ^= block[at] == wanted;
      quoted |= uint64_t{is_quoted} << at;
    }
    ASSERT_EQ(MaskOf(block.data(), wanted), places);
    ASSERT_EQ(PortableMaskOf(block.data(), wanted), places);
    ASSERT_EQ(QuotedMask(places, round % 2 == 0), quoted);
    ASSERT_EQ(CountOnes(places), std::popcount(places));
  }
}

TEST_F(TunedPaths, DaysAreThoseOfTheCalendar) {
  for (int year = 0; year <= 9999; year += year < 2500 ? 1 : 99) {
    for (int month = 0; month <= 13; ++month) {
      for (const int day : {0, 1, 28, 29, 30, 31, 32}) {
        const std::string text = Format("{:04}-{:02}-{:02}", year, month, day);
        int32_t days = 0;
        ASSERT_EQ(ParseDay(text, days) ? std::optional<int64_t>(days) : std::nullopt,
                  ToDays({.year = year, .month = month, .day = day}))
            << text;
      }
    }
  }
  for (size_t at = 0; at < 10; ++at) {
    for (int byte = 0; byte < 256; ++byte) {
      std::string text = "2026-01-01";
      const bool is_alike = IsDigit(text[at]) ? IsDigit(static_cast<char>(byte)) : byte == '-';
      text[at] = static_cast<char>(byte);
      int32_t days = 0;
      ASSERT_TRUE(is_alike || !ParseDay(text, days)) << text;
    }
  }
}

TEST_F(TunedPaths, CellsAreSurveyedAndParsedAsOneByOne) {
  for (int round = 0; round < 3000; ++round) {
    Strings texts(1 + (random_() % 6));
    std::vector<std::string_view> cells;
    for (std::string& text : texts) {
      text = round % 3 == 0 ? Day() : Number();
      if (OneIn(6)) text = Damaged(text, "0.,-+e /:\xB0");
      const size_t size = text.size();
      text += TextOf("1.", 3) + std::string(ShortNumber::kPadding, '9');
      cells.push_back(OneIn(9) ? std::string_view() : std::string_view(text).substr(0, size));
    }
    const CellStyle style{.decimal_mark = "\0.,"[random_() % 3]};
    CellSurvey tuned;
    CellSurvey plain;
    tuned.AddAll(cells, style);
    for (size_t row = 0; row < cells.size() && !plain.IsText(); ++row) {
      if (!IsNullCell(cells[row])) plain.Add(cells[row], static_cast<int64_t>(row), style);
    }
    const auto findings = [](CellSurvey& survey) {
      std::vector<int64_t> all = {survey.texts, survey.non_texts, survey.has_codes};
      for (const columns::Shape& shape : {survey.values, survey.numbers[0], survey.numbers[1]})
        all.insert(all.end(), {shape.kinds, shape.digits.whole, shape.digits.places,
                               shape.digits.shown_places});
      for (const auto* example : survey.Examples()) all.push_back(*example ? (*example)->line : -1);
      return all;
    };
    ASSERT_EQ(findings(tuned), findings(plain)) << Join(texts, " ");

    for (const TypeId id : {TypeId::kLong, TypeId::kDouble, TypeId::kDate, TypeId::kString}) {
      const CellStyle chosen{.decimal_mark = style.decimal_mark == ',' ? ',' : '.'};
      const Column column = ParseCells(cells, Primitive(id), chosen, [](int64_t) {});
      for (int64_t row = 0; row < std::ssize(cells); ++row) {
        ASSERT_TRUE(
            columns::ValueAt(*column, row) ==
            (IsNullCell(cells[row]) ? Value() : ParseCell(cells[row], Primitive(id), chosen)))
            << cells[row] << " as " << ToString(Primitive(id));
      }
    }
  }
}

TEST_F(TunedPaths, RegularCsvIsSplitAsByArrow) {
  int regular = 0;
  for (int round = 0; round < 4000; ++round) {
    const CsvLayout layout{.delimiter = ",\t;"[round % 3], .width = 1 + (round % 5)};
    const CsvOptions options{.quote = "\"\"'\0"[round % 4]};
    const std::string quote(options.quote != 0 ? 1 : 0, options.quote);
    const std::string line_end = OneOf({"\n", "\r\n"});
    std::string text;
    for (int64_t cell = layout.width * (1 + (random_() % 12)); cell-- > 0;) {
      text += OneIn(3) && !quote.empty() ? quote + TextOf("a,;\t\r\n ", 40) + quote
                                         : TextOf("ab1 ", OneIn(2) ? 1 : 30);
      text += cell % layout.width == 0 ? line_end : std::string(1, layout.delimiter);
    }
    if (OneIn(3)) text = Damaged(text, "\"',;\t\r\n");
    if (!RegularFields::Split(text, layout.width, layout.delimiter, options.quote)) continue;
    ++regular;
    const auto cells_of = [&](const std::string& rows) {
      CsvChunk chunk{.text = rows};
      const std::string file = "f";
      const CsvBlock block(chunk, file, layout, options);
      Strings all;
      for (int column = 0; column < layout.width; ++column) {
        for (const std::string_view cell : block.CellsOf(column))
          all.push_back(IsNullCell(cell) ? "null" : std::string(cell));
      }
      return all;
    };
    // An empty line adds no row, but is not regular.
    ASSERT_EQ(cells_of(text), cells_of(text + "\n")) << text;
  }
  EXPECT_GT(regular, 2000);
}

TEST_F(TunedPaths, CsvRowsHaveTheirLinesInAnyOrder) {
  for (int round = 0; round < 1000; ++round) {
    const CsvLayout layout{.width = 1 + (round % 3)};
    const CsvOptions options{.ignores_errors = true};
    const std::string line_end = OneOf({"\n", "\r\n", "\r"});
    CsvChunk chunk{.first_line = 7};
    std::vector<std::pair<int64_t, int64_t>> lines;  // Of each row.
    for (int64_t row = 0, line = chunk.first_line; row < 12; ++row, ++line) {
      // Empty lines, rows of empty cells and rows that are too wide are left out.
      for (; OneIn(4); ++line)
        chunk.text += OneOf({"", std::string(layout.width - 1, ','), "a,b,c,d"}) + line_end;
      lines.emplace_back(row, line);
      for (int cell = 0; cell < layout.width; ++cell) {
        const bool is_broken = OneIn(4);
        chunk.text += (cell > 0 ? "," : "") + (is_broken ? "\"a" + line_end + '"' : "a");
        line += int{is_broken};
      }
      if (row < 11 || OneIn(2)) chunk.text += line_end;
    }
    chunk.lines = CountLineEnds(chunk.text);
    const std::string file = "f";
    const CsvBlock block(chunk, file, layout, options);
    if (OneIn(2)) std::ranges::shuffle(lines, random_);
    for (const auto& [row, line] : lines) {
      while (!OneIn(2)) ASSERT_EQ(block.LineOf(row), line) << chunk.text;
    }
  }
}

TEST_F(TunedPaths, UsualJsonIsConvertedAsBySimdjson) {
  const Fields fields = ParseColumnList(
      "a long, d double, s string, b boolean, t timestamptz, a_name_of_many_letters long, "
      "l list<double>, n struct<a: long, s: string>");
  const auto space = [&] { return OneIn(4) ? TextOf(" \t\r\n", 2) : ""; };
  const auto whole = [&] { return Split(Number(), '.')[0].substr(0, 17); };
  const auto text = [&] { return '"' + TextOf("ab {,:", 20) + OneOf({"", "é"}) + '"'; };
  const auto fraction = [&] { return OneIn(4) ? "0.30000000000000004" : Number().substr(0, 14); };
  const auto outcome_of = [&](const std::string& json) -> std::string {
    JsonChunk chunk{.text = json};
    std::string shown;
    try {
      MakeConverter(fields, {})(chunk, [&](const Batch& batch, const ConversionReport& report) {
        for (const Column& column : batch.columns) shown += arrow::MakeArray(column)->ToString();
        shown += Format("{} {}", report.parse_failures, report.notices.size());
      });
    } catch (const Error&) {
      return "refused";
    }
    return shown;
  };
  int usual = 0;
  for (int round = 0; round < 4000; ++round) {
    Strings rows(1 + (random_() % 3));
    for (std::string& row : rows) {
      std::vector<std::pair<std::string, std::string>> all = {
          {"a", whole()},
          {"d", fraction()},
          {OneOf({"s", "S"}), text()},
          {"b", OneOf({"true", "false"})},
          {"t", OneOf({R"("2026-03-01T08:30:00.25Z")", R"("1969-12-31 23:59:59+01:00")"})},
          {"a_name_of_many_letters", whole()},
          {"l", "[" + space() + (OneIn(3) ? "" : fraction() + space() + ",null") + "]"},
          {"n", OneIn(3) ? "{}" : Format(R"({{"s":{},"a":{}}})", text(), whole())}};
      if (OneIn(4)) std::ranges::shuffle(all, random_);
      Strings members;
      for (const auto& [key, value] : all) {
        if (OneIn(4)) continue;
        members.push_back(Format("{}\"{}\"{}:{}{}{}", space(), key, space(), space(),
                                 OneIn(6) ? "null" : value, space()));
      }
      row = "{" + Join(members, ",") + "}";
    }
    std::string json = OneIn(3) ? "[" + Join(rows, ",") + "]" : Join(rows, "\n");
    if (OneIn(2)) json = Damaged(json, std::string_view("\"\\{}[],:-.0ae\n\0\xC3", 16));

    const Field row{.type = StructOf(fields)};
    columns::ColumnBuilder builder(row);
    Target root(row, builder, {}, {});
    JsonChunk chunk{.text = json};
    usual += int{AddUsualRows(chunk, root, 100)};
    // An escape in a key changes nothing, but is not usual.
    ASSERT_EQ(outcome_of("{\"a\":1}\n" + json), outcome_of("{\"\\u0061\":1}\n" + json)) << json;
  }
  EXPECT_GT(usual, 1000);
}

}  // namespace
}  // namespace calve::input
