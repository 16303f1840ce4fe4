#pragma once

#include "columns/keys/key_set.h"
#include "columns/spill.h"
#include "table/write/row_editor.h"

namespace calve::sync {

// Compares a source's rows with a table's, by their fingerprints. It needs no key: a row that is
// there twice counts twice. Large tables are compared in parts, and all but the first part of the
// source's rows wait on disk.
class Comparison {
 public:
  // Takes the rows of `stored` that match `filter`. The source's rows have exactly these columns.
  Comparison(table::RowEditor& stored, const Fields& columns, BatchStream source,
             const Expr& filter = {});

  // Gives the rows that only the source has. By the end, it has removed those that only the table
  // has.
  std::optional<Batch> Next();
  BatchStream Stream() {
    return [this] { return Next(); };
  }

  int64_t source_rows() const { return source_rows_; }
  int64_t stored_rows() const { return stored_rows_; }

 private:
  struct Part {
    columns::SavedBatches stored;  // Fingerprints and addresses.
    columns::Spill::Run source;
  };

  // Returns the row numbers for each part.
  std::vector<std::vector<int32_t>> Split(const Batch& fingerprints) const;
  void BeginPart();
  void EndPart();

  table::RowEditor& editor_;
  BatchStream source_;
  std::vector<Part> parts_;
  size_t part_ = 0;
  columns::Spill spill_;
  // The current part's distinct rows, and how many of each the source has not shown yet.
  std::optional<columns::KeySet> distinct_;
  std::vector<int32_t> unmatched_;
  std::vector<uint32_t> numbers_;  // Of each stored row, in `distinct_`.
  int64_t source_rows_ = 0;
  int64_t stored_rows_ = 0;
};

}  // namespace calve::sync
