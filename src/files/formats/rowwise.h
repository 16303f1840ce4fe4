#pragma once

#include "columns/column_builder.h"
#include "files/formats/stored_rows.h"

// What the formats that are decoded value by value have in common.
namespace calve::files {

// Takes a file's values for one of the table's fields. Each Add fails unless the field's type is
// the stored one, or one that it may have been promoted to.
class FieldSink {
 public:
  FieldSink(const Field& field, const columns::StoredField& stored, columns::ColumnBuilder& builder,
            int64_t& room);

  const Field& field() const { return *field_; }
  // A variant counts as the struct that stores it.
  bool IsNested() const { return field_->type.IsNested() || field_->type.id == TypeId::kVariant; }
  int column() const { return column_; }  // That of its StoredField.
  // A list's element, a map's key and value, or those fields of a struct that the file has, in the
  // file's order.
  std::vector<FieldSink>& children() { return children_; }

  void AddNull();
  void AddBoolean(bool value);
  void AddInteger(int64_t value);
  void AddFloating(double value, bool is_single);
  void AddDecimal(Int128 unscaled, int scale);
  // Since 1970, or since midnight.
  void AddNanos(Int128 nanos);
  void AddBytes(std::string_view bytes);
  // A struct, list or map begins before its children are added, and ends after them.
  void Begin();
  void End();

  void Require(bool fits) const {
    if (!fits) columns::FailOnStoredType(*field_);
  }

 private:
  void AddInRange(Int128 number);
  void Charge(size_t bytes);

  const Field* field_;
  int column_;
  columns::ColumnBuilder* builder_;
  int64_t* room_;  // The bytes that the window may still take.
  bool is_key_ = false;
  std::vector<FieldSink> children_;
};

// Gives the next few rows of a row group to the sinks, and returns how many.
using RunDecoder = std::function<int64_t()>;

class RowwiseFile : public StoredRows {
 public:
  int row_groups() const final { return static_cast<int>(first_rows_.size()) - 1; }
  int64_t FirstRow(int row_group) const final { return first_rows_[row_group]; }
  OpenRowGroup Open(int row_group, const std::vector<WantedColumn>& columns) const final;

 protected:
  void AddRowGroup(int64_t rows);
  // The sinks are in the file's order, and outlive the result. Several may be for one column.
  virtual RunDecoder Decode(int row_group, std::vector<FieldSink>& columns) const = 0;

 private:
  std::vector<int64_t> first_rows_ = {0};
};

}  // namespace calve::files
