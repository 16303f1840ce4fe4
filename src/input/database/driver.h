#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/column_builder.h"
#include "db/blocking.h"
#include "input/database/source.h"

// The drivers for each kind of database, and what they share.
namespace calve::input {

// A view of a value whose column has no type yet. It is stored as a Tag byte and then the value,
// except that a kNumeral is decimal text with no tag.
class UntypedValue {
 public:
  enum Tag : char { kInteger, kReal, kText, kBlob, kNumeral };

  explicit UntypedValue(std::string_view stored);

  Tag tag() const { return tag_; }
  bool IsNumber() const { return tag_ != kText && tag_ != kBlob; }

  // Returns the same value in a primitive type, or null if anything would be lost.
  Value As(const Type& type) const;
  // A real is printed with the fewest digits that identify it, which are usually the ones typed in.
  std::string Text() const;
  // Returns a short form of the value for messages.
  std::string Describe() const;

 private:
  Tag tag_ = kNumeral;
  std::string_view bytes_;
};

// As one of a column's choices, this stands for a decimal with as many places as its values have.
inline const Type kFittingDecimal{.id = TypeId::kDecimal};

// A driver's rows, in which some columns may be untyped: all of SQLite's, and numerics without a
// scale. An untyped column is a binary column of UntypedValues.
struct DriverRows {
  RowStream rows;
  // For each untyped column, by position, the types that it may get, best first.
  std::map<int, std::vector<Type>> choices;
};

// Gives each untyped column the declared type of the table's column of that name, or else the first
// choice that holds every value unchanged. To find that, all rows are read into a temporary file.
RowStream ChooseTypes(DriverRows source, const SourceRequest& request, Runtime& runtime);

// Like a Source, but it may leave columns untyped. It must call CheckInterrupt while it waits.
using Driver = std::function<DriverRows(const SourceRequest&)>;

Driver ConnectPostgres(const std::string& uri, db::Seconds timeout);
Driver ConnectSqlite(const std::string& path);
// These two take the part of the address after "odbc:" or "adbc:".
Driver ConnectOdbc(const std::string& connection_string, db::Seconds timeout);
Driver ConnectAdbc(const std::string& driver_and_options, db::Seconds timeout);

// Makes the connection read-only for each export, unless the script has opened its own transaction.
// Otherwise the source would commit a DELETE … RETURNING even if the export then failed.
Driver WithReadOnlyExports(Driver driver, std::function<void(bool)> set_read_only);
// Returns a `set_read_only` that runs SQL statements, for SQLite or else PostgreSQL.
std::function<void(bool)> ReadOnlyByStatements(Driver driver, bool is_sqlite);

// Adds a value that is not null, as the database sent it, to its column.
using ValueDecoder =
    std::function<void(std::string_view value, const Field&, columns::ColumnBuilder&)>;
void DecodeBytes(std::string_view value, const Field&, columns::ColumnBuilder& out);

class UnfitValue : public Error {
 public:
  UnfitValue(const std::string& message, std::string_view column)
      : Error(kInvalid, message), column(column) {}

  std::string column;
};

// Throws an UnfitValue, and suggests a cast that keeps the value.
[[noreturn]] void RefuseValue(std::string_view column, std::string_view value,
                              std::string_view type);

// A column of a query's result, and how to fetch and decode its values.
struct SourceColumn {
  Field field;
  ValueDecoder decode = DecodeBytes;
  // The SQL to select instead, if the driver would change the values. {} stands for the column.
  std::string expression = "{}";
  // For an untyped column, the types that it may get, best first.
  std::vector<Type> choices;
};
using SourceColumns = std::vector<SourceColumn>;

SourceColumn TypedColumn(Type type, ValueDecoder decode = DecodeBytes,
                         std::string expression = "{}");
// An untyped column of numbers without a fixed scale. `decode` must add each as decimal text.
SourceColumn NumeralColumn(ValueDecoder decode = DecodeBytes, std::string expression = "{}");

bool StartsWithAny(std::string_view statement, std::initializer_list<std::string_view> keywords);
// Whether the statement can be a subquery.
bool IsSelect(std::string_view statement);
bool NeedsRecast(const SourceColumns& columns);
// The query with each column replaced by its expression.
std::string Recast(const std::string& query, const SourceColumns& columns);

// SQLite keeps any value in any column, but its ODBC and ADBC drivers force each into the column's
// type, and round reals. So this wraps the query in one that returns each value as text, tagged
// with its storage class. The columns then get their types as those of a SQLite file do.
std::string WithTaggedValues(const std::string& query, size_t columns);
// An untyped column of SQLite. `declared` is its type in lower case, or empty.
SourceColumn SqliteColumn(const std::string& name, const std::string& declared, bool is_tagged);

// Gathers values into a batch.
struct BatchBuilder {
  SourceColumns sources;
  std::vector<columns::ColumnBuilder> builders;
  int64_t bytes = 0;  // The approximate size of the values so far.

  size_t width() const { return sources.size(); }

  void Add(size_t column, std::optional<std::string_view> value) {
    if (value) return AddValue(column, *value);
    bytes += 4;
    builders[column].AddNull();
  }
  // The compiler passes an optional through memory, which costs more than decoding a number.
  void AddValue(size_t column, std::string_view value) {
    bytes += 4 + std::ssize(value);
    sources[column].decode(value, sources[column].field, builders[column]);
  }
};

// Makes batches from calls of `add_rows`, which adds a few whole rows or returns false at the end.
// It is never called if there are no columns.
DriverRows ReadRows(const SourceColumns& columns, std::function<bool(BatchBuilder&)> add_rows);

// Reads each batch through db::Interruptibly, so the stream must own all that it uses.
BatchStream InterruptibleStream(BatchStream stream, std::function<bool()> cancel);

}  // namespace calve::input
