#pragma once

#include <map>

#include "parquet/read/field_reader.h"
#include "parquet/read/pandas_index.h"
#include "storage/source_files.h"

namespace calve::input {

// A Parquet file outside any table, whose columns are known by their names and Parquet types.
class ParquetFile {
 public:
  // `columns` may give the result of an earlier columns(), so no values are read to choose types.
  ParquetFile(const storage::SourceFile& file, bool binary_as_string,
              const Fields* columns = nullptr);

  // A column that Iceberg has no type for is a string if that is exact, and otherwise kForeign.
  const Fields& columns() const { return columns_; }
  int row_groups() const { return source_->footer().row_groups(); }
  // `wanted` are some of the columns, or a projection of them.
  void Read(int row_group, const Fields& wanted, const std::function<void(Batch)>& emit) const;

 private:
  // A leaf, such as an INT96, that the Parquet reader returns raw, to be decoded value by value.
  struct Encoded {
    Type stored;
    // The types that it may get, best first.
    std::vector<Type> choices;
    // Returns null if the value does not fit the type.
    std::function<Value(const Value&, const Type&)> decode;
  };

  Field Describe(const parquet::StoredField& stored, bool binary_as_string);
  // Parquet has no duration or period, so Arrow stores a bare count and notes what it was.
  void NoteOriginalTypes(Fields& fields, const arrow::FieldVector& originals);
  void ChooseTypes(Fields& fields);
  Field AsStored(Field field) const;
  Column Decode(const Column& column, const Field& field) const;

  std::string name_;
  std::unique_ptr<parquet::StoredFile> source_;
  std::map<int, Encoded> encoded_;  // By field id.
  std::optional<parquet::RangeIndex> index_;
  Fields columns_;
};

}  // namespace calve::input
