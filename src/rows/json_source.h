#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/file.h"
#include "rows/row_converter.h"
#include "table/write.h"

namespace calve {

struct JsonOptions {
  // Of a new table, or of those columns that `evolve` adds.
  Fields columns;
  bool evolve = false;
  bool strict = false;
  // If set, the rows that lose a value or a field are added to this file before the commit.
  std::string rejects_path;
};

// A batch of JSON as the rows of a write. Inference has to see the whole batch, but its first rows
// nearly always give the same answer. So they are converted under that guess, in one pass, and
// only a WrongGuess calls for a pass of its own.
class JsonSource : public RowSource {
 public:
  // Both must outlive the source.
  JsonSource(const JsonInput& input, const JsonOptions& options)
      : input_(input), options_(options) {}

  bool HasRows();
  // Whether the columns so far rest on only some of the rows.
  bool IsGuessing() const { return rules_.guessed.has_value(); }
  void InferFromAllRows();

  Fields NewColumns(int format_version) override;
  Fields ColumnsFor(const TableMetadata& table) override;
  RowStream Read(const Fields& columns, const std::function<RowStream()>& written) override;

  // Of the last Read.
  const Losses& losses() const { return losses_; }

 private:
  Fields WithInferred(Fields columns);
  void KeepRejects(const std::string& rows);
  void PublishRejects();

  const JsonInput& input_;
  const JsonOptions& options_;
  std::optional<Shape> shape_;
  bool saw_all_rows_ = false;
  ConversionRules rules_{.strict = options_.strict,
                         .keeps_lossy_rows = !options_.rejects_path.empty()};
  Losses losses_;
  std::optional<File> rejects_;
  size_t rejects_hash_ = 0;
  size_t published_hash_ = 0;
};

}  // namespace calve
