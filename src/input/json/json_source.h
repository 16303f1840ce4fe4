#pragma once

#include <functional>
#include <optional>
#include <string>

#include "input/json/row_converter.h"
#include "table/write/row_source.h"

namespace calve::input {

constexpr std::string_view kNoRejects = "none";

struct JsonOptions {
  // Declared columns, for a new table or for the columns that `evolve` adds.
  Fields columns;
  // Columns whose types the rows' own schema gives. A table gains and promotes columns to hold
  // them, if it evolves at all. `columns` win over these.
  Fields schema;
  bool evolve = false;
  // Evolves only a table that has inferred columns, and only up to a modest width.
  bool evolves_if_inferred = false;
  bool strict = false;
  // Where rejects go: a file's path, kNoRejects, or if empty the rejects table.
  std::string rejects;
};

// A batch of JSON as the rows of a write. Inference has to see the whole batch, but its first rows
// nearly always give the same columns, and its values nearly always fit the table. So the rows are
// converted under that guess, in one pass. Only after a WrongGuess are they surveyed first.
class JsonSource : public table::RowSource {
 public:
  // `input` and `options` must outlive the source. `keep` is called after each Read's last row.
  JsonSource(const JsonInput& input, const JsonOptions& options,
             std::function<void(Rejects&)> keep = nullptr)
      : input_(input), options_(options), keep_(std::move(keep)) {}

  bool HasRows();
  // Whether the columns so far rest on only some of the rows.
  bool IsGuessing() const { return rules_.guessed.has_value(); }
  void InferFromAllRows();
  // Infers from all rows, and makes SummarizeValues report their values, so that columns can be
  // widened.
  void SurveyAllRows();
  bool is_surveyed() const { return is_surveyed_; }

  Fields NewColumns(int format_version) override;
  Fields ColumnsFor(const TableMetadata& table) override;
  bool Infers(const table::FieldPath& path) override;
  columns::Shape SummarizeValues(const TableMetadata& table, const table::InferredColumns& inferred,
                                 const Written& written) override;
  RowStream Read(const Fields& columns, const Written& written) override;

  // These describe the last Read.
  const ConversionReport& report() const { return report_; }
  int64_t rejected_rows() const { return rejects_.size(); }

 private:
  Fields SchemaColumns(int format_version) const;
  Fields WithInferred(Fields columns, int format_version);

  const JsonInput& input_;
  const JsonOptions& options_;
  const std::function<void(Rejects&)> keep_;
  std::optional<columns::Shape> shape_;
  Tolerances tolerances_;
  bool saw_all_rows_ = false;
  bool is_surveyed_ = false;
  ConversionRules rules_{.strict = options_.strict,
                         .needs_every_field = options_.strict && options_.evolve,
                         .keeps_lossy_rows = keep_ != nullptr};
  ConversionReport report_;
  Rejects rejects_;
};

// Surveys all rows, on all cores.
columns::Shape ShapeOf(const JsonInput& input);

}  // namespace calve::input
