#pragma once

#include <functional>
#include <memory>

#include "columns/spill.h"
#include "columns/typing/typing.h"
#include "table/define/inferred_columns.h"

namespace calve::table {

// The rows of a write. They are not asked for if the write turns out to be a replay.
class RowSource {
 public:
  // Reads back the files of an earlier attempt. Empty before there are any.
  using Written = std::function<RowStream()>;

  virtual ~RowSource() = default;

  // The columns of a table made for these rows. An inferred one with only nulls is `unknown`.
  virtual Fields NewColumns(int format_version) = 0;
  // The columns that an existing table should have: its own, and perhaps new ones without ids.
  virtual Fields ColumnsFor(const TableMetadata& table) { return table.CurrentSchema().fields; }
  // Whether it chose the type of this new field from the values.
  virtual bool Infers(const FieldPath&) { return false; }
  // The values that the rows have for the table's inferred columns. It may leave out those that
  // fit.
  virtual columns::Shape Survey(const TableMetadata&, const InferredColumns&, const Written&) {
    return {};
  }
  // The rows, for a table with these columns. If a rival changes the table so that the files no
  // longer fit, this is called again.
  virtual RowStream Read(const Fields& columns, const Written& written) = 0;
};

// Rows that can be read only once. For a survey they wait in a temporary file.
class StreamSource : public RowSource {
 public:
  // With `evolves`, fields that the table lacks become columns.
  explicit StreamSource(std::function<RowStream()> open, bool evolves = false)
      : open_(std::move(open)), evolves_(evolves) {}

  Fields NewColumns(int format_version) override;
  Fields ColumnsFor(const TableMetadata& table) override;
  bool Infers(const FieldPath& path) override;
  columns::Shape Survey(const TableMetadata& table, const InferredColumns& inferred,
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
