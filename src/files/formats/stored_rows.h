#pragma once

#include <memory>

#include "format/manifest/manifest.h"
#include "parquet/read/pruning.h"

// The seam between FileReader and the file formats: bytes and a projection in, columns out.
//
// To add a format, implement StoredRows and name it in FileReader's constructor. One that is
// decoded value by value derives from RowwiseFile (rowwise.h), which deals with field ids, types
// and defaults.
namespace calve::files {

// Reads one top-level column of a row group, as the table has it now.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  // Estimates the rows from `first_row` on. No earlier row may be read afterwards.
  virtual int64_t BytesPerRow(int64_t first_row) = 0;
  // `first_row` must not be before the end of the last call's rows.
  virtual Column Read(int64_t first_row, int64_t rows) = 0;
  // Decodes only some rows, which count from `first_row`. It returns nullptr if it cannot.
  virtual Column Pick(int64_t, std::span<const int32_t>) { return nullptr; }
};

struct WantedColumn {
  Field field;
  bool is_compact = false;  // As in ReadRequest.
};

struct OpenRowGroup {
  std::shared_ptr<void> prefetched;
  // If set, it is told of each window of rows before any column is read within that.
  std::function<void(int64_t first_row, int64_t rows)> move_to;
  std::vector<std::unique_ptr<ColumnReader>> columns;
};

// An open data or delete file. A row group is any run of its rows that can be read by itself.
// Threads may read different ones at once.
class StoredRows {
 public:
  virtual ~StoredRows() = default;

  virtual const columns::StoredSchema& schema() const = 0;
  virtual int row_groups() const = 0;
  // FirstRow(row_groups()) is the number of rows in the file.
  virtual int64_t FirstRow(int row_group) const = 0;
  int64_t Rows(int row_group) const { return FirstRow(row_group + 1) - FirstRow(row_group); }
  virtual OpenRowGroup Open(int row_group, const std::vector<WantedColumn>& columns) const = 0;

  // These use a format's statistics, as the functions of parquet/read/pruning.h do.
  virtual parquet::Candidates Prune(int row_group, const Expr& filter, const DataFile&) const {
    return {.residual = filter, .ranges = {{0, Rows(row_group)}}};
  }
  virtual expr::Bounds BoundsOf(int, const Field&, const DataFile&) const { return {}; }
  virtual bool HasAllAt(int, const Field&) const { return false; }
  virtual Value ExtremeOf(int, const Field&, bool) const { return {}; }
  virtual std::optional<int64_t> DictionarySize(int, const Field&) const { return std::nullopt; }
};

// The arguments after the first are those of StoredSchema.
using OpenFormat = std::unique_ptr<StoredRows>(std::shared_ptr<storage::InputFile> file,
                                               const NameMapping* mapping,
                                               std::map<int, Value> constants);
OpenFormat OpenParquet, OpenOrc, OpenAvro;

}  // namespace calve::files
