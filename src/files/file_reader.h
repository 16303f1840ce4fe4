#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "columns/row_filter.h"
#include "files/retyped_columns.h"
#include "format/manifest/manifest.h"
#include "format/metadata.h"
#include "format/schema/schema_json.h"
#include "storage/storage.h"

namespace calve::parquet {
class Source;
}

namespace calve::files {

// What all files of one scan share.
struct ReadContext {
  // `schema` is the one that the scan sees.
  ReadContext(std::shared_ptr<const TableMetadata> table, Fields schema,
              std::shared_ptr<Storage> storage);

  // The top-level column that holds this field and nothing else, even if it has been dropped.
  Field ColumnFor(int field_id) const;

  std::shared_ptr<const TableMetadata> table;
  Fields schema;
  std::shared_ptr<Storage> storage;
  std::optional<NameMapping> mapping;
  RetypedColumns retyped;
};

struct ReadRequest {
  Fields columns;
  Expr filter;
  // The field ids that `drop_deleted` looks at.
  std::set<int> delete_columns;
  // Clears the mask for deleted rows. The first of them has this position in the file.
  std::function<void(int64_t position, const columns::ColumnLookup&, Mask&)> drop_deleted;
};

// Reads one data or delete file. Threads may read different row groups at once.
class FileReader {
 public:
  using Emit = std::function<void(Batch)>;

  // The context must outlive the reader.
  FileReader(const ReadContext& context, DataFile file, int64_t sequence_number);
  ~FileReader();

  int row_groups() const;
  // Whether it has this field, outside any list or map, under any id that the field has had.
  bool Stores(int field_id) const;
  void Read(int row_group, const ReadRequest& request, const Emit& emit) const;
  void ReadAll(const ReadRequest& request, const Emit& emit) const;

 private:
  class RowGroupReader;

  // The field that the file has in this one's place, from before or after a retyping, or nullptr.
  const Field* StandIn(int field_id) const;
  Field AsStored(Field field) const;

  const ReadContext& context_;
  DataFile file_;
  int64_t sequence_number_;
  std::unique_ptr<parquet::Source> source_;
};

}  // namespace calve::files
