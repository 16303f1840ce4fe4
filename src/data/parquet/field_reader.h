#pragma once

#include <map>
#include <memory>
#include <vector>

#include "data/batch.h"
#include "data/parquet/footer.h"
#include "format/schema_json.h"

namespace calve::pq {

// A Parquet file seen through field ids.
class Source {
 public:
  // `constants` are the values of columns that the file need not have, from its partition.
  Source(std::shared_ptr<InputFile> file, const NameMapping* mapping,
         std::map<int, Value> constants);

  InputFile& file() const { return *file_; }
  const Footer& footer() const { return footer_; }
  const std::map<int, Value>& constants() const { return constants_; }
  const std::vector<StoredField>& fields() const { return fields_; }
  // The field that is stored under this id, outside any list or map, or nullptr.
  const StoredField* Find(int id) const;

 private:
  std::shared_ptr<InputFile> file_;
  Footer footer_;
  std::map<int, Value> constants_;
  std::vector<StoredField> fields_;
};

// Reads one top-level column of one row group as the table has it now: renamed, widened,
// reordered, and with what the file lacks filled in.
class FieldReader {
 public:
  FieldReader(const Source& source, int row_group, const Field& field);
  FieldReader(FieldReader&&) noexcept;
  ~FieldReader();

  // Adds the parts of the file that it will read.
  void AddRanges(std::vector<ByteRange>& ranges) const;
  int64_t BytesPerRow();
  // `first_row` must not be before the end of the last call's rows.
  Column Read(int64_t first_row, int64_t rows);

 private:
  struct Node;
  std::unique_ptr<Node> root_;
};

}  // namespace calve::pq
