#pragma once

#include <optional>
#include <vector>

#include "columns/column_builder.h"

namespace calve::columns {

// A result: batches whose columns have exactly the Arrow types of these Iceberg ones.
struct TypedRows {
  Fields columns;
  BatchStream next;
};
using TakeRows = std::function<void(const TypedRows&)>;

// The Iceberg type that holds every value of an Arrow type, if there is one.
std::optional<Type> TypeFor(const ArrowType& type);
// Converts a query's result to Iceberg types. Reserved and repeated column names are kept.
TypedRows WithTypes(RowStream rows);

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

// Builds a result, such as a report or a metadata table, from plain C++ values.
class RowsBuilder {
 public:
  using NamedTypes = std::initializer_list<std::pair<const char*, TypeId>>;

  explicit RowsBuilder(Fields columns);
  RowsBuilder(NamedTypes columns);  // The columns are optional and primitive.

  // A row that is too short gets nulls at its end.
  void Add(Cells row);
  bool empty() const { return batches_.empty() && builder_.size() == 0; }
  // Leaves the builder empty.
  TypedRows Finish();

 private:
  void EndBatch();

  Fields columns_;
  ColumnBuilder builder_;
  int64_t text_bytes_ = 0;  // In `builder_`.
  Batches batches_;
};

}  // namespace calve::columns

namespace calve {
using columns::RowsBuilder, columns::TakeRows, columns::TypedRows;
}  // namespace calve
