#include "source/odbc_cursor.h"

#include <algorithm>

namespace calve::odbc {
namespace {

constexpr int64_t kBlockBytes = 8 * kMiB;
constexpr int64_t kMostBlockRows = 4096;
// Room for a value that can be fetched again if it needs more, and for one that cannot.
constexpr int64_t kUsualBytes = 2 * kKiB;
constexpr int64_t kMostBoundBytes = 256 * kKiB;

Fields FieldsOf(const std::vector<ResultColumn>& columns) {
  Fields fields;
  for (const ResultColumn& column : columns) fields.push_back(column.field);
  return fields;
}

bool IsBounded(const ResultColumn& column) {
  return column.bytes > 0 && column.bytes <= kMostBoundBytes;
}

SQLUSMALLINT NumberOf(size_t column) { return static_cast<SQLUSMALLINT>(column + 1); }

}  // namespace

Cursor::Cursor(std::shared_ptr<const Handle> statement, std::vector<ResultColumn> columns,
               bool can_refetch)
    : statement_(std::move(statement)),
      columns_(std::move(columns)),
      can_refetch_(can_refetch),
      builder_(FieldsOf(columns_)),
      has_ended_(columns_.empty()) {
  if (!has_ended_ && (can_refetch_ || std::ranges::all_of(columns_, IsBounded))) Bind();
}

Cursor::~Cursor() { SQLFreeStmt(statement_->get(), SQL_UNBIND); }

std::optional<Batch> Cursor::Next() {
  while (!has_ended_ && !builder_.IsFull()) {
    if (!(bindings_.empty() ? FetchRow() : FetchBlock())) Finish();
  }
  return builder_.Finish();
}

// A procedure or a batch may go on after its rows, and fail there.
void Cursor::Finish() {
  has_ended_ = true;
  for (SQLSMALLINT columns = 0; statement_->NextResult();) {
    statement_->Call(SQLNumResultCols, &columns);
    if (columns > 0) Fail(kQuery, "the statement gives several sets of rows, and calve takes one");
  }
}

void Cursor::Bind() {
  int64_t row_bytes = 0;
  for (const ResultColumn& column : columns_) {
    const bool is_cut = can_refetch_ && (column.bytes == 0 || column.bytes > kUsualBytes);
    bindings_.push_back({.width = (is_cut ? kUsualBytes : column.bytes) + column.EndBytes()});
    row_bytes += bindings_.back().width;
  }
  statuses_.resize(std::clamp<int64_t>(kBlockBytes / row_bytes, 1, kMostBlockRows));
  statement_->Call(SQLSetStmtAttrW, SQL_ATTR_ROW_STATUS_PTR, statuses_.data(), 0);
  statement_->Call(SQLSetStmtAttrW, SQL_ATTR_ROWS_FETCHED_PTR, &fetched_rows_, 0);
  for (size_t c = 0; c < columns_.size(); ++c) {
    Binding& binding = bindings_[c];
    binding.values.resize(binding.width * statuses_.size());
    binding.lengths.resize(statuses_.size());
    statement_->Call(SQLBindCol, NumberOf(c), columns_[c].c_type, binding.values.data(),
                     binding.width, binding.lengths.data());
  }
}

bool Cursor::FetchBlock() {
  statement_->Call(SQLSetStmtAttrW, SQL_ATTR_ROW_ARRAY_SIZE, Number(block_rows_), 0);
  if (!statement_->Call(SQLFetch)) return false;
  // A block with a failed row counts as a success.
  if (std::ranges::count(std::span(statuses_).first(fetched_rows_), SQL_ROW_ERROR) > 0)
    statement_->Throw();
  int64_t bytes = 1;
  for (size_t row = 0; row < fetched_rows_; ++row) {
    for (size_t c = 0; c < columns_.size(); ++c) bytes += Add(c, BoundValue(c, row));
  }
  // The driver holds a whole block, long values and all, so blocks grow only while rows are short.
  block_rows_ = std::clamp<int64_t>(block_rows_ * kBlockBytes / bytes, 1,
                                    std::min(block_rows_ * 2, std::ssize(statuses_)));
  return true;
}

bool Cursor::FetchRow() {
  if (!statement_->Call(SQLFetch)) return false;
  for (size_t c = 0; c < columns_.size(); ++c) Add(c, WholeValue(c));
  return true;
}

std::optional<std::string_view> Cursor::BoundValue(size_t column, size_t row) {
  const Binding& binding = bindings_[column];
  if (binding.lengths[row] == SQL_NULL_DATA) return std::nullopt;
  const SQLLEN length = columns_[column].IsFixed() ? binding.width : binding.lengths[row];
  if (length >= 0 && length <= binding.width - columns_[column].EndBytes())
    return std::string_view(&binding.values[row * binding.width], length);
  if (!can_refetch_) {
    Fail(
        kQuery,
        "column '{}' holds a value longer than the ODBC driver announced; cast it to a longer type",
        columns_[column].field.name);
  }
  statement_->Call(SQLSetPos, row + 1, SQL_POSITION, SQL_LOCK_NO_CHANGE);
  return WholeValue(column);
}

// Each call tells how much there was left before it, if the driver knows.
std::optional<std::string_view> Cursor::WholeValue(size_t column) {
  const ResultColumn& kind = columns_[column];
  int64_t size = 0;
  for (int64_t room = kUsualBytes;;) {
    whole_.resize(size + room + kind.EndBytes());
    SQLLEN left = 0;
    if (!statement_->Call(SQLGetData, NumberOf(column), kind.c_type, &whole_[size],
                          room + kind.EndBytes(), &left))
      Fail(kQuery, "the ODBC driver ended a value of column '{}' early", kind.field.name);
    if (left == SQL_NULL_DATA) return std::nullopt;
    if (kind.IsFixed()) left = kind.bytes;
    if (left >= 0 && left <= room) return std::string_view(whole_).substr(0, size + left);
    size += room;
    room = left == SQL_NO_TOTAL ? size : left - room;
  }
}

int64_t Cursor::Add(size_t column, std::optional<std::string_view> value) {
  if (value) {
    columns_[column].Decode(*value, builder_[column]);
  } else {
    builder_[column].AddNull();
  }
  const int64_t bytes = 4 + std::ssize(value.value_or(""));
  builder_.Count(bytes);
  return bytes;
}

}  // namespace calve::odbc
