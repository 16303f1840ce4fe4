#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <string>

#include "columns/batch.h"
#include "input/json/inference.h"
#include "input/rejects.h"

namespace calve::input {

// The values and fields that a conversion nulled, left out or rounded, and the rows that had them.
struct ConversionReport {
  enum Kind { kParseFailure, kIgnoredField, kRounding };
  struct Notice {
    Kind kind;
    std::string field;
    std::string file_and_line;
    std::string finding;
    std::string_view outcome;  // Continues `finding` with what became of the value. May be empty.
  };

  int64_t parse_failures = 0;
  std::vector<Notice> notices;  // The first of each kind for each field.
  std::vector<Reject> rows;

  // Adds the count and the notices of `later`, but not its rows.
  void Add(const ConversionReport& later);
};

struct ConversionRules {
  bool strict = false;
  bool needs_every_field = false;
  bool keeps_lossy_rows = false;
  // The ids of the table's fields that may be widened, as in InferredColumns.
  std::set<int> inferred;
  std::set<int> only_null;
  bool has_nanos = false;  // Whether the table can have nanosecond types.
  // Set while the columns are only a guess from the first rows.
  std::optional<Tolerances> guessed;
};

// Thrown for a value or field that would have led to other columns than those guessed.
struct WrongGuess : std::exception {
  explicit WrongGuess(bool outgrows_table = false) : outgrows_table(outgrows_table) {}

  // Whether an existing column of the table may have to be widened.
  bool outgrows_table;
};

using EmitBatch = std::function<void(Batch, ConversionReport)>;

// Turns rows of JSON into batches with a table's columns. Threads may share it.
using ChunkConverter = std::function<void(JsonChunk&, const EmitBatch&)>;
ChunkConverter MakeConverter(const Fields& columns, const ConversionRules& rules);

}  // namespace calve::input
