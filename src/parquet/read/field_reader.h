#pragma once

#include <map>
#include <memory>
#include <vector>

#include "columns/batch.h"
#include "format/schema/schema_json.h"
#include "parquet/read/column_decoder.h"

namespace calve::parquet {

// An open Parquet file, whose fields are found by their Iceberg field ids.
class StoredFile {
 public:
  // The two constructors are those of StoredSchema.
  StoredFile(std::shared_ptr<storage::InputFile> file, const NameMapping* mapping,
             std::map<int, Value> constants);

  explicit StoredFile(std::shared_ptr<storage::InputFile> file);

  storage::InputFile& file() const { return *file_; }
  const Footer& footer() const { return footer_; }
  const columns::StoredSchema& schema() const { return schema_; }

 private:
  std::shared_ptr<storage::InputFile> file_;
  Footer footer_;
  columns::StoredSchema schema_;
};

// Locates a field's slots (the elements of its Arrow array) in the levels of any leaf beneath it.
struct LevelInfo {
  // An entry starts a slot if its repetition level is at most `slot_repetition`, and its definition
  // level at least `slot_definition`, which means that the innermost enclosing list is not empty.
  Level slot_repetition = 0;
  Level slot_definition = 0;
  // The slot is not null if the definition level is at least this.
  Level definition = 0;

  // Returns the levels of the items of this list or map.
  LevelInfo Items() const {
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
  // With `is_compact`, a string column may come with a dictionary, and a decimal one in 64 bits.
  // A field with a path may come with Arrow's null type.
  FieldReader(const StoredFile& stored_file, int row_group, const Field& field,
              bool is_compact = false);

  // Adds the parts of the file that it will read.
  void AddRanges(std::vector<storage::ByteRange>& ranges) const;
  int64_t BytesPerRow(int64_t first_row);
  // `first_row` must not be before the end of the last call's rows.
  Column Read(int64_t first_row, int64_t rows);
  // Whether Pick can be called, which decodes only some rows. They count from `first_row`.
  bool can_pick() const { return decoder_ && !kind_; }
  Column Pick(int64_t first_row, std::span<const int32_t> rows);

 private:
  FieldReader(const StoredFile& stored_file, int row_group, const Field& field,
              const StoredField* stored, LevelInfo around, bool is_compact = false);

  static FieldReader ForVariant(const StoredFile& stored_file, int row_group, const Field& field,
                                const StoredField& stored, LevelInfo around, bool is_compact);

  const Decoded* AnyLeaf() const;
  void Decode(int64_t first_row, int64_t rows);
  Column Assemble(int64_t slots);
  Column AssembleStored(int64_t slots);

  std::optional<TypeId> kind_;  // kStruct, kList or kMap.
  ArrowType type_;
  LevelInfo levels_;
  Column constant_;  // One row, for a field that the file lacks.
  // Set for a leaf, and for a struct whose nulls are needed though no stored field of it is read.
  std::unique_ptr<ColumnDecoder> decoder_;
  Decoded decoded_;
  std::vector<FieldReader> children_;
  std::function<Column(const Column&)> finish_;  // Set if a variant's columns are read.
};

}  // namespace calve::parquet
