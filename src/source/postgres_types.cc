#include "source/postgres_types.h"

#include <map>

#include "base/arithmetic.h"
#include "base/calendar.h"
#include "source/loose_value.h"

namespace calve {
namespace {

using enum TypeId;

constexpr int64_t kDaysTo2000 = 10'957;

template <class T>
T Read(ByteReader& in) {
  return SwapBytes(in.Fixed<T>());
}

template <class T>
T Only(std::string_view bytes) {
  if (bytes.size() != sizeof(T)) Fail(kUnavailable, "a column changed its type as the query began");
  return SwapBytes(Load<T>(bytes.data()));
}

const Type& ValueType(const PostgresColumn& column) {
  const Type& type = column.field.type;
  return type.IsNested() ? type.fields[0].type : type;
}

[[noreturn]] void Refuse(const PostgresColumn& column, std::string_view value) {
  RefuseValue(column.field.name, value, ToString(ValueType(column)));
}

void DecodeBytes(std::string_view bytes, const PostgresColumn&, ColumnBuilder& out) {
  out.AddBytes(bytes);
}

template <class Sent, class Kept = Sent>
void DecodeNumber(std::string_view bytes, const PostgresColumn&, ColumnBuilder& out) {
  out.AddNumber(Kept{Only<Sent>(bytes)});
}

void DecodeUuid(std::string_view bytes, const PostgresColumn&, ColumnBuilder& out) {
  out.AddNumber(SwapBytes(Only<Int128>(bytes)));
}

template <class T, int64_t kTicksPerDay>
void DecodeSince2000(std::string_view bytes, const PostgresColumn& column, ColumnBuilder& out) {
  T ticks = Only<T>(bytes);
  if (ticks == std::numeric_limits<T>::min() || ticks == std::numeric_limits<T>::max())
    Refuse(column, "infinity");
  if (__builtin_add_overflow(ticks, kDaysTo2000 * kTicksPerDay, &ticks))
    Refuse(column, "a time after the year 294246");
  out.AddNumber(ticks);
}

// Digits in base 10,000, of which the first stands for 10,000 ^ weight.
struct Numeric {
  explicit Numeric(std::string_view bytes) {
    ByteReader in(bytes);
    count = Read<uint16_t>(in);
    weight = Read<int16_t>(in);
    sign = Read<uint16_t>(in);
    places = Read<uint16_t>(in);
    digits = in.Take(size_t{2} * count);
  }

  bool IsFinite() const { return sign <= 0x4000; }
  int Digit(int i) const {
    return i >= 0 && i < count ? SwapBytes(Load<uint16_t>(&digits[size_t{2} * i])) : 0;
  }

  std::string Text() const {
    if (!IsFinite()) return sign == 0xC000 ? "NaN" : "infinity";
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

void DecodeNumeral(std::string_view bytes, const PostgresColumn&, ColumnBuilder& out) {
  out.AddBytes(Numeric(bytes).Text());
}

void DecodeDecimal(std::string_view bytes, const PostgresColumn& column, ColumnBuilder& out) {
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
  if (IsNull(value)) Refuse(column, LooseValue(text).Describe());
  out.Add(value);
}

void DecodeArray(std::string_view bytes, const PostgresColumn& column, ColumnBuilder& out) {
  ByteReader in(bytes);
  const auto dimensions = Read<int32_t>(in);
  in.Take(8);  // Flags and the element's type.
  if (dimensions > 1) RefuseValue(column.field.name, "an array of several dimensions", "a list");
  const auto length = dimensions == 1 ? Read<int32_t>(in) : 0;
  if (dimensions == 1 && Read<int32_t>(in) != 1)
    RefuseValue(column.field.name, "an array whose first index is not 1", "a list");
  for (int i = 0; i < length; ++i)
    DecodeValue(in, column.decode_element, column, out.children()[0]);
  out.EndNested();
}

PostgresColumn Of(TypeId type, PostgresColumn::Decoder decode, std::string expression = "{}") {
  return {
      .field = {.type = Primitive(type)}, .decode = decode, .expression = std::move(expression)};
}

PostgresColumn Loose(std::string expression) {
  PostgresColumn column = Of(kBinary, DecodeNumeral, std::move(expression));
  column.is_loose = true;
  return column;
}

PostgresColumn ForNumeric(int modifier) {
  // Past a header of 4, the precision and a signed scale of 11 bits.
  const int scale = (((modifier - 4) & 0x7FF) ^ 0x400) - 0x400;
  const int precision = std::max(((modifier - 4) >> 16) - std::min(scale, 0), scale);
  if (modifier < 0 || precision > kMostDecimalDigits) return Loose("{}");
  return {.field = {.type = Decimal(precision, std::max(scale, 0))}, .decode = DecodeDecimal};
}

PostgresColumn ForArray(PostgresColumn column) {
  if (std::exchange(column.is_loose, false)) {
    column.field.type = Decimal(kMostDecimalDigits, 18);
    column.decode = DecodeDecimal;
  }
  if (column.expression != "{}")
    column.expression = column.expression == "{}::numeric" ? "{}::numeric[]" : "{}::text[]";
  column.field.type = ListOf(column.field.type);
  column.decode_element = std::exchange(column.decode, DecodeArray);
  return column;
}

PostgresColumn Plan(Postgres& server, Oid type, int modifier) {
  constexpr Oid kNumeric = 1700;
  constexpr int64_t kMicrosPerDay = kSecondsPerDay * kMicrosPerSecond;
  static const std::map<Oid, PostgresColumn> kBuiltIn = {
      {16, Of(kBoolean, DecodeNumber<uint8_t>)},
      {17, Of(kBinary, DecodeBytes)},
      {20, Of(kLong, DecodeNumber<int64_t>)},
      {21, Of(kInt, DecodeNumber<int16_t, int32_t>)},
      {23, Of(kInt, DecodeNumber<int32_t>)},
      {25, Of(kString, DecodeBytes)},
      {26, Of(kLong, DecodeNumber<uint32_t, int64_t>)},  // oid
      {700, Of(kFloat, DecodeNumber<uint32_t>)},
      {701, Of(kDouble, DecodeNumber<uint64_t>)},
      {790, Loose("{}::numeric")},                    // money
      {869, Of(kString, DecodeBytes, "abbrev({})")},  // inet, to which a cast would add /32
      {1042, Of(kString, DecodeBytes)},               // char(n)
      {1043, Of(kString, DecodeBytes)},               // varchar
      {1082, Of(kDate, DecodeSince2000<int32_t, 1>)},
      {1083, Of(kTime, DecodeNumber<int64_t>)},
      {1114, Of(kTimestamp, DecodeSince2000<int64_t, kMicrosPerDay>)},
      {1184, Of(kTimestampTz, DecodeSince2000<int64_t, kMicrosPerDay>)},
      {2950, Of(kUuid, DecodeUuid)}};
  if (type == kNumeric) return ForNumeric(modifier);
  if (const auto found = kBuiltIn.find(type); found != kBuiltIn.end()) return found->second;

  const Postgres::Result about = server.Run(
      "SELECT typname, typbasetype, typtypmod, CASE WHEN typinput = 'array_in'::regproc THEN "
      "typelem END FROM pg_catalog.pg_type WHERE oid = $1::oid",
      {std::to_string(type)});
  const auto text = [&](int column) {
    return std::string(PQntuples(about.get()) > 0 ? PQgetvalue(about.get(), 0, column) : "");
  };
  if (const Oid base = ParseNumber<Oid>(text(1)).value_or(0); base != 0)
    return Plan(server, base, ParseNumber<int>(text(2)).value_or(-1));
  if (const auto element = ParseNumber<Oid>(text(3))) {
    const PostgresColumn inner = Plan(server, *element, modifier);
    return ForArray(inner.field.type.IsNested() ? Of(kString, DecodeBytes, "{}::text") : inner);
  }
  PostgresColumn column = Of(kString, DecodeBytes, "{}::text");
  if (text(0) == "interval" || text(0) == "timetz") column.alien_type = text(0);
  return column;
}

}  // namespace

PostgresColumn PlanColumn(Postgres& server, const std::string& name, Oid type, int modifier) {
  PostgresColumn column = Plan(server, type, modifier);
  column.field.name = name;
  return column;
}

void DecodeValue(ByteReader& in, PostgresColumn::Decoder decode, const PostgresColumn& column,
                 ColumnBuilder& out) {
  const auto size = Read<int32_t>(in);
  if (size < 0) return out.AddNull();
  decode(in.Take(size), column, out);
}

}  // namespace calve
