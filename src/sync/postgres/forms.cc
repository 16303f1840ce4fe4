#include "sync/postgres/forms.h"

#include <algorithm>

#include "base/time/calendar.h"
#include "input/database/postgres.h"

namespace calve::sync::postgres {
namespace {

using enum TypeId;
using columns::ColumnBuilder;
using input::ValueDecoder;

constexpr Oid kMoney = 790;
constexpr Oid kNumeric = 1700;
// A cast to text would differ from the log for some types, and IS NULL looks inside a row.
constexpr const char* kAsPrinted = "CASE num_nulls({0}) WHEN 0 THEN concat({0}) END";

struct Form {
  std::string name;  // Empty for a column's first form.
  Type type;
  ValueDecoder parse;
};

[[noreturn]] void Refuse(const Field& column, std::string_view text) {
  input::RefuseValue(column.name, FirstCodePoints(text, 40), ToString(column.type));
}

template <class T>
void ParseAs(std::string_view text, const Field& column, ColumnBuilder& out) {
  const std::optional<T> number = ParseNumber<T>(text);
  if (!number) Refuse(column, text);
  out.AddNumber(*number);
}

void ParseBytea(std::string_view text, const Field& column, ColumnBuilder& out) {
  const std::optional<std::string> bytes = FromHex(text.substr(2));
  if (!bytes) Refuse(column, text);
  out.AddBytes(*bytes);
}

// The currency's signs depend on the server's locale, but all decimal places are always printed.
void ParseMoney(std::string_view text, const Field&, ColumnBuilder& out) {
  Int128 unscaled = 0;
  for (const char c : text) unscaled = IsDigit(c) ? (unscaled * 10) + (c - '0') : unscaled;
  out.AddNumber(text.find_first_of("-(") == std::string_view::npos ? unscaled : -unscaled);
}

// PostgreSQL has no year 0, and gives long years no sign.
Value ParseDated(std::string_view text, const Type& type) {
  const size_t digits = std::min(text.find('-'), text.size());
  const bool is_bc = text.ends_with(" BC");
  if (digits == 4 && !is_bc) return FromText(text, type);
  const std::optional<int> year = ParseNumber<int>(text.substr(0, digits));
  if (!year) return {};
  text.remove_suffix(is_bc ? 3 : 0);
  return FromText(Format("{:+05}{}", is_bc ? 1 - *year : *year, text.substr(digits)), type);
}

// `parse` gives null for text that does not fit.
ValueDecoder DecoderOf(const Type& type,
                       std::function<Value(std::string_view, const Type&)> parse) {
  return [type, parse = std::move(parse)](std::string_view text, const Field& column,
                                          ColumnBuilder& out) {
    const Value value = parse(text, type);
    if (IsNull(value)) Refuse(column, text);
    out.Add(value);
  };
}

// The infinities become the ends of the years 1 to 9999, which every engine reads. That loses
// nothing as long as the column has no finite value at or beyond those ends.
Form WithInfinity(const Type& type) {
  const bool is_date = type.id == kDate;
  const char* zone = type.HasZone() ? "Z" : "";
  const Value first = FromText(is_date ? "0001-01-01" : Format("0001-01-01T00:00{}", zone), type);
  const Value last =
      FromText(is_date ? "9999-12-31" : Format("9999-12-31T23:59:59.999999{}", zone), type);
  const auto parse = [first, last](std::string_view text, const Type& own) -> Value {
    if (text.ends_with("infinity")) return text[0] == '-' ? first : last;
    const Value value = ParseDated(text, own);
    return !IsNull(value) && Compare(first, value) < 0 && Compare(value, last) < 0 ? value
                                                                                   : Value();
  };
  return {"infinity", type, DecoderOf(type, parse)};
}

ValueDecoder ParserOf(const Type& type) {
  switch (type.id) {
    case kBoolean:
      return [](std::string_view text, const Field&, ColumnBuilder& out) {
        out.AddNumber(uint8_t{text == "t"});
      };
    case kInt:
      return ParseAs<int32_t>;
    case kLong:
      return ParseAs<int64_t>;
    case kFloat:
      return ParseAs<float>;
    case kDouble:
      return ParseAs<double>;
    case kString:
      return input::DecodeBytes;
    case kBinary:
      return ParseBytea;
    default:
      return DecoderOf(type, type.id == kDate || type.IsTimestamp() ? ParseDated : FromText);
  }
}

// The forms of a value that is no array, without the last.
std::vector<Form> TypedForms(Oid type, int modifier) {
  const auto form = [](std::string name, const Type& own) {
    return Form{std::move(name), own, ParserOf(own)};
  };
  if (type == kMoney) return {{"", Decimal(19, modifier), ParseMoney}};
  const std::optional<input::SourceColumn> known = input::BuiltInColumn(type, modifier);
  if (!known) return {form("", Primitive(kString))};
  // Nine places hold prices and rates, and twenty what PostgreSQL's division gives.
  if (type == kNumeric && !known->choices.empty())
    return {form("", Decimal(38, 9)), form("scale-20", Decimal(38, 20))};
  const Type& own = known->field.type;
  if (own.id == kDate || own.IsTimestamp()) return {form("", own), WithInfinity(own)};
  return {form("", own)};
}

// Parses {a,"b c",NULL}. Bounds, as in [0:1]={a,b}, and more dimensions do not fit a list.
ValueDecoder ArrayParser(ValueDecoder element) {
  return [element = std::move(element)](std::string_view text, const Field& column,
                                        ColumnBuilder& out) {
    if (!text.starts_with('{') || text.starts_with("{{")) Refuse(column, text);
    std::string item;
    for (size_t at = 1; at + 1 < text.size(); ++at) {
      const bool is_quoted = text[at] == '"';
      item.clear();
      for (at += is_quoted ? 1 : 0; at + 1 < text.size() && text[at] != (is_quoted ? '"' : ',');
           ++at)
        item += text[at] == '\\' ? text[++at] : text[at];
      at += is_quoted ? 1 : 0;
      if (!is_quoted && item == "NULL")
        out.children()[0].AddNull();
      else
        element(item, column, out.children()[0]);
    }
    out.EndNested();
  };
}

std::vector<Form> FormsOf(const SourceColumn& column) {
  const PostgresType& type = column.postgres;
  std::vector<Form> forms;
  if (type.arrays <= 1) forms = TypedForms(type.base_id, type.base_modifier);
  for (Form& form : forms) {
    if (type.arrays == 1) form = {form.name, ListOf(form.type), ArrayParser(form.parse)};
  }
  if (forms.empty() || forms[0].type.id != kString)
    forms.push_back({forms.empty() ? "" : "text", Primitive(kString), input::DecodeBytes});
  return forms;
}

size_t IndexOf(const std::vector<Form>& all, const SourceColumn& column, const Forms& forms) {
  const std::string name = GetText(forms, FormKey(column));
  const auto found = std::ranges::find(all, name, &Form::name);
  if (found == all.end())
    Fail(kUnsupported, "column '{}' has the unknown form {}", column.name, name);
  return found - all.begin();
}

}  // namespace

// Without row_security, a policy that would hide rows is an error. Older servers lack some names.
std::string SettingsQuery(bool is_local) {
  return Format(
      "SELECT count(pg_catalog.set_config(name, wanted, {}))::text FROM pg_catalog.pg_settings "
      "JOIN (VALUES ('DateStyle', 'ISO'), ('TimeZone', 'UTC'), ('IntervalStyle', 'iso_8601'), "
      "('extra_float_digits', '3'), ('bytea_output', 'hex'), ('search_path', ''), "
      "('standard_conforming_strings', 'on'), ('row_security', 'off'), ('jit', 'off'), "
      "('synchronize_seqscans', 'off'), ('max_parallel_workers_per_gather', '0'), "
      "('statement_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'), "
      "('idle_in_transaction_session_timeout', '0'), ('tcp_keepalives_idle', '30'), "
      "('tcp_keepalives_interval', '10')) AS v (name, wanted) USING (name)",
      is_local);
}

input::SourceColumn TextColumn(const SourceColumn& column, const Forms& forms) {
  const std::vector<Form> all = FormsOf(column);
  const Form& form = all[IndexOf(all, column, forms)];
  return {{.name = column.name, .type = form.type}, form.parse, kAsPrinted};
}

input::SourceColumn CopyColumn(const SourceColumn& column, const Forms& forms) {
  const PostgresType& type = column.postgres;
  std::optional<input::SourceColumn> known = input::BuiltInColumn(type.base_id, type.base_modifier);
  if (!known || type.arrays > 0 || known->expression != "{}" || !known->choices.empty() ||
      forms.contains(FormKey(column)))
    return TextColumn(column, forms);
  known->field.name = column.name;
  return std::move(*known);
}

bool TakeNextForm(const SourceColumn& column, Forms& forms) {
  const std::vector<Form> all = FormsOf(column);
  const size_t next = IndexOf(all, column, forms) + 1;
  if (next < all.size()) forms[FormKey(column)] = all[next].name;
  return next < all.size();
}

}  // namespace calve::sync::postgres
