#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/column_builder.h"
#include "db/blocking.h"
#include "input/database/choose_types.h"
#include "input/database/source.h"

// The drivers for each kind of database, and what they share.
namespace calve::input {

// A Source that may leave the types of columns open. Its waits heed CheckInterrupt.
using Driver = std::function<LooseRows(const Request&)>;

Driver ConnectPostgres(const std::string& uri, db::Seconds timeout);
Driver ConnectSqlite(const std::string& path);
// Both take what follows the colon.
Driver ConnectOdbc(const std::string& connection_string, db::Seconds timeout);
Driver ConnectAdbc(const std::string& driver_and_options, db::Seconds timeout);

// A source would keep the change of a DELETE … RETURNING even if the export then failed. So an
// export runs between two calls of `set_read_only`, unless the script has a transaction of its own
// open.
Driver WithReadOnlyExports(Driver driver, std::function<void(bool)> set_read_only);
// That function, for a database that has statements for it.
std::function<void(bool)> ReadOnlyBy(Driver driver, bool is_sqlite);

// Adds a value that is not null, as the database sent it, to its column.
using ValueDecoder =
    std::function<void(std::string_view value, const Field&, columns::ColumnBuilder&)>;
void DecodeBytes(std::string_view value, const Field&, columns::ColumnBuilder& out);

// How a column of a result gets here.
struct SourceColumn {
  Field field;
  ValueDecoder decode = DecodeBytes;
  // What to select in its place, if its values would not survive the way. {} is the column.
  std::string expression = "{}";
  // If it holds LooseValues, the types that it may get.
  std::vector<Type> choices;
};
using SourceColumns = std::vector<SourceColumn>;

SourceColumn TypedColumn(Type type, ValueDecoder decode = DecodeBytes,
                         std::string expression = "{}");
// Of numbers without a fixed scale, which `decode` spells out.
SourceColumn NumeralColumn(ValueDecoder decode = DecodeBytes, std::string expression = "{}");

bool StartsWithAny(std::string_view statement, std::initializer_list<std::string_view> keywords);
// Whether the statement can be a subquery.
bool IsSelect(std::string_view statement);
bool NeedsRecast(const SourceColumns& columns);
// The query with each column replaced by its expression.
std::string Recast(const std::string& query, const SourceColumns& columns);

// Gathers values into a batch.
class BatchBuilder {
 public:
  explicit BatchBuilder(SourceColumns columns);

  size_t width() const { return columns_.size(); }
  // How much was added, roughly.
  int64_t bytes() const { return bytes_; }

  void Add(size_t column, std::optional<std::string_view> value) {
    bytes_ += 4 + (value ? std::ssize(*value) : 0);
    if (!value) return builders_[column].AddNull();
    columns_[column].decode(*value, columns_[column].field, builders_[column]);
  }

  // Nothing if no row was added.
  std::optional<Batch> Finish();

 private:
  SourceColumns columns_;
  std::vector<columns::ColumnBuilder> builders_;
  int64_t bytes_ = 0;
};

// `add_rows` adds a few whole rows, or returns false at the end. Without columns it is not called.
LooseRows ReadRows(const SourceColumns& columns, std::function<bool(BatchBuilder&)> add_rows);

// Reads each batch Interruptibly, so the stream must own all that it uses.
BatchStream InterruptibleStream(BatchStream stream, std::function<bool()> cancel);

}  // namespace calve::input
