#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "source/batch_builder.h"
#include "source/odbc_types.h"

namespace calve::odbc {

// Fetches the rows of a statement that has run, in blocks wherever that cuts no value short.
class Cursor {
 public:
  // `can_refetch`: whether the driver gives a value of a block again, in pieces.
  Cursor(std::shared_ptr<const Handle> statement, std::vector<ResultColumn> columns,
         bool can_refetch);
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor();

  const ArrowSchemaPtr& schema() const { return builder_.schema(); }
  std::optional<Batch> Next();

 private:
  struct Binding {
    int64_t width = 0;
    std::vector<char> values;
    std::vector<SQLLEN> lengths;
  };

  void Bind();
  bool FetchBlock();
  bool FetchRow();
  void Finish();
  std::optional<std::string_view> BoundValue(size_t column, size_t row);
  std::optional<std::string_view> WholeValue(size_t column);
  int64_t Add(size_t column, std::optional<std::string_view> value);

  std::shared_ptr<const Handle> statement_;
  std::vector<ResultColumn> columns_;
  bool can_refetch_;
  BatchBuilder builder_;
  std::vector<Binding> bindings_;  // None if rows come one by one.
  std::vector<SQLUSMALLINT> statuses_;
  SQLULEN fetched_rows_ = 0;
  int64_t block_rows_ = 1;
  std::string whole_;
  bool has_ended_ = false;
};

}  // namespace calve::odbc
