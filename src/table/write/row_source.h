#pragma once

#include <functional>
#include <memory>

#include "columns/spill.h"
#include "columns/typing/typing.h"
#include "table/define/inferred_columns.h"

namespace calve::table {

// The rows of a write. They are not asked for if the write is already committed.
class RowSource {
 public:
  // Reads back the rows that an earlier attempt wrote. It is null if there are none yet.
  using Written = std::function<RowStream()>;

  virtual ~RowSource() = default;

  // Returns the columns for a new table. An inferred column with only nulls has the type `unknown`.
  virtual Fields NewColumns(int format_version) = 0;
  // The columns that an existing table should have: its own, and perhaps new ones without ids.
  virtual Fields ColumnsFor(const TableMetadata& table) { return table.CurrentSchema().fields; }
  // Whether the source inferred the type of this new field from its values.
  virtual bool Infers(const FieldPath&) { return false; }
  // Summarizes the rows' values for the table's inferred columns, so that those can be widened
  // before the rows are written. It may leave out values that fit already.
  virtual columns::Shape SummarizeValues(const TableMetadata&, const InferredColumns&,
                                         const Written&) {
    return {};
  }
  // Returns the rows, for a table with these columns. It is called again if another writer changes
  // the table so that the written files no longer fit.
  virtual RowStream Read(const Fields& columns, const Written& written) = 0;
};

// The columns of an empty table.
class NoRows : public RowSource {
 public:
  explicit NoRows(Fields columns) : columns_(std::move(columns)) {}

  Fields NewColumns(int) override { return columns_; }
  RowStream Read(const Fields& columns, const Written&) override;

 private:
  Fields columns_;
};

// A stream that can be read only once. If its values must be summarized, it is spilled to disk.
class StreamSource : public RowSource {
 public:
  // With `evolves`, fields that the table lacks become columns.
  explicit StreamSource(std::function<RowStream()> open, bool evolves = false)
      : open_(std::move(open)), evolves_(evolves) {}

  Fields NewColumns(int format_version) override;
  Fields ColumnsFor(const TableMetadata& table) override;
  bool Infers(const FieldPath& path) override { return inferred_names_.contains(path[0]); }
  columns::Shape SummarizeValues(const TableMetadata& table, const InferredColumns& inferred,
                                 const Written& written) override;
  RowStream Read(const Fields& columns, const Written& written) override;

 private:
  const arrow::Schema& schema();

  std::function<RowStream()> open_;
  const bool evolves_;
  RowStream stream_;
  std::set<std::string> inferred_names_;
  columns::Spill spill_;
  std::function<RowStream()> spilled_;
};

}  // namespace calve::table
