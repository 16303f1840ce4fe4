#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "columns/row_filter.h"
#include "expr/bounds.h"
#include "files/retyped_columns.h"
#include "format/manifest/manifest.h"
#include "format/metadata.h"
#include "format/schema/schema_json.h"
#include "storage/storage.h"

// A table's data and delete files. This folder adds Iceberg's rules to the file format: field ids
// and name mapping, partition values, metadata columns, deletes and column metrics.
//
// To read, make a ReadContext for the scan, a FileReader for each file, and a ReadRequest with the
// columns and filter; DeleteLoader (deletes.h) adds the file's deletes to the request. To write,
// WriteDataFiles (data_writer.h) partitions and sorts rows into data files, and WriteDeletes
// (positions.h) writes position deletes or a deletion vector. Nothing here commits.
//
// calve writes Parquet. It also reads ORC and Avro; formats/stored_rows.h says how to add a format.
namespace calve::files {

class StoredRows;

// The table, schema and storage that all files of one scan share.
struct ReadContext {
  // `schema` is the one that the scan sees.
  ReadContext(std::shared_ptr<const TableMetadata> table, Fields schema,
              std::shared_ptr<Storage> storage);

  std::shared_ptr<const TableMetadata> table;
  Fields schema;
  std::shared_ptr<Storage> storage;
  std::optional<NameMapping> mapping;
  RetypedColumns retyped;
};

// Rows by their positions, in ascending order.
using Picks = std::vector<int32_t>;
// A filter that is no Expr. It returns the rows of a column that pass.
using Sieve = std::function<Picks(const Column&)>;

struct ReadRequest {
  Fields columns;
  Expr filter;
  // The field ids that `drop_deleted` looks at.
  std::set<int> delete_columns;
  // Clears the mask for deleted rows. `position` is that of the mask's first row in the file.
  std::function<void(int64_t position, const columns::ColumnLookup&, Mask&)> drop_deleted;
  // By a column's position, what makes a sieve for it. Each thread makes its own.
  std::map<size_t, std::function<Sieve()>> sieves;
  // For a query engine: small batches, in which strings may keep their dictionary, and decimals may
  // have 64 bits.
  bool is_compact = false;
  bool may_use_threads = true;  // To decode a batch's columns side by side.
  int64_t first_address = 0;    // What the column kAddressColumnId holds for the file's first row.
};

// Reads one data or delete file. Threads may read different row groups at once.
class FileReader {
 public:
  using Emit = std::function<void(Batch)>;

  // The context must outlive the reader.
  FileReader(const ReadContext& context, DataFile file, int64_t sequence_number);
  ~FileReader();

  int row_groups() const;
  // Whether the file has this field, outside any list or map, under any id that the field has had.
  bool Stores(int field_id) const;
  expr::Bounds BoundsOf(int row_group, const Field& column) const;
  // Returns the column's highest or lowest stored value, or null unless the footer is sure of it.
  Value ExtremeOf(int row_group, const Field& column, bool is_highest) const;
  // Returns nullopt unless a dictionary has all of the column's values in the row group.
  std::optional<int64_t> DictionarySize(int row_group, const Field& column) const;
  // Reads the row group, or one of its `slices` equal parts. The stream needs the request and this.
  BatchStream Read(int row_group, const ReadRequest& request, int slice = 0, int slices = 1) const;
  void ReadAll(const ReadRequest& request, const Emit& emit) const;

 private:
  class RowGroupReader;

  // Returns the earlier or later version of a retyped field that the file has instead, or nullptr.
  const Field* RetypedVersionOf(int field_id) const;
  // Returns the field with the ids and types that the file has for its retyped parts.
  Field AsStored(Field field) const;

  const ReadContext& context_;
  DataFile file_;
  int64_t sequence_number_;
  std::unique_ptr<StoredRows> stored_;
};

}  // namespace calve::files
