#include <arrow-adbc/adbc_driver_manager.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <cstring>

#include "base/arrow_status.h"
#include "base/time/calendar.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "input/database/driver.h"
#include "input/database/secrets.h"
#include "storage/location.h"

namespace calve::input {
namespace {

// PostgreSQL's driver flattens an array of several dimensions. SQL cannot raise an error, so the
// query casts a text to boolean on meeting one: this mark, the column's name in hex, and a colon.
constexpr std::string_view kArrayMark = "calve:array:";

// Owns an ADBC struct, and releases it.
template <class T, AdbcStatusCode (*kRelease)(T*, AdbcError*)>
struct AdbcHandle : T {
  AdbcHandle() : T{} {}
  AdbcHandle(const AdbcHandle&) = delete;
  AdbcHandle& operator=(const AdbcHandle&) = delete;
  ~AdbcHandle() {
    if (this->private_data != nullptr) kRelease(this, nullptr);
  }
};

class Connection {
 public:
  // `address` is "DRIVER?name=value&connection.name=value&statement.name=value".
  explicit Connection(const std::string& address) {
    const size_t mark = std::min(address.find('?'), address.size());
    options_["database"]["driver"] = ExpandVariables(address.substr(0, mark));
    for (const std::string& pair : Split(address.substr(std::min(mark + 1, address.size())), '&')) {
      if (pair.empty()) continue;
      const size_t equals = pair.find('=');
      if (equals == std::string::npos)
        Fail(kInvalid,
             "an ADBC option has no value; write NAME=VALUE, and put a value that holds & in a "
             "${{VARIABLE}}");
      const std::string name = pair.substr(0, equals);
      const std::string value = ExpandVariables(pair.substr(equals + 1));
      secrets_.Add(name, value);
      const std::string level = Split(name, '.')[0];
      if (level != name && (level == "connection" || level == "statement")) {
        options_[level][name.substr(level.size() + 1)] = value;
      } else {
        options_["database"][name] = value;
      }
    }
  }

  void Open() {
    Call(AdbcDatabaseNew, &database_);
    Call(AdbcDriverManagerDatabaseSetLoadFlags, &database_, ADBC_LOAD_FLAG_DEFAULT);
    SetOptions("database", AdbcDatabaseSetOption, &database_);
    Call(AdbcDatabaseInit, &database_);
    Call(AdbcConnectionNew, &connection_);
    SetOptions("connection", AdbcConnectionSetOption, &connection_);
    Call(AdbcConnectionInit, &connection_, &database_);
  }

  bool IsFor(const char* database) {
    return Contains(Lower(storage::BaseName(options_["database"]["driver"])), database);
  }

  // Not every driver supports this, so a failure is ignored.
  void TrySetReadOnly(bool on) {
    AdbcConnectionSetOption(&connection_, ADBC_CONNECTION_OPTION_READ_ONLY, on ? "true" : "false",
                            nullptr);
  }

  void Prepare(AdbcStatement* statement, const std::string& text) {
    Call(AdbcStatementNew, &connection_, statement);
    SetOptions("statement", AdbcStatementSetOption, statement);
    Call(AdbcStatementSetSqlQuery, statement, text.c_str());
  }

  template <class Function, class... Arguments>
  void Call(Function function, Arguments... arguments) const {
    AdbcError error{};
    const AdbcStatusCode status = function(arguments..., &error);
    const std::string message = error.message != nullptr ? error.message : "";
    const std::string state(error.sqlstate, strnlen(error.sqlstate, sizeof error.sqlstate));
    if (error.release != nullptr) error.release(&error);
    if (status == ADBC_STATUS_OK) return;
    Throw(status == ADBC_STATUS_TIMEOUT ? "HYT00" : state,
          message.empty() ? AdbcStatusCodeMessage(status) : message);
  }

  // Unwraps a result. Its error comes from the driver, so secrets are removed from it.
  template <class T>
  T FromStream(arrow::Result<T> result) const {
    try {
      return Unwrap(std::move(result));
    } catch (const Error& error) {
      Throw("", error.what());
    }
  }

 private:
  [[noreturn]] void Throw(std::string_view state, std::string_view message) const {
    if (const size_t at = message.find(kArrayMark); at != std::string_view::npos) {
      if (const auto column = FromHex(Split(message.substr(at + kArrayMark.size()), ':')[0]))
        RefuseValue(*column, "an array of several dimensions", "a list");
    }
    // PostgreSQL's driver appends the query as calve has rewritten it, which would only confuse.
    secrets_.FailRedacted("ADBC", state, message.substr(0, message.find("Query was:")));
  }

  template <class Function, class Target>
  void SetOptions(const std::string& level, Function set, Target* target) {
    for (const auto& [name, value] : options_[level])
      Call(set, target, name.c_str(), value.c_str());
  }

  std::map<std::string, Properties> options_;
  Secrets secrets_;
  AdbcHandle<AdbcDatabase, AdbcDatabaseRelease> database_;
  AdbcHandle<AdbcConnection, AdbcConnectionRelease> connection_;
};

// PostgreSQL's driver lets infinity overflow into the first 30 years of the type's range.
template <class T>
void RefuseOverflow(const arrow::ArrayData& column, const std::string& name, T ticks_per_day) {
  const columns::Numbers<T> values(column);
  for (int64_t row = 0; row < column.length; ++row) {
    if (values[row] <= std::numeric_limits<T>::min() + (10'957 * ticks_per_day) &&
        columns::IsValid(column, row))
      RefuseValue(name, "infinity", "a date or timestamp");
  }
}

void RefuseInfinity(const arrow::ArrayData& column, const std::string& name) {
  const auto* timestamp = dynamic_cast<const arrow::TimestampType*>(column.type.get());
  if (timestamp != nullptr && timestamp->unit() == arrow::TimeUnit::MICRO)
    RefuseOverflow<int64_t>(column, name, kSecondsPerDay * kMicrosPerSecond);
  if (column.type->id() == arrow::Type::DATE32) RefuseOverflow<int32_t>(column, name, 1);
  for (const Column& child : column.child_data) RefuseInfinity(*child, name);
}

class Execution {
 public:
  Execution(std::shared_ptr<Connection> connection, const std::string& text)
      : connection_(std::move(connection)) {
    connection_->Prepare(&statement_, text);
  }

  // Returns the result's schema without running the statement.
  ArrowSchemaPtr Describe() {
    ArrowSchema schema{};
    connection_->Call(AdbcStatementExecuteSchema, &statement_, &schema);
    return connection_->FromStream(arrow::ImportSchema(&schema));
  }

  ArrowSchemaPtr Start() {
    ArrowArrayStream stream{};
    connection_->Call(AdbcStatementExecuteQuery, &statement_, &stream, nullptr);
    reader_ = connection_->FromStream(arrow::ImportRecordBatchReader(&stream));
    return reader_->schema();
  }

  std::optional<Batch> Next() {
    const auto rows = connection_->FromStream(reader_->Next());
    if (rows == nullptr) return std::nullopt;
    for (int i = 0; i < rows->num_columns(); ++i)
      RefuseInfinity(*rows->column_data(i), rows->column_name(i));
    return columns::FromRecordBatch(*rows);
  }

  bool Cancel() { return AdbcStatementCancel(&statement_, nullptr) == ADBC_STATUS_OK; }

 private:
  std::shared_ptr<Connection> connection_;
  AdbcHandle<AdbcStatement, AdbcStatementRelease> statement_;
  std::shared_ptr<arrow::RecordBatchReader> reader_;
};

DriverRows RunAdbc(const std::shared_ptr<Connection>& connection, const std::string& statement) {
  const auto execution = std::make_shared<Execution>(connection, statement);
  const auto cancel = [execution] { return execution->Cancel(); };
  const ArrowSchemaPtr schema =
      db::Interruptibly([execution] { return execution->Start(); }, cancel);
  DriverRows result;
  arrow::FieldVector fields = schema->fields();
  for (int i = 0; i < std::ssize(fields); ++i) {
    // PostgreSQL's driver hands numerics over as text.
    if (columns::MetadataOf(*fields[i], "ADBC:postgresql:typname") == "numeric")
      result.choices[i] = {kFittingDecimal};
    // A column that is required in its table may still be null after an outer join.
    fields[i] = fields[i]->WithNullable(true);
  }
  result.rows = {.schema = arrow::schema(fields),
                 .next = InterruptibleStream([execution] { return execution->Next(); }, cancel)};
  // Some drivers run a statement only as its stream is read.
  while (fields.empty() && result.rows.next()) continue;
  return result;
}

// PostgreSQL's driver gives money as cents, a large oid as a negative number, and rare types as raw
// bytes. For arrays, see kArrayMark.
std::string PostgresExpressionFor(const arrow::Field& field) {
  const bool is_array = field.type()->id() == arrow::Type::LIST;
  const arrow::Field& item = is_array ? *field.type()->field(0) : field;
  const std::string name = columns::MetadataOf(item, "POSTGRESQL:type");
  const bool is_raw =
      !columns::MetadataOf(item, "ADBC:postgresql:typname").empty() && name != "numeric";
  const char* type = name == "money" ? "numeric"
                     : name == "oid" ? "bigint"
                     : is_raw        ? "text"
                                     : nullptr;
  const std::string value =
      type != nullptr ? Format("CAST({{0}} AS {}{})", type, is_array ? "[]" : "") : "{0}";
  if (!is_array) return type != nullptr ? value : "{}";
  // The server joins the two halves of the mark, so a message that quotes the query lacks it.
  return "CASE WHEN CASE WHEN array_ndims({0}) > 1 THEN CAST('calve:' || 'array:" +
         ToHex(field.name()) + ":' || array_dims({0}) AS boolean) ELSE true END THEN " + value +
         " END";
}

DriverRows RunOnPostgres(const std::shared_ptr<Connection>& connection, const std::string& query) {
  const ArrowSchemaPtr schema =
      db::Interruptibly([=] { return Execution(connection, query).Describe(); });
  SourceColumns columns;
  for (const auto& field : schema->fields())
    columns.push_back({.expression = PostgresExpressionFor(*field)});
  if (!NeedsRecast(columns)) return RunAdbc(connection, query);
  DriverRows result = RunAdbc(connection, Recast(query, columns));
  result.rows.schema = Unwrap(result.rows.schema->WithNames(schema->field_names()));
  return result;
}

DriverRows RunOnSqlite(const std::shared_ptr<Connection>& connection, const std::string& query) {
  const ArrowSchemaPtr names =
      RunAdbc(connection, Format("SELECT * FROM ({}\n) LIMIT 0", query)).rows.schema;
  SourceColumns columns;
  for (const auto& field : names->fields())
    columns.push_back(SqliteColumn(field->name(), "", /*is_tagged=*/true));
  const BatchStream next = RunAdbc(connection, WithTaggedValues(query, columns.size())).rows.next;
  return ReadRows(columns, [next](BatchBuilder& out) {
    const std::optional<Batch> batch = next();
    for (size_t i = 0; batch && batch->rows > 0 && i < out.width(); ++i) {
      const columns::ByteStrings tagged(*batch->columns[i]);
      for (int64_t row = 0; row < batch->rows; ++row) out.Add(i, tagged[row]);
    }
    return batch.has_value();
  });
}

}  // namespace

Driver ConnectAdbc(const std::string& driver_and_options, db::Seconds timeout) {
  const InterruptScope deadline = db::AnswerWithin(timeout, "the ADBC driver's server");
  const auto connection = std::make_shared<Connection>(driver_and_options);
  db::Interruptibly([connection] { connection->Open(); });
  const bool is_sqlite = connection->IsFor("sqlite");
  const auto select = is_sqlite                       ? RunOnSqlite
                      : connection->IsFor("postgres") ? RunOnPostgres
                                                      : RunAdbc;
  const Driver driver = [connection, select](const SourceRequest& request) {
    return (IsSelect(request.statement) ? select : RunAdbc)(connection, request.statement);
  };
  // The SQLite and PostgreSQL drivers lack ADBC's read-only option.
  if (select != RunAdbc)
    return WithReadOnlyExports(driver, ReadOnlyByStatements(driver, is_sqlite));
  return WithReadOnlyExports(driver, std::bind_front(&Connection::TrySetReadOnly, connection));
}

}  // namespace calve::input
