#include <algorithm>

#include "base/failure.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/keys/fingerprint.h"
#include "sync/comparison.h"
#include "sync/job.h"

namespace calve::sync {
namespace {

using enum TypeId;

// Of each kind of difference, in each table. The rest are counted.
constexpr int64_t kMostListed = 20;

std::string TextOf(const Field& field, const Column& column, int64_t row) {
  constexpr size_t kMostCodePoints = 60;
  if (!columns::IsValid(*column, row)) return "null";
  if (field.type.IsNested())
    return Format("a {}", field.type.id == kList ? "list" : "nested value");
  const std::string text = ToText(columns::ValueAt(*column, row), field.type);
  const std::string_view start = FirstCodePoints(text, kMostCodePoints);
  return Format("{}{}", start, start.size() < text.size() ? "…" : "");
}

bool AreEqual(const Column& a, int64_t i, const Column& b, int64_t j) {
  const auto bits = [](const Column& column, int64_t row) {
    return columns::Numbers<int64_t>(
        *columns::FingerprintsOf({1, {column->Slice(row, 1)}}).columns[0])[0];
  };
  return bits(a, i) == bits(b, j);
}

// The differences of one table.
class Differences {
 public:
  void Add(const std::string& kind, Value row, Value detail = {}) {
    lines_.push_back({kind, std::move(row), std::move(detail)});
    ++counts_[kind];
  }
  // Counts a row that differs, and lists it if it is among the first.
  void AddRow(const std::string& kind, const std::function<std::pair<Value, Value>()>& describe) {
    if (counts_[kind] >= kMostListed) {
      ++counts_[kind];
      return;
    }
    auto [row, detail] = describe();
    Add(kind, std::move(row), std::move(detail));
  }
  bool empty() const { return lines_.empty(); }

  void AddTo(RowsBuilder& rows, const std::string& table) const {
    for (const auto& [kind, row, detail] : lines_) rows.Add({table, kind, row, detail});
    for (const auto& [kind, count] : counts_) {
      if (count > kMostListed) rows.Add({table, kind, {}, Format("{} rows in all", count)});
    }
  }

 private:
  std::vector<std::tuple<std::string, Value, Value>> lines_;
  std::map<std::string, int64_t> counts_;
};

class RowVerifier {
 public:
  RowVerifier(const Fields& columns, const Strings& key, Differences& found)
      : columns_(columns), found_(found) {
    for (const std::string& name : key) {
      if (const Field* column = MirroredColumn(columns, name))
        key_.push_back(column - columns.data());
    }
    if (key_.size() < key.size()) key_.clear();
  }

  // Returns the number of the source's rows.
  int64_t Compare(const Table& table, BatchStream source) {
    table::RowEditor stored(table, files::DataWriterOptions());
    Comparison comparison(stored, columns_, std::move(source));
    columns::SavedBatches unmatched(32 * kMiB);
    unmatched.AddAll(comparison.Stream());
    table::RowEditor extra = stored.RemovedRows();
    table::InChunks(unmatched.Read(), [&](const Batch& rows) { return Pair(rows, extra); });
    for (const BatchStream next = extra.Read(columns_); const auto rows = next();) {
      for (int64_t row = 0; row < rows->rows; ++row)
        found_.AddRow("only in the mirror", [&] { return std::pair(NameOf(*rows, row), Value()); });
    }
    return comparison.source_rows();
  }

 private:
  // Takes the stored rows that have these rows' keys out of `extra`.
  bool Pair(const Batch& rows, table::RowEditor& extra) {
    Fields key;
    Batch keys{.rows = key_.empty() ? 0 : rows.rows};
    for (const size_t c : key_) {
      key.push_back(columns_[c]);
      keys.columns.push_back(rows.columns[c]);
    }
    const auto stored = extra.RemoveByKey(key, keys, columns_);
    if (!stored) return false;
    for (int64_t row = 0; row < rows.rows; ++row) {
      const int32_t match = key_.empty() ? 0 : stored->rows[row];
      found_.AddRow(match == 0 ? "only in the source" : "different", [&] {
        Strings parts;
        for (size_t c = 0; match != 0 && c < columns_.size(); ++c) {
          const Column& own = stored->values.columns[c];
          if (AreEqual(rows.columns[c], row, own, match)) continue;
          parts.push_back(Format("{} is {} in the source and {} in the mirror", columns_[c].name,
                                 TextOf(columns_[c], rows.columns[c], row),
                                 TextOf(columns_[c], own, match)));
        }
        return std::pair(NameOf(rows, row), parts.empty() ? Value() : Value(Join(parts, "; ")));
      });
    }
    return true;
  }

  Value NameOf(const Batch& rows, int64_t row) const {
    Strings parts;
    for (size_t c = 0; c < columns_.size(); ++c) {
      if (key_.empty() || std::ranges::count(key_, c) > 0)
        parts.push_back(
            Format("{} = {}", columns_[c].name, TextOf(columns_[c], rows.columns[c], row)));
    }
    return Join(parts, ", ");
  }

  const Fields& columns_;
  std::vector<size_t> key_;
  Differences& found_;
};

int64_t VerifyTable(Source& source, const Mirror& mirror, const OnRows& on_rows,
                    Differences& found) {
  if (mirror.table() == nullptr) {
    found.Add("only in the source", {}, "the whole table");
    return 0;
  }
  const Fields& stored = mirror.table()->metadata->CurrentSchema().fields;
  Selection selection{.forms = mirror.state().forms,
                      .format_version = mirror.FormatVersion(),
                      .types = mirror.Types()};
  Fields columns;
  for (const SourceColumn& column : mirror.source().columns) {
    const Field* own = MirroredColumn(stored, column.name);
    if (own == nullptr) {
      found.Add("only in the source", {}, Format("the column {}", column.name));
      continue;
    }
    selection.columns.push_back(column);
    columns.push_back(*own);
    columns.back().required = false;
  }
  if (columns.empty()) return 0;
  return RowVerifier(columns, mirror.source().key, found)
      .Compare(*mirror.table(),
               AsColumns(source.Read(mirror.source(), selection), columns, on_rows));
}

}  // namespace

void Verify(Job& job, const TakeRows& take) {
  const std::unique_ptr<Source> source = OpenSource(job.options);
  Mirrors loaded = job.Load(job.Choose(source->Tables()));
  std::vector<Mirror*> mirrors;
  for (Mirror& mirror : loaded) mirrors.push_back(&mirror);
  const OnRows on_rows = job.ProgressOf(mirrors);
  std::vector<Differences> found(mirrors.size());
  std::vector<int64_t> counts(mirrors.size());
  ConcurrentFor(mirrors.size(), source->readers(), [&](size_t i) {
    const std::string& name = mirrors[i]->name();
    job.report.Note(name, "compared", {});
    const auto failure =
        FailureOf([&] { counts[i] = VerifyTable(*source, *mirrors[i], on_rows, found[i]); });
    if (!failure) return;
    // A value that does not fit the mirror's column is a difference too.
    if (failure->kind() != kInvalid) job.report.NoteFailure(name, *failure);
    found[i].Add("not compared", {}, Split(failure->what(), ';')[0]);
  });
  RowsBuilder rows{
      {"table", kString}, {"difference", kString}, {"row", kString}, {"detail", kString}};
  Strings differing;
  for (size_t i = 0; i < mirrors.size(); ++i) {
    const std::string& name = mirrors[i]->name();
    found[i].AddTo(rows, name);
    if (found[i].empty())
      rows.Add({name, std::string("none"), {}, Format("{} rows are equal", counts[i])});
    if (!found[i].empty()) differing.push_back(name);
  }
  take(rows.Finish());
  job.report.FailIfAnyFailed();
  if (!differing.empty()) Fail(kInvalid, "these tables differ: {}", Join(differing, ", "));
}

}  // namespace calve::sync
