#include "input/database/postgres.h"

#include <map>

#include "base/time/calendar.h"
#include "input/database/postgis.h"

// The PostgreSQL driver, which reads results in the server's binary format.
namespace calve::input {
namespace {

using enum TypeId;
using columns::ColumnBuilder;

constexpr int64_t kDaysTo2000 = 10'957;

// Reads a value of the binary format: a length, which is negative for null, and that many bytes.
std::optional<std::string_view> TakeValue(ByteReader& in) {
  const auto size = ReadBigEndian<int32_t>(in);
  return size < 0 ? std::nullopt : std::optional(in.Take(size));
}

template <class T>
T ReadExactly(std::string_view bytes) {
  if (bytes.size() != sizeof(T)) Fail(kUnavailable, "a column changed its type as the query began");
  return SwapBytes(Load<T>(bytes.data()));
}

const Type& ValueType(const Field& column) {
  return column.type.IsNested() ? column.type.fields[0].type : column.type;
}

[[noreturn]] void Refuse(const Field& column, std::string_view value) {
  RefuseValue(column.name, value, ToString(ValueType(column)));
}

template <class Sent, class Kept = Sent>
[[gnu::flatten]] void DecodeNumber(std::string_view bytes, const Field&, ColumnBuilder& out) {
  out.AddNumber(Kept{ReadExactly<Sent>(bytes)});
}

void DecodeUuid(std::string_view bytes, const Field&, ColumnBuilder& out) {
  out.AddNumber(SwapBytes(ReadExactly<Int128>(bytes)));
}

void DecodeTime(std::string_view bytes, const Field& column, ColumnBuilder& out) {
  const auto micros = ReadExactly<int64_t>(bytes);
  if (micros == kSecondsPerDay * kMicrosPerSecond) Refuse(column, "24:00:00");
  out.AddNumber(micros);
}

template <class T, int64_t kTicksPerDay>
void DecodeSince2000(std::string_view bytes, const Field& column, ColumnBuilder& out) {
  T ticks = ReadExactly<T>(bytes);
  if (ticks == std::numeric_limits<T>::min() || ticks == std::numeric_limits<T>::max())
    Refuse(column, "infinity");
  if (__builtin_add_overflow(ticks, kDaysTo2000 * kTicksPerDay, &ticks))
    Refuse(column, "a time after the year 294246");
  out.AddNumber(ticks);
}

// A binary `numeric`. Its digits are in base 10,000, and the first stands for 10,000 ^ weight.
struct Numeric {
  explicit Numeric(std::string_view bytes) {
    ByteReader in(bytes);
    count = ReadBigEndian<uint16_t>(in);
    weight = ReadBigEndian<int16_t>(in);
    sign = ReadBigEndian<uint16_t>(in);
    places = ReadBigEndian<uint16_t>(in);
    digits = in.Take(size_t{2} * count);
  }

  bool IsFinite() const { return sign <= 0x4000; }
  int Digit(int i) const {
    return i >= 0 && i < count ? SwapBytes(Load<uint16_t>(&digits[size_t{2} * i])) : 0;
  }

  [[gnu::noinline]] std::string Text() const {
    if (sign == 0xC000) return "NaN";
    if (!IsFinite()) return sign == 0xF000 ? "-infinity" : "infinity";
    std::string text = (sign != 0 ? "-" : "") + std::to_string(weight >= 0 ? Digit(0) : 0);
    const auto append = [&](int i) { text.append(std::to_string(10'000 + Digit(i)), 1); };
    for (int i = 1; i <= weight; ++i) append(i);
    if (places == 0) return text;
    const size_t size = (text += '.').size() + places;
    for (int i = weight + 1; text.size() < size; ++i) append(i);
    text.resize(size);
    return text;
  }

  int count;
  int weight;
  int sign;
  int places;
  std::string_view digits;
};

void DecodeNumeral(std::string_view bytes, const Field&, ColumnBuilder& out) {
  out.AddBytes(Numeric(bytes).Text());
}

[[gnu::flatten]] void DecodeDecimal(std::string_view bytes, const Field& column,
                                    ColumnBuilder& out) {
  const Numeric number(bytes);
  const Type& type = ValueType(column);
  const int groups = number.weight + 1 + ((type.scale + 3) / 4);
  // Most values have no more places than their column, and fit 64 bits.
  if (number.IsFinite() && number.places <= type.scale && groups <= 4) {
    int64_t unscaled = 0;
    for (int i = 0; i < groups; ++i) unscaled = (unscaled * 10'000) + number.Digit(i);
    for (int places = type.scale; places % 4 != 0; ++places) unscaled /= 10;
    return out.AddNumber(Int128{number.sign != 0 ? -unscaled : unscaled});
  }
  const std::string text = number.Text();
  const Value value = FromText(text, type);
  if (IsNull(value)) Refuse(column, UntypedValue(text).Describe());
  out.Add(value);
}

ValueDecoder ArrayDecoder(ValueDecoder element) {
  return [element = std::move(element)](std::string_view bytes, const Field& column,
                                        ColumnBuilder& out) {
    ByteReader in(bytes);
    const auto dimensions = ReadBigEndian<int32_t>(in);
    in.Take(8);  // Flags and the element's type.
    if (dimensions > 1) RefuseValue(column.name, "an array of several dimensions", "a list");
    const auto length = dimensions == 1 ? ReadBigEndian<int32_t>(in) : 0;
    if (dimensions == 1 && ReadBigEndian<int32_t>(in) != 1)
      RefuseValue(column.name, "an array whose first index is not 1", "a list");
    for (int i = 0; i < length; ++i) {
      if (const auto value = TakeValue(in)) {
        element(*value, column, out.children()[0]);
      } else {
        out.children()[0].AddNull();
      }
    }
    out.EndNested();
  };
}

SourceColumn Of(format::TypeId type, ValueDecoder decode) {
  return TypedColumn(Primitive(type), std::move(decode));
}

SourceColumn TextColumn(std::string expression = "{}") {
  return TypedColumn(Primitive(kString), DecodeBytes, std::move(expression));
}

SourceColumn ForNumeric(int modifier) {
  // The type modifier, less 4, holds the precision in its high half and an 11-bit signed scale.
  const int scale = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
  const int precision = std::max(((modifier - 4) >> 16) - std::min(scale, 0), scale);
  if (modifier < 0 || precision > kMostDecimalDigits) return NumeralColumn(DecodeNumeral);
  return TypedColumn(Decimal(precision, std::max(scale, 0)), DecodeDecimal);
}

SourceColumn ForArray(SourceColumn element) {
  if (element.field.type.IsNested()) element = TextColumn("{}::text");
  if (!element.choices.empty())
    element = TypedColumn(Decimal(kMostDecimalDigits, 18), DecodeDecimal, element.expression);
  if (element.expression != "{}")
    element.expression = element.expression == "{}::numeric" ? "{}::numeric[]" : "{}::text[]";
  return TypedColumn(ListOf(element.field.type), ArrayDecoder(element.decode), element.expression);
}

// For a type that calve has no decoder for, `sent_as_text` gets its name.
SourceColumn PlanColumn(db::Postgres& server, Oid type, int modifier, std::string& sent_as_text) {
  if (auto known = BuiltInColumn(type, modifier)) return std::move(*known);
  const db::Postgres::Result about = server.Run(
      "SELECT typname, typbasetype, typtypmod, CASE WHEN typinput = 'array_in'::regproc THEN "
      "typelem END FROM pg_catalog.pg_type WHERE oid = $1::oid",
      {std::to_string(type)});
  const auto text = [&](int column) {
    return std::string(PQntuples(about.get()) > 0 ? PQgetvalue(about.get(), 0, column) : "");
  };
  if (const Oid base = ParseNumber<Oid>(text(1)).value_or(0); base != 0)
    return PlanColumn(server, base, ParseNumber<int>(text(2)).value_or(-1), sent_as_text);
  if (const auto element = ParseNumber<Oid>(text(3)))
    return ForArray(PlanColumn(server, *element, modifier, sent_as_text));
  sent_as_text = text(0);
  return TextColumn("{}::text");
}

// Decides how to fetch a column of a described statement. A type that Iceberg lacks is sent as
// text, but an export refuses `interval` and `timetz`, which are not text by nature.
SourceColumn PlanColumn(db::Postgres& server, const PGresult& shape, int index,
                        const SourceRequest& request, PostgisColumns& postgis) {
  std::string sent_as_text;
  SourceColumn column =
      PlanColumn(server, PQftype(&shape, index), PQfmod(&shape, index), sent_as_text);
  column.field.name = PQfname(&shape, index);
  if (!column.field.type.IsNested())
    postgis.Plan(server, sent_as_text, PQfmod(&shape, index), request, index, column);
  if (request.is_export && (sent_as_text == "interval" || sent_as_text == "timetz")) {
    Fail(kInvalid,
         "column '{}' has the type {}, which Iceberg does not have; cast it, for example to "
         "VARCHAR",
         column.field.name, sent_as_text);
  }
  return column;
}

DriverRows AsText(const std::shared_ptr<PGresult>& result) {
  SourceColumns columns;
  for (int i = 0; i < PQnfields(result.get()); ++i)
    columns.push_back({.field = {.name = PQfname(result.get(), i), .type = Primitive(kString)}});
  return ReadRows(columns, [result, row = -1](BatchBuilder& out) mutable {
    if (++row == PQntuples(result.get())) return false;
    for (int i = 0; i < PQnfields(result.get()); ++i) {
      const std::string_view text = PQgetvalue(result.get(), row, i);
      out.Add(i, PQgetisnull(result.get(), row, i) != 0 ? std::nullopt : std::optional(text));
    }
    return true;
  });
}

DriverRows RunPostgres(db::Postgres& server, const SourceRequest& request) {
  const std::string& statement = request.statement;
  const std::shared_ptr<PGresult> shape = server.Describe(statement);
  const int width = PQnfields(shape.get());
  if (width == 0 && request.is_export) return AsText(shape);
  // COPY takes no SHOW, EXPLAIN and the like.
  const bool writes = StartsWithAny(statement, {"insert", "update", "delete", "merge"});
  if (width == 0 || !(writes || IsSelect(statement))) return AsText(server.Run(statement));

  SourceColumns columns;
  PostgisColumns postgis;
  for (int i = 0; i < width; ++i)
    columns.push_back(PlanColumn(server, *shape, i, request, postgis));
  // The server would commit a DELETE … RETURNING though its rows never reached the table.
  const bool read_only = request.is_export && !server.InTransaction();
  if (!NeedsRecast(columns))
    return postgis.WithTypes(CopyRows(server, statement, columns, read_only));
  const std::string query =
      writes ? Format("WITH written AS ({}) {}", statement, Recast("TABLE written", columns))
             : Recast(statement, columns);
  return postgis.WithTypes(CopyRows(server, query, columns, read_only));
}

}  // namespace

std::optional<SourceColumn> BuiltInColumn(Oid type, int modifier) {
  constexpr Oid kNumeric = 1700;
  constexpr int64_t kMicrosPerDay = kSecondsPerDay * kMicrosPerSecond;
  static const std::map<Oid, SourceColumn> kBuiltIn = {
      {16, Of(kBoolean, DecodeNumber<uint8_t>)},
      {17, Of(kBinary, DecodeBytes)},
      {20, Of(kLong, DecodeNumber<int64_t>)},
      {21, Of(kInt, DecodeNumber<int16_t, int32_t>)},
      {23, Of(kInt, DecodeNumber<int32_t>)},
      {25, TextColumn()},
      {26, Of(kLong, DecodeNumber<uint32_t, int64_t>)},  // oid
      {700, Of(kFloat, DecodeNumber<uint32_t>)},
      {701, Of(kDouble, DecodeNumber<uint64_t>)},
      {790, NumeralColumn(DecodeNumeral, "{}::numeric")},  // money
      {869, TextColumn("abbrev({})")},                     // inet, to which a cast would add /32
      {1042, TextColumn()},                                // char(n)
      {1043, TextColumn()},                                // varchar
      {1082, Of(kDate, DecodeSince2000<int32_t, 1>)},
      {1083, Of(kTime, DecodeTime)},
      {1114, Of(kTimestamp, DecodeSince2000<int64_t, kMicrosPerDay>)},
      {1184, Of(kTimestampTz, DecodeSince2000<int64_t, kMicrosPerDay>)},
      {2950, Of(kUuid, DecodeUuid)}};
  if (type == kNumeric) return ForNumeric(modifier);
  const auto found = kBuiltIn.find(type);
  return found != kBuiltIn.end() ? std::optional(found->second) : std::nullopt;
}

// A COPY sends each row as a message of its own.
DriverRows CopyRows(db::Postgres& server, const std::string& query, const SourceColumns& columns,
                    bool read_only) {
  if (read_only) server.Run("BEGIN READ ONLY");
  server.StartCopy(Format("COPY ({}) TO STDOUT (FORMAT binary)", query));
  return ReadRows(columns, [&server, read_only, is_first = true](BatchBuilder& out) mutable {
    ByteReader in(server.NextCopyRow());
    if (in.rest().empty()) {
      if (read_only) server.Run("COMMIT");
      return false;
    }
    if (std::exchange(is_first, false)) {
      in.Take(15);  // The signature and flags.
      in.Take(ReadBigEndian<uint32_t>(in));
    }
    const auto count = ReadBigEndian<int16_t>(in);
    if (count < 0) return true;  // The trailer. The statement may still fail after it.
    if (std::cmp_not_equal(count, out.width()))
      Fail(kUnavailable, "the columns changed as the query began");
    for (int i = 0; i < count; ++i) {
      const auto size = ReadBigEndian<int32_t>(in);
      size < 0 ? out.Add(i, std::nullopt) : out.AddValue(i, in.Take(size));
    }
    return true;
  });
}

Driver ConnectPostgres(const std::string& uri, db::Seconds timeout) {
  const auto server = std::make_shared<db::Postgres>(uri, timeout);
  return [server](const SourceRequest& request) { return RunPostgres(*server, request); };
}

}  // namespace calve::input
