#include <algorithm>
#include <map>
#include <set>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "input/csv/survey.h"
#include "input/file_table.h"

// Reads all files once to choose the types, and again for the rows.
namespace calve::input {
namespace {

using enum TypeId;

// Returns the name in lower case, with "_" for spaces and without punctuation.
std::string Normalized(const std::string& name) {
  std::string plain;
  for (const char c : Lower(name)) {
    if (IsLetter(c) || IsDigit(c) || c == '_' || c < 0) plain += c;
    if (IsSpace(c) && !plain.ends_with('_')) plain += '_';
  }
  return plain.empty() || IsDigit(plain[0]) ? "_" + plain : plain;
}

// Returns a distinct name for each field. One that the header leaves unnamed is "column3" or such.
Strings NamesOf(const CsvLayout& layout, const CsvOptions& options) {
  Strings names = layout.names;
  const int digits = static_cast<int>(std::to_string(names.size() - 1).size());
  for (size_t i = 0; i < names.size(); ++i) {
    if (i < options.names.size()) names[i] = options.names[i];
    if (names[i].empty()) names[i] = Format("column{:0{}}", i, digits);
    if (options.normalizes_names) names[i] = Normalized(names[i]);
  }
  // Which of "a" and "A" keeps its name must not depend on their order in this file.
  std::multimap<std::string, std::string*, std::greater<>> by_name;
  for (std::string& name : names) by_name.emplace(name, &name);
  std::set<std::string> taken;
  for (const auto& [wanted, name] : by_name) {
    for (int n = 1; !taken.insert(Lower(*name)).second; ++n) *name = Format("{}_{}", wanted, n);
  }
  return names;
}

class CsvFiles {
 public:
  CsvFiles(const storage::SourceFiles& files, FileOptions options, Runtime& runtime)
      : options_(options.csv),
        given_{.decimal_mark = options_.decimal_mark,
               .date_format = options_.date_format,
               .timestamp_format = options_.timestamp_format},
        files_(files.size()) {
    if (options.only_declared) options_.names = calve::NamesOf(options.declared);
    options_.has_several_files = files.size() > 1;
    ConcurrentFor(files.size(), storage::ThreadsFor(files[0].name),
                  [&](size_t f) { files_[f] = {{}, files[f], FindLayout(files[f], options_)}; });
    MatchNames(options);
    Survey();
    for (const CsvFile& file : files_) {
      CheckOddLines(file, options_);
      if (!file.layout.may_skip_a_table) continue;
      runtime.Warn(Format("{}: the lines above this header are left out as notes",
                          file.FileAndLine(file.layout.lines_before_rows)));
    }
    const auto is_empty = [](const CellSurvey* survey) {
      return survey->texts + survey->non_texts == 0 && !survey->has_codes;
    };
    std::erase_if(columns_, [&](const Column& column) {
      return column.is_unnamed && std::ranges::all_of(SurveysOf(column), is_empty);
    });
    for (Column& column : columns_) ChooseType(column, options, runtime);
    TryDestinations(options);
  }

  FileColumns columns() const { return {columns_.begin(), columns_.end()}; }

  Pipeline<Batch>::Jobs Read(size_t f, const Selection& wanted) const {
    return ForEachBlock<Batch>(f, [this, f, wanted](const CsvBlock& block, const auto& emit) {
      Batch batch{.rows = block.rows()};
      Mask fits(block.rows(), 1);
      for (const size_t position : wanted) {
        const Column& column = columns_[position];
        batch.columns.push_back(
            Convert(block, f, column, column.field.type, [&](int64_t row, std::string_view text) {
              if (!options_.ignores_errors)
                throw Error(kInvalid, Misfit(block, f, column, column.field.type, row, text));
              fits[row] = 0;
            }));
      }
      if (const int64_t kept = std::ranges::count(fits, 1);
          kept < std::exchange(batch.rows, kept)) {
        for (calve::Column& column : batch.columns) column = columns::ApplyMask(column, fits);
      }
      emit(batch, batch.Bytes());
    });
  }

 private:
  struct Column : FileColumn {
    std::vector<int> fields;  // Its position in each file.
    bool is_text = false;     // Text, whatever its cells look like.
    bool is_unnamed = true;
  };

  template <class Item, class Work>
  Pipeline<Item>::Jobs ForEachBlock(size_t f, const Work& work) const {
    const CsvFile& file = files_[f];
    if (file.layout.width == 0) return [] { return nullptr; };
    const auto parse = [this, &file, work](CsvChunk& chunk, const auto& emit) {
      work(CsvBlock(chunk, file.file.name, file.layout, options_), emit);
    };
    return JobPerChunk<Item>(ChunksOf(file.file, file.layout, options_), parse);
  }

  void MatchNames(FileOptions& options) {
    std::map<std::string, size_t> positions;
    const CsvFile* first = nullptr;
    for (size_t f = 0; f < files_.size(); ++f) {
      const CsvLayout& layout = files_[f].layout;
      if (layout.width == 0) continue;
      if (first == nullptr) first = &files_[f];
      if (layout.has_header != first->layout.has_header && options_.names.empty()) {
        Fail(kInvalid,
             "only one of {} and {} seems to have a header; give read_csv header = true or header "
             "= false",
             first->file.name, files_[f].file.name);
      }
      if (options_.names.size() > layout.names.size() ||
          (options.only_declared && options_.names.size() < layout.names.size()))
        Fail(kInvalid, "{} has {} columns, but {} are named", files_[f].file.name,
             layout.names.size(), options_.names.size());
      for (int field = 0; const std::string& name : NamesOf(layout, options_)) {
        const auto [known, is_new] = positions.try_emplace(Lower(name), columns_.size());
        if (is_new)
          columns_.push_back({{.field = {.name = name}}, std::vector(files_.size(), kAbsent)});
        Column& column = columns_[known->second];
        // Unnamed fields count only at the end of the line, where a final delimiter makes one.
        column.is_unnamed = column.is_unnamed &&
                            std::cmp_greater_equal(field, options_.names.size()) &&
                            std::all_of(layout.names.begin() + field, layout.names.end(),
                                        std::mem_fn(&std::string::empty));
        column.fields[f] = field++;
      }
    }
    // Types that were declared as a list, without names, go by position.
    for (size_t i = 0; i < std::min(options.declared.size(), columns_.size()); ++i) {
      if (options.declared[i].name.empty()) options.declared[i].name = columns_[i].field.name;
    }
    for (Column& column : columns_) {
      const Field* declared = MatchField(options.declared, column.field.name);
      const Field* known =
          declared != nullptr ? declared : options.DestinationOf(column.field.name);
      column.is_text = (options_.is_all_text && declared == nullptr) ||
                       (known != nullptr && known->type.id == kString);
    }
    for (const Field& declared : options.declared) {
      const auto is_its_directory = [&](const CsvFile& file) {
        return Contains(file.file.name, declared.name + "=");
      };
      if (!positions.contains(Lower(declared.name)) &&
          std::ranges::none_of(files_, is_its_directory))
        Fail(kInvalid, "there is a type for '{}', but {} has no such column", declared.name,
             files_[0].file.name);
    }
  }

  using BlockSurvey = std::pair<size_t, RowsSurvey>;  // The file's position comes first.

  void Survey() {
    const auto surveys = OverFiles<BlockSurvey>(files_.size(), [this](size_t f) {
      // Once a column is plainly text, later blocks pass over it.
      const auto is_text = std::make_shared<std::vector<std::atomic<bool>>>(files_[f].layout.width);
      for (const Column& column : columns_) {
        if (column.fields[f] != kAbsent && column.is_text && !column.is_unnamed)
          (*is_text)[column.fields[f]] = true;
      }
      return ForEachBlock<BlockSurvey>(f, [=, this](const CsvBlock& block, const auto& emit) {
        if (block.rows() > 0) emit({f, SurveyBlock(block, f, *is_text)}, kMiB);
      });
    });
    for (CsvFile& file : files_) {
      file.fields.resize(file.layout.width);
      file.styles.resize(file.layout.width, given_);
    }
    while (std::optional<BlockSurvey> next = surveys->Next()) {
      CsvFile& file = files_[next->first];
      RowsSurvey& found = next->second;
      if (file.rows == 0) file.first_row = std::move(found.first_row);
      file.last_row = std::move(found.last_row);
      file.rows += found.rows;
      file.has_first_name_again = file.has_first_name_again || found.has_first_name_again;
      for (size_t i = 0; i < file.fields.size(); ++i)
        file.fields[i].Merge(std::move(found.fields[i]));
    }
  }

  RowsSurvey SurveyBlock(const CsvBlock& block, size_t f,
                         std::vector<std::atomic<bool>>& is_text) const {
    const CsvFile& file = files_[f];
    std::vector<Example*> examples;
    RowsSurvey found{.fields = std::vector<CellSurvey>(file.layout.width), .rows = block.rows()};
    found.first_row = {Strings(file.layout.width), block.LineOf(0)};
    found.last_row.cells.resize(file.layout.width);
    for (int field = 0; field < file.layout.width; ++field) {
      CellSurvey& survey = found.fields[field];
      const bool is_past_header = std::cmp_greater_equal(field, file.layout.names.size());
      const bool may_be_name = field == 0 && file.layout.has_header && file.layout.names.size() > 1;
      const Cells cells = block.CellsOf(field);
      found.first_row.cells[field] = Trim(cells.front());
      found.last_row.cells[field] = Trim(cells.back());
      if (may_be_name) {
        found.has_first_name_again = std::ranges::any_of(cells, [&](std::string_view cell) {
          return cell == file.layout.names[0] && !IsNullCell(cell);
        });
      }
      if (is_text[field]) continue;
      for (int64_t row = 0; is_past_header && row < block.rows(); ++row) {
        if (Trim(cells[row]).empty()) continue;
        Fail(kInvalid,
             "{}: there are more fields than the header has; mend the line, or give read_csv "
             "skip_lines = [{}] to leave it out{}",
             file.FileAndLine(block.LineOf(row)), block.LineOf(row), options_.SkipCaveat());
      }
      survey.AddAll(cells, given_);
      if (survey.IsText()) is_text[field] = true;
      for (std::optional<Example>* example : survey.Examples()) {
        if (*example) examples.push_back(&**example);
      }
    }
    std::ranges::sort(examples, {}, &Example::line);
    for (Example* example : examples) {
      example->line = block.LineOf(example->line);
      example->file = f;
    }
    found.last_row.line = block.LineOf(block.rows() - 1);
    return found;
  }

  // Returns the column's survey in each file, or only in the files that have `delimiter`.
  std::vector<const CellSurvey*> SurveysOf(const Column& column, char delimiter = 0) const {
    std::vector<const CellSurvey*> surveys;
    for (size_t f = 0; f < files_.size(); ++f) {
      if (column.fields[f] != kAbsent &&
          (delimiter == 0 || delimiter == files_[f].layout.delimiter))
        surveys.push_back(&files_[f].fields[column.fields[f]]);
    }
    return surveys;
  }

  void ChooseType(Column& column, const FileOptions& options, Runtime& runtime) {
    const std::vector<const CellSurvey*> surveys = SurveysOf(column);
    const Field* declared = MatchField(options.declared, column.field.name);
    const Field* destination = options.DestinationOf(column.field.name);
    const bool is_typed = !column.is_text && MayBeTyped(surveys);
    const bool is_converted =
        !column.is_text && (is_typed || declared != nullptr ||
                            (destination != nullptr && destination->type.id != kUnknown));
    std::map<char, std::vector<const CellSurvey*>> peers;
    columns::Shape values{.kinds = is_typed ? columns::Kinds{0} : columns::Kinds{columns::kTexts}};
    for (size_t f = 0; f < files_.size() && is_converted; ++f) {
      const int field = column.fields[f];
      if (field == kAbsent) continue;
      // A file with another delimiter is from another program, or another country.
      const char delimiter = files_[f].layout.delimiter;
      if (!peers.contains(delimiter)) peers[delimiter] = SurveysOf(column, delimiter);
      CellStyle& style = files_[f].styles[field] =
          ResolveStyle(files_[f], field, column.field.name, peers[delimiter], given_, values);
      style.is_declared = declared != nullptr;
    }
    if (values.kinds == 0 && std::ranges::any_of(surveys, &CellSurvey::has_empty_text))
      values.kinds = columns::kTexts;
    column.field.type = declared != nullptr ? declared->type : columns::TypeOf(values, true);
    column.is_inferred = declared == nullptr && !options_.is_all_text;
    if (!is_converted && !column.is_text)
      WarnOfText(files_, column.fields, column.field.name, runtime);
    if (column.is_inferred && column.field.type.IsNumber() && destination == nullptr &&
        column.fields[0] != kAbsent)
      WarnOfDayCounts(files_[0], column.fields[0], column.field.name, runtime);
  }

  // Gives each column its destination's type, if all its values fit that.
  void TryDestinations(const FileOptions& options) {
    std::vector<std::pair<Column*, Type>> trials;
    for (Column& column : columns_) {
      const Field* destination = options.DestinationOf(column.field.name);
      if (column.is_inferred && destination != nullptr && destination->type.IsScalar() &&
          destination->type != column.field.type)
        trials.emplace_back(&column, destination->type);
    }
    if (trials.empty()) return;
    const auto faults = OverFiles<Strings>(files_.size(), [&](size_t f) {
      return ForEachBlock<Strings>(f, [&, f](const CsvBlock& block, const auto& emit) {
        std::vector<std::tuple<int64_t, size_t, std::string>> firsts;  // The row, trial and cell.
        for (size_t i = 0; i < trials.size(); ++i) {
          const size_t before = firsts.size();
          Convert(block, f, *trials[i].first, trials[i].second,
                  [&](int64_t row, std::string_view text) {
                    if (firsts.size() == before) firsts.emplace_back(row, i, text);
                  });
        }
        std::ranges::sort(firsts);  // For LineOf.
        Strings found(trials.size());
        for (const auto& [row, i, text] : firsts)
          found[i] = Misfit(block, f, *trials[i].first, trials[i].second, row, text);
        emit(std::move(found), kMiB);
      });
    });
    Strings first(trials.size());
    while (const std::optional<Strings> found = faults->Next()) {
      for (size_t i = 0; i < first.size(); ++i) {
        if (first[i].empty()) first[i] = (*found)[i];
      }
    }
    for (size_t i = 0; i < first.size(); ++i) {
      auto& [column, type] = trials[i];
      if (first[i].empty()) column->field.type = type;
      // A value of the column's own kind is no misfit yet, as the table's column may be widened.
      if (!first[i].empty() &&
          (columns::RelatedKinds(type) & columns::RelatedKinds(column->field.type)) == 0)
        column->misfit = first[i];
    }
  }

  // `refuse` is called with each cell that does not fit, which becomes null.
  template <class Refuse>
  calve::Column Convert(const CsvBlock& block, size_t f, const Column& column, const Type& type,
                        const Refuse& refuse) const {
    const int field = column.fields[f];
    if (field == kAbsent) return columns::ColumnOfNulls(columns::ToArrow(type), block.rows());
    const Cells cells = block.CellsOf(field);
    return ParseCells(cells, type, files_[f].styles[field],
                      [&](int64_t row) { refuse(row, cells[row]); });
  }

  std::string Misfit(const CsvBlock& block, size_t f, const Column& column, const Type& type,
                     int64_t row, std::string_view text) const {
    return Format("{}: column '{}' is {}, which cannot hold '{}'{}",
                  files_[f].FileAndLine(block.LineOf(row)), column.field.name, ToString(type),
                  columns::Excerpt(text), SaysMissing(text) ? NullRemedy(text) : "");
  }

  CsvOptions options_;
  const CellStyle given_;
  std::vector<CsvFile> files_;
  std::vector<Column> columns_;
};

}  // namespace

FormatTable OpenCsv(const storage::SourceFiles& files, const FileOptions& options,
                    Runtime& runtime) {
  const auto opened = std::make_shared<const CsvFiles>(files, options, runtime);
  return {.columns = opened->columns(), .read = std::bind_front(&CsvFiles::Read, opened)};
}

}  // namespace calve::input
