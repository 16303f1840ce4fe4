#pragma once

#include <map>
#include <memory>
#include <vector>

#include "columns/batch.h"
#include "format/schema/schema_json.h"
#include "parquet/read/column_decoder.h"

namespace calve::parquet {

// A Parquet file seen through field ids.
class Source {
 public:
  // `constants` are the values of columns that the file need not have, from its partition.
  Source(std::shared_ptr<storage::InputFile> file, const NameMapping* mapping,
         std::map<int, Value> constants);
  // For a file of no table: its fields are numbered in their order, whatever ids they have.
  explicit Source(std::shared_ptr<storage::InputFile> file);

  storage::InputFile& file() const { return *file_; }
  const Footer& footer() const { return footer_; }
  const std::map<int, Value>& constants() const { return constants_; }
  // The fields of each struct are in the order of their ids.
  const StoredField& root() const { return root_; }
  // The field that is stored under this id, outside any list or map, or nullptr.
  const StoredField* Find(int id) const;

 private:
  std::shared_ptr<storage::InputFile> file_;
  Footer footer_;
  std::map<int, Value> constants_;
  StoredField root_;
};

// Where a field sits in the levels of any leaf beneath it.
struct Nesting {
  // An entry starts one of the field's slots if it repeats at most this deep...
  Level slot_repetition = 0;
  // ...and is defined at least this deep: the innermost list around the field is not empty.
  Level slot_definition = 0;
  // The slot is not null if it is defined at least this deep.
  Level definition = 0;

  // Of the items of this list or map.
  Nesting Items() const {
    const auto deeper = static_cast<Level>(definition + 1);
    return {.slot_repetition = static_cast<Level>(slot_repetition + 1),
            .slot_definition = deeper,
            .definition = deeper};
  }
};

// Reads one top-level column of one row group as the table has it now: renamed, widened,
// reordered, and with what the file lacks filled in.
class FieldReader {
 public:
  FieldReader(const Source& source, int row_group, const Field& field);

  // Adds the parts of the file that it will read.
  void AddRanges(std::vector<storage::ByteRange>& ranges) const;
  int64_t BytesPerRow();
  // `first_row` must not be before the end of the last call's rows.
  Column Read(int64_t first_row, int64_t rows);

 private:
  FieldReader(const Source& source, int row_group, const Field& field, const StoredField* stored,
              Nesting around);

  const Decoded* AnyLeaf() const;
  void Decode(int64_t first_row, int64_t rows);
  Column Assemble(int64_t slots);

  std::optional<TypeId> kind_;  // kStruct, kList or kMap.
  ArrowType type_;
  Nesting nesting_;
  Column constant_;  // One row, for a field that the file lacks.
  // Of a leaf, or of a struct none of whose stored fields is read but whose nulls are needed.
  std::unique_ptr<ColumnDecoder> decoder_;
  Decoded decoded_;
  std::vector<FieldReader> children_;
};

}  // namespace calve::parquet
