#include <algorithm>

#include "input/database/odbc_api.h"

namespace calve::input::odbc {
namespace {

constexpr int64_t kBlockBytes = 8 * kMiB;
constexpr int64_t kMostBlockRows = 4096;
// The buffer size for a value that can be fetched again if it is longer, and the limit otherwise.
constexpr int64_t kUsualBytes = 2 * kKiB;
constexpr int64_t kMostBoundBytes = 256 * kKiB;

bool IsBounded(const ResultColumn& column) {
  return column.bytes > 0 && column.bytes <= kMostBoundBytes;
}

SQLUSMALLINT NumberOf(size_t column) { return static_cast<SQLUSMALLINT>(column + 1); }

class Cursor {
 public:
  Cursor(const Connection& connection, std::shared_ptr<const Handle> statement,
         ResultColumns columns)
      : statement_(std::move(statement)),
        columns_(std::move(columns)),
        cuts_long_values_(connection.can_refetch && connection.dialect == Dialect::kPostgres) {
    if (!columns_.empty() && (cuts_long_values_ || std::ranges::all_of(columns_, IsBounded)))
      Bind();
  }

  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;
  ~Cursor() { SQLFreeStmt(statement_->get(), SQL_UNBIND); }

  bool AddRows(BatchBuilder& out) {
    if (!statement_->Call(SQLFetch)) {
      CheckLaterResults();
      return false;
    }
    if (bindings_.empty()) {
      for (size_t c = 0; c < columns_.size(); ++c) out.Add(c, WholeValue(c));
    } else {
      AddBlock(out);
    }
    return true;
  }

 private:
  struct Binding {
    int64_t width = 0;
    std::vector<char> values;
    std::vector<SQLLEN> lengths;
  };

  void Bind() {
    int64_t row_bytes = 0;
    for (const ResultColumn& column : columns_) {
      const bool is_cut = cuts_long_values_ && (column.bytes == 0 || column.bytes > kUsualBytes);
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
    SetBlockRows(cuts_long_values_ ? 1 : std::ssize(statuses_));
  }

  void SetBlockRows(int64_t rows) {
    block_rows_ = rows;
    statement_->Call(SQLSetStmtAttrW, SQL_ATTR_ROW_ARRAY_SIZE, Number(rows), 0);
  }

  void AddBlock(BatchBuilder& out) {
    // SQLFetch reports success even if a row of the block failed.
    if (std::ranges::count(std::span(statuses_).first(fetched_rows_), SQL_ROW_ERROR) > 0)
      statement_->Throw();
    const int64_t bytes_before = out.bytes;
    for (size_t row = 0; row < fetched_rows_; ++row) {
      for (size_t c = 0; c < columns_.size(); ++c) out.Add(c, BoundValue(c, row));
    }
    if (!cuts_long_values_) return;
    // The driver holds a whole block, long values too, so blocks grow only while rows are short.
    const int64_t fitting = block_rows_ * kBlockBytes / (out.bytes - bytes_before + 1);
    SetBlockRows(std::clamp<int64_t>(fitting, 1, std::min(block_rows_ * 2, std::ssize(statuses_))));
  }

  std::optional<std::string_view> BoundValue(size_t column, size_t row) {
    const Binding& binding = bindings_[column];
    if (binding.lengths[row] == SQL_NULL_DATA) return std::nullopt;
    const SQLLEN length = columns_[column].IsFixed() ? binding.width : binding.lengths[row];
    if (length >= 0 && length <= binding.width - columns_[column].EndBytes())
      return std::string_view(&binding.values[row * binding.width], length);
    if (!cuts_long_values_) {
      Fail(kQuery,
           "column '{}' holds a value longer than the ODBC driver announced; cast it to a longer "
           "type",
           columns_[column].field.name);
    }
    statement_->Call(SQLSetPos, row + 1, SQL_POSITION, SQL_LOCK_NO_CHANGE);
    return WholeValue(column);
  }

  // Fetches a value in pieces. SQLGetData reports the bytes left before each call, if known.
  std::optional<std::string_view> WholeValue(size_t column) {
    const ResultColumn& kind = columns_[column];
    constexpr std::string_view kEarlyEnd("\0\0??", 4);
    constexpr std::string_view kUntouched = kEarlyEnd.substr(2);
    int64_t size = 0;
    for (int64_t room = kUsualBytes;;) {
      whole_.resize(size + room + kind.EndBytes());
      if (kind.c_type == SQL_C_WCHAR) whole_.replace(size + room, kUntouched.size(), kUntouched);
      SQLLEN left = 0;
      if (!statement_->Call(SQLGetData, NumberOf(column), kind.c_type, &whole_[size],
                            room + kind.EndBytes(), &left))
        Fail(kQuery, "the ODBC driver ended a value of column '{}' early", kind.field.name);
      if (left == SQL_NULL_DATA) return std::nullopt;
      if (kind.IsFixed()) left = kind.bytes;
      if (left >= 0 && left <= room) return std::string_view(whole_).substr(0, size + left);
      // A driver may end a part early, so as not to split a surrogate pair.
      if (kind.c_type == SQL_C_WCHAR && whole_.ends_with(kEarlyEnd)) room -= kind.EndBytes();
      size += room;
      room = left == SQL_NO_TOTAL ? size : left - room;
    }
  }

  // A procedure or a batch may go on after its rows, and fail there.
  void CheckLaterResults() const {
    for (SQLSMALLINT columns = 0; statement_->NextResult();) {
      statement_->Call(SQLNumResultCols, &columns);
      if (columns > 0)
        Fail(kQuery, "the statement gives several sets of rows, and calve takes one");
    }
  }

  std::shared_ptr<const Handle> statement_;
  ResultColumns columns_;
  // Whether long values get a small buffer, in blocks of changing size. Only psqlodbc is known to
  // support that. ODBC forbids fetching a value of a forward-only cursor's block again, whatever
  // the driver claims, and contradicts itself on where a block of a new size starts.
  bool cuts_long_values_;
  std::vector<Binding> bindings_;  // Empty if rows are fetched one by one.
  std::vector<SQLUSMALLINT> statuses_;
  SQLULEN fetched_rows_ = 0;
  int64_t block_rows_ = 0;
  std::string whole_;
};

}  // namespace

DriverRows FetchRows(const Connection& connection, std::shared_ptr<const Handle> statement,
                     const ResultColumns& columns) {
  const auto cursor = std::make_shared<Cursor>(connection, std::move(statement), columns);
  return ReadRows({columns.begin(), columns.end()}, std::bind_front(&Cursor::AddRows, cursor));
}

}  // namespace calve::input::odbc
