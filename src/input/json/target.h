#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "columns/column_builder.h"
#include "columns/typing/conform.h"
#include "input/json/row_converter.h"

namespace calve::input {

struct Target;

// A JSON key that was seen in a struct, and the field that it maps to.
struct Key {
  explicit Key(std::string_view name) : name(name) {
    const auto needs_escape = [](uint8_t c) { return c < ' ' || c == '"' || c == '\\'; };
    if (name.size() >= sizeof start || std::ranges::any_of(name, needs_escape)) return;
    const std::string closed = this->name + '"';
    std::memcpy(&start, closed.data(), closed.size());
    std::memset(&start_mask, 0xFF, closed.size());
  }

  // Whether the parser's padded text starts with the name and its closing quote. Long names and
  // those that need an escape never match.
  bool Starts(const char* text) const { return (Load<Int128>(text) & start_mask) == start; }

  std::string name;
  Int128 start = 1;
  Int128 start_mask = 0;
  Target* target = nullptr;  // nullptr if it has no field.
  bool exact = false;
  Key* next = nullptr;  // The key that followed this one last time, and likely will again.
};

// A field of the table, with the builder and the state needed to fill it.
struct Target {
  Target(const Field& field, columns::ColumnBuilder& builder, table::FieldPath path,
         const ConversionRules& rules);

  bool Tolerates(columns::Kinds kinds) const { return (tolerated & kinds) == kinds; }
  // Keys without a field are remembered only up to a limit, as they may never repeat. Past that,
  // this returns nullptr.
  Key* FindKey(std::string_view key_name);
  // Adds an ISO 8601 time that fits a microsecond column exactly. Returns false for anything else.
  bool AddIsoTime(std::string_view text);

  const Field& field;
  columns::FieldMatcher matcher{field.type.fields};
  columns::ColumnBuilder& builder;
  std::string name;
  columns::Kinds tolerated = columns::kAllKinds;
  bool is_only_null = false;
  columns::Kinds widening = 0;  // The kinds of value that could widen the column.
  std::vector<Target> children;
  std::vector<const Target*> required_children;
  std::unordered_map<std::string, Key> keys;
  Key* first_key = nullptr;
  const Key* filled_by = nullptr;  // The key that gave the field its last value.
};

// Whether the token is the double's shortest form, which is how most programs print it.
bool IsShortest(double number, std::string_view token);

// Adds all rows of a chunk to `root`, whose builder must be empty, if each value fits its field
// as it stands. Otherwise, or past `most_rows`, it returns false and has added none. It skips
// simdjson's index and iterators, with which converting such rows takes about 1.7 times as long.
bool AddUsualRows(JsonChunk& chunk, Target& root, int64_t most_rows);

}  // namespace calve::input
