#include <algorithm>

#include "base/time/calendar.h"
#include "input/database/odbc_api.h"

namespace calve::input::odbc {
namespace {

using enum TypeId;

// SQL Server's own types.
constexpr SQLSMALLINT kTimeWithFraction = -154;
constexpr SQLSMALLINT kTimestampWithOffset = -155;

struct Description {
  std::string name;
  SQLSMALLINT type = 0;
  std::string type_name;  // In lower case.
  int64_t size = 0;
  SQLSMALLINT scale = 0;
  bool is_unsigned = false;

  // ODBC has no types with a zone, so only the name tells.
  bool HasZone() const {
    return type_name.ends_with("tz") ||
           (Contains(type_name, "zone") && !Contains(type_name, "without"));
  }
};

void DecodeWide(std::string_view value, const Field& field, columns::ColumnBuilder& out) {
  std::string text;
  if (!Narrow(value, text))
    Fail(kInvalid, "column '{}' holds text that is not Unicode; cast it to binary", field.name);
  out.AddBytes(text);
}

void DecodeText(std::string_view value, const Field& field, columns::ColumnBuilder& out) {
  const bool is_bit = field.type.id == kBoolean && (value == "0" || value == "1");
  const Value parsed = is_bit ? Value(value == "1") : FromText(Trim(value), field.type);
  if (IsNull(parsed)) RefuseValue(field.name, Quote(value, '\''), ToString(field.type));
  if (field.type.HasZone() && !ParseMoment(Trim(value))->has_offset) {
    Fail(kInvalid,
         "the driver leaves out the time zone of column '{}'; cast it to VARCHAR, or to a "
         "timestamp in UTC",
         field.name);
  }
  out.Add(parsed);
}

// A column whose C values have the same bytes as its Arrow values.
ResultColumn Plain(format::TypeId type, SQLSMALLINT c_type, int64_t bytes) {
  return {TypedColumn(Primitive(type)), c_type, bytes};
}

// A column that is fetched as text, since ODBC's C structs drop digits, fractions and offsets.
ResultColumn ViaText(Type type) {
  return {TypedColumn(std::move(type), DecodeText), SQL_C_CHAR, 63};
}

ResultColumn UnscaledNumber(int64_t digits) {
  return {NumeralColumn(), SQL_C_CHAR, std::clamp<int64_t>(digits, 60, 2000) + 3};
}

ResultColumn ForDecimal(const Description& given, Dialect dialect) {
  // psqlodbc reports this precision and scale for a numeric that has none.
  const bool is_guess = dialect == Dialect::kPostgres && given.size == 28 && given.scale == 6;
  if (is_guess || given.size < 1 || given.size > kMostDecimalDigits || given.scale < 0 ||
      given.scale > given.size) {
    return UnscaledNumber(given.size);
  }
  return ViaText(Decimal(static_cast<int>(given.size), given.scale));
}

ResultColumn ForType(const Description& given, Dialect dialect) {
  if (given.type == SQL_BIT || given.type_name == "bool" || given.type_name == "boolean")
    return Plain(kBoolean, SQL_C_BIT, 1);
  switch (given.type) {
    case SQL_TINYINT:
    case SQL_SMALLINT:
      return Plain(kInt, SQL_C_SLONG, 4);
    case SQL_INTEGER:
      return given.is_unsigned ? ViaText(Primitive(kLong)) : Plain(kInt, SQL_C_SLONG, 4);
    case SQL_BIGINT:
      return given.is_unsigned ? ViaText(Decimal(20, 0)) : Plain(kLong, SQL_C_SBIGINT, 8);
    case SQL_REAL:  // Vertica has only doubles, whatever they are called.
      if (dialect != Dialect::kVertica) return Plain(kFloat, SQL_C_FLOAT, 4);
      [[fallthrough]];
    case SQL_FLOAT:
    case SQL_DOUBLE:
      return Plain(kDouble, SQL_C_DOUBLE, 8);
    case SQL_DECIMAL:
    case SQL_NUMERIC:
      return ForDecimal(given, dialect);
    case SQL_TYPE_DATE:
      return ViaText(Primitive(kDate));
    case SQL_TYPE_TIME:
    case kTimeWithFraction:
      return ViaText(Primitive(kTime));
    case SQL_TYPE_TIMESTAMP:
      return ViaText(Primitive(given.HasZone() ? kTimestampTz : kTimestamp));
    case kTimestampWithOffset:
      return ViaText(Primitive(kTimestampTz));
    case SQL_GUID:
      return ViaText(Primitive(kUuid));
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
      return Plain(kBinary, SQL_C_BINARY, given.size);
    default:  // A character may take two UTF-16 units.
      return {TypedColumn(Primitive(kString), DecodeWide), SQL_C_WCHAR, 4 * given.size};
  }
}

// SQLite keeps a value of any size and kind in any column. Its driver would silently truncate one
// to the declared C type, or make it null.
ResultColumn ForSqlite(ResultColumn column) {
  const Type& type = column.field.type;
  if (column.IsFixed()) column = ViaText(type.IsInteger() ? Primitive(kLong) : type);
  column.bytes = 0;
  return column;
}

// The PostgreSQL and Vertica drivers drop a timestamp's offset. psqlodbc also turns infinity and
// years BC into other dates, and money into a float. So such columns are cast on the server. The
// session's time zone is not changed, as the query may depend on it.
ResultColumn Plan(const Description& given, Dialect dialect) {
  if (given.type == SQL_TYPE_TIME && given.HasZone()) {
    Fail(kInvalid, "column '{}' is a time with a zone, which ODBC would drop; cast it to VARCHAR",
         given.name);
  }
  ResultColumn column = ForType(given, dialect);
  if (dialect == Dialect::kSqlite) column = ForSqlite(column);
  const Type& type = column.field.type;
  if (CanRecast(dialect) && type.HasZone()) {
    column.expression = "CAST({} AT TIME ZONE 'UTC' AS VARCHAR(50)) || ' UTC'";
  } else if (dialect == Dialect::kPostgres && (type.id == kDate || type.IsTimestamp())) {
    column.expression = "CAST({} AS VARCHAR(60))";
  } else if (dialect == Dialect::kPostgres && given.type_name == "money") {
    column = UnscaledNumber(0);
    column.expression = "CAST({} AS NUMERIC)";
  }
  column.field.name = given.name;
  return column;
}

Description DescribeColumn(const Handle& statement, SQLSMALLINT number) {
  constexpr SQLSMALLINT kLongestName = 1024;
  Description given;
  WideText name(kLongestName + 1);
  WideText type_name(kLongestName + 1);
  SQLSMALLINT name_length = 0;
  SQLULEN size = 0;
  SQLSMALLINT ignored = 0;
  SQLLEN is_unsigned = 0;
  statement.Call(SQLDescribeColW, number, name.data(), kLongestName, &name_length, &given.type,
                 &size, &given.scale, &ignored);
  if (name_length >= kLongestName)
    Fail(kInvalid, "the name of column {} is too long; give it another with AS", number);
  statement.Call(SQLColAttributeW, number, SQL_DESC_TYPE_NAME, type_name.data(), kLongestName,
                 &ignored, nullptr);
  statement.Call(SQLColAttributeW, number, SQL_DESC_UNSIGNED, nullptr, 0, nullptr, &is_unsigned);
  given.name = Narrow(name);
  given.type_name = Lower(Narrow(type_name));
  // The size of a long type is often a setting, not a limit.
  const bool is_long = given.type == SQL_LONGVARCHAR || given.type == SQL_WLONGVARCHAR ||
                       given.type == SQL_LONGVARBINARY;
  given.size = !is_long && size <= INT32_MAX ? static_cast<int64_t>(size) : 0;
  given.is_unsigned = is_unsigned == SQL_TRUE;
  return given;
}

}  // namespace

ResultColumns DescribeColumns(const Handle& statement, Dialect dialect, bool is_tagged) {
  SQLSMALLINT count = 0;
  statement.Call(SQLNumResultCols, &count);
  ResultColumns columns;
  for (SQLSMALLINT number = 1; number <= count; ++number) {
    const Description given = DescribeColumn(statement, number);
    columns.push_back(
        is_tagged ? ResultColumn{SqliteColumn(given.name, given.type_name, is_tagged), SQL_C_CHAR}
                  : Plan(given, dialect));
  }
  return columns;
}

}  // namespace calve::input::odbc
