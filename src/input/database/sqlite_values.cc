#include "input/database/driver.h"

namespace calve::input {
namespace {

using enum TypeId;

// The types that a column's declared type suggests. SQLite does not enforce that declaration.
std::vector<Type> FirstChoices(const std::string& declared) {
  const auto has = [&](std::string_view part) { return Contains(declared, part); };
  if (has("int")) return {Primitive(kLong)};
  if (has("char") || has("clob") || has("text")) return {Primitive(kString), Primitive(kBinary)};
  if (has("blob")) return {Primitive(kBinary)};
  if (has("real") || has("floa") || has("doub")) return {Primitive(kDouble)};
  if (has("bool")) return {Primitive(kBoolean)};
  if (has("uuid")) return {Primitive(kUuid)};
  if (has("timestamp") || has("datetime")) return {Primitive(kTimestamp), Primitive(kTimestampTz)};
  if (has("date")) return {Primitive(kDate), Primitive(kTimestamp), Primitive(kTimestampTz)};
  if (has("time")) return {Primitive(kTime)};
  if (!has("dec") && !has("numeric") && !has("number") && !has("money"))
    return {Primitive(kUnknown)};
  const Strings numbers = Split(Split(declared.substr(declared.find('(') + 1), ')')[0], ',');
  const int precision = ParseNumber<int>(Trim(numbers[0])).value_or(0);
  const int scale = numbers.size() > 1 ? ParseNumber<int>(Trim(numbers[1])).value_or(-1) : 0;
  if (precision < 1 || precision > kMostDecimalDigits || scale < 0 || scale > precision)
    return {kFittingDecimal};
  return {Decimal(precision, scale), kFittingDecimal};
}

// Gives a tag letter, then the value. Text with a zero byte goes in hex, as drivers would cut it.
constexpr const char* kTagExpression =
    "CASE typeof({0}) WHEN 'null' THEN 'n' WHEN 'integer' THEN 'i' || {0} "
    "WHEN 'real' THEN 'r' || printf('%!.20e', {0}) WHEN 'blob' THEN 'b' || hex({0}) "
    "ELSE CASE WHEN instr({0}, char(0)) THEN 'h' || hex({0}) ELSE 't' || {0} END END";

void DecodeTagged(std::string_view tagged, const Field& field, columns::ColumnBuilder& out) {
  const auto add = [&](UntypedValue::Tag tag, const auto& value) {
    if (!value) Fail(kQuery, "the driver has garbled a value of column '{}'", field.name);
    if constexpr (std::is_arithmetic_v<std::decay_t<decltype(*value)>>) {
      out.AddBytes(std::string(1, tag).append(BytesOf(*value)));
    } else {
      out.AddBytes(std::string(1, tag).append(*value));
    }
  };
  const char kind = tagged.empty() ? '?' : tagged[0];
  const std::string_view text = tagged.substr(tagged.empty() ? 0 : 1);
  if (kind == 'n') return out.AddNull();
  if (kind == 'i') return add(UntypedValue::kInteger, ParseNumber<int64_t>(text));
  if (kind == 'r') return add(UntypedValue::kReal, ParseNumber<double>(text));
  if (kind == 't') return add(UntypedValue::kText, std::optional(text));
  add(kind == 'b' ? UntypedValue::kBlob : UntypedValue::kText, FromHex(text));
}

}  // namespace

std::string WithTaggedValues(const std::string& query, size_t columns) {
  Strings names;
  Strings selected;
  while (names.size() < columns)
    selected.push_back(Format(kTagExpression, names.emplace_back(Format("c{}", names.size()))));
  return Format("WITH calve_rows ({}) AS ({}\n) SELECT {} FROM calve_rows", Join(names, ", "),
                query, Join(selected, ", "));
}

SourceColumn SqliteColumn(const std::string& name, const std::string& declared, bool is_tagged) {
  std::vector<Type> choices = FirstChoices(declared);
  choices.insert(choices.end(), {Primitive(kLong), Primitive(kDouble), kFittingDecimal,
                                 Primitive(kString), Primitive(kBinary)});
  return {.field = {.name = name, .type = Primitive(kBinary)},
          .decode = is_tagged ? DecodeTagged : DecodeBytes,
          .choices = std::move(choices)};
}

}  // namespace calve::input
