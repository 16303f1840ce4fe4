#pragma once

#include <functional>
#include <optional>
#include <string>

#include "input/json/row_converter.h"
#include "table/write/row_source.h"

namespace calve::input {

constexpr std::string_view kNoRejects = "none";

struct JsonOptions {
  // Of a new table, or of those columns that `evolve` adds.
  Fields columns;
  bool evolve = false;
  // Evolves only a table that has inferred columns, and only up to a modest width.
  bool evolves_if_inferred = false;
  bool strict = false;
  // Where the rows go that lose a value or a field: a file, kNoRejects, or if empty a table.
  std::string rejects;
};

// A batch of JSON as the rows of a write. Inference has to see the whole batch, but its first rows
// nearly always give the same answer, and its values nearly always fit the table. So they are
// converted under that guess, in one pass, and only a WrongGuess calls for a pass of its own.
class JsonSource : public table::RowSource {
 public:
  // The first two must outlive the source. `keep` is called after the last row of each Read.
  JsonSource(const JsonInput& input, const JsonOptions& options,
             std::function<void(Rejects&)> keep = nullptr)
      : input_(input), options_(options), keep_(std::move(keep)) {}

  bool HasRows();
  // Whether the columns so far rest on only some of the rows.
  bool IsGuessing() const { return rules_.guessed.has_value(); }
  void InferFromAllRows();
  // The same, and from now on Survey tells of the values.
  void SurveyAllRows();
  bool is_surveyed() const { return is_surveyed_; }

  Fields NewColumns(int format_version) override;
  Fields ColumnsFor(const TableMetadata& table) override;
  bool Infers(const table::FieldPath& path) override { return tolerances_.contains(path); }
  columns::Shape Survey(const TableMetadata& table, const table::InferredColumns& inferred,
                        const Written& written) override;
  RowStream Read(const Fields& columns, const Written& written) override;

  // Of the last Read.
  const Losses& losses() const { return losses_; }
  int64_t rejected_rows() const { return rejects_.size(); }

 private:
  Fields WithInferred(Fields columns, int format_version);

  const JsonInput& input_;
  const JsonOptions& options_;
  const std::function<void(Rejects&)> keep_;
  std::optional<columns::Shape> shape_;
  Tolerances tolerances_;
  bool saw_all_rows_ = false;
  bool is_surveyed_ = false;
  ConversionRules rules_{.strict = options_.strict, .keeps_lossy_rows = keep_ != nullptr};
  Losses losses_;
  Rejects rejects_;
};

// Of all rows, read on all cores.
columns::Shape ShapeOf(const JsonInput& input);

}  // namespace calve::input
