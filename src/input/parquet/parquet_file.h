#pragma once

#include <map>

#include "parquet/read/field_reader.h"
#include "storage/source_files.h"

namespace calve::input {

// A Parquet file that belongs to no table, so that its columns go by their names and own types.
class ParquetFile {
 public:
  // `columns` are those that an earlier opening found, which spares reading any values for them.
  ParquetFile(const storage::SourceFile& file, bool binary_as_string,
              const Fields* columns = nullptr);

  // What Iceberg has no type for is text if that is exact, and else kForeign.
  const Fields& columns() const { return columns_; }
  int row_groups() const { return source_->footer().row_groups(); }
  // `wanted` are some of the columns, or a projection of them.
  void Read(int row_group, const Fields& wanted, const std::function<void(Batch)>& emit) const;

 private:
  // A leaf whose values calve's reader gives as they are stored, to be decoded one by one.
  struct Encoded {
    Type stored;
    // The types that it may get, best first.
    std::vector<Type> choices;
    // Null if the value does not fit the type.
    std::function<Value(const Value&, const Type&)> decode;
  };

  Field Describe(const parquet::StoredField& stored, bool binary_as_string);
  // Parquet has no duration or period, so Arrow stores a bare count and notes what it was.
  void NoteOriginalTypes(Fields& fields, const arrow::FieldVector& originals);
  void ChooseTypes(Fields& fields);
  Field AsStored(Field field) const;
  Column Decode(const Column& column, const Field& field) const;

  std::string name_;
  std::unique_ptr<parquet::Source> source_;
  std::map<int, Encoded> encoded_;  // By field id.
  Fields columns_;
};

}  // namespace calve::input
