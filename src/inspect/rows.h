#pragma once

#include "columns/column.h"
#include "columns/column_builder.h"
#include "columns/typed_rows.h"
#include "format/metadata.h"

// Builds the rows of metadata tables and listings from plain C++ values.
namespace calve::inspect {

// A value of any type. The parts of a struct are its fields, those of a list its elements, and
// those of a map its keys and values in turn.
struct Cell {
  Cell() = default;
  Cell(Value value) : value(std::move(value)) {}
  Cell(std::string text) : value(std::move(text)) {}
  Cell(std::vector<Cell> parts) : parts(std::move(parts)) {}
  template <std::integral T>
  Cell(T number) : value(std::conditional_t<std::is_same_v<T, bool>, bool, int64_t>(number)) {}
  template <class T>
  Cell(const std::optional<T>& maybe) : Cell(maybe ? Cell(*maybe) : Cell()) {}

  Value value;
  std::optional<std::vector<Cell>> parts;
};
using Cells = std::vector<Cell>;

inline Cell TextOrNull(const std::string& text) { return text.empty() ? Cell() : Cell(text); }
inline Value TimeOf(int64_t timestamp_ms) {
  return FromInteger(Int128{timestamp_ms} * 1000, Primitive(TypeId::kTimestampTz));
}

class RowsBuilder {
 public:
  explicit RowsBuilder(Fields columns)
      : rows_{.columns = WithIds(std::move(columns))},
        builder_({.type = StructOf(rows_.columns)}) {}

  void Add(Cells row) {
    // Arrow's offsets have 32 bits, so a batch must stay small.
    constexpr int64_t kBatchRows = 4096;
    AddTo(builder_, Cell(std::move(row)));
    if (builder_.size() == kBatchRows) EndBatch();
  }

  columns::TypedRows Finish() {
    if (builder_.size() > 0) EndBatch();
    rows_.next = columns::StreamOf(std::move(batches_));
    return std::move(rows_);
  }

 private:
  static Fields WithIds(Fields columns) {
    int last_id = 0;
    AssignIds(columns, last_id);
    return columns;
  }

  static void AddTo(columns::ColumnBuilder& builder, const Cell& cell) {
    if (!cell.parts) return IsNull(cell.value) ? builder.AddNull() : builder.Add(cell.value);
    std::vector<columns::ColumnBuilder>& children = builder.children();
    for (size_t i = 0; i < cell.parts->size(); ++i)
      AddTo(children[i % children.size()], (*cell.parts)[i]);
    builder.EndNested();
  }

  void EndBatch() {
    const Column all = builder_.Finish();
    batches_.push_back({.rows = all->length, .columns = all->child_data});
  }

  columns::TypedRows rows_;
  columns::ColumnBuilder builder_;
  Batches batches_;
};

}  // namespace calve::inspect
