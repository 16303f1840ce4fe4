#include "input/column_list.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/tokens.h"
#include "columns/arrow_types.h"
#include "format/geo/crs.h"

namespace calve::input {
namespace {

// Each type, and its other names in SQL.
const std::map<std::string, Strings> kAliases = {
    {"boolean", {"bool"}},
    {"int", {"tinyint", "smallint", "integer", "int32", "int4", "utinyint", "usmallint"}},
    {"long", {"bigint", "int64", "uinteger"}},
    {"float", {"real", "float32", "float4"}},
    {"double", {"float64", "float8"}},
    {"decimal", {"numeric"}},
    {"decimal(20,0)", {"ubigint"}},
    {"decimal(38,0)", {"hugeint"}},
    {"timestamp", {"datetime", "timestamp_s", "timestamp_ms"}},
    {"string", {"text", "varchar", "json", "char"}},
    {"binary", {"blob"}},
    {"list", {"array"}}};
const Strings kTypeNames = {"boolean", "int",  "long",    "float",     "double",
                            "decimal", "date", "time",    "timestamp", "timestamptz",
                            "string",  "uuid", "binary",  "fixed",     "struct",
                            "list",    "map",  "variant", "geometry",  "geography"};

// Reads a type's parameters, "(12, 2)" or "[12, 2]", as "12,2". Returns "" if there are none.
std::string ParseParameters(TokenReader& in) {
  const bool round = in.Accept("(");
  if (!round && (in.Peek(1).Is("]") || !in.Accept("["))) return "";
  Strings numbers;
  do {
    if (in.Peek().kind != Token::kNumber) in.Expected("a number");
    numbers.push_back(in.Next().text);
  } while (in.Accept(","));
  in.Expect(round ? ")" : "]");
  return Join(numbers, ",");
}

// Reads the parameters of "geometry(EPSG:3857)" or "geography('OGC:CRS84', karney)", if any.
Type ParseSpatial(TokenReader& in, const std::string& name) {
  std::string inside;
  for (const bool is_open = in.Accept("("); is_open && !in.Accept(")"); inside += in.Next().text) {
    if (in.Peek().kind == Token::kEnd) in.Expected("')'");
  }
  Type type = ParsePrimitive(Format("{}({})", name, inside));
  if (!type.IsSpatial() || (!inside.empty() && !Contains(inside, ':'))) {
    Fail(kInvalid,
         "{} takes a reference system, as in geometry(EPSG:3857) or geography(OGC:CRS84, karney)",
         name);
  }
  type.name = CrsFrom(type.name);
  return type;
}

// Rewrites a SQL type in the spec's spelling, which ParsePrimitive then reads.
Type ParseSqlPrimitive(TokenReader& in, std::string name) {
  if (name == "geometry" || name == "geography") return ParseSpatial(in, name);
  if (name == "double") in.Accept("precision");
  if (name == "timestamp" && (in.Peek().Is("with") || in.Peek().Is("without"))) {
    if (in.Next().Is("with")) name += "tz";
    for (const char* word : {"time", "zone"}) in.Expect(word);
  }
  const std::string numbers = ParseParameters(in);
  const bool has_scale = numbers.find(',') != std::string::npos;
  if (name == "decimal") name += Format("({}{})", numbers, has_scale ? "" : ",0");
  if (name == "fixed") name += Format("[{}]", numbers);
  Type type = ParsePrimitive(name);
  // ToArrow fails for a length that calve could not read back, before any table has the type.
  if (type.id == TypeId::kFixed) columns::ToArrow(type);
  if (type.id != TypeId::kForeign) return type;
  if (name.starts_with("decimal("))
    Fail(kInvalid, "a decimal needs a precision of up to 38 and a scale, as in decimal(12, 2)");
  Fail(kInvalid, "there is no type '{}'{}", name, Suggestion(name, kTypeNames));
}

Fields ParseFields(TokenReader& in, int depth);
Type ParseType(TokenReader& in, int depth);

// DuckDB has round brackets where Iceberg has angled ones.
Type ParseNested(TokenReader& in, const std::string& name, int depth) {
  const bool round = in.Accept("(");
  if (!round) in.Expect("<");
  Type type =
      name == "struct" ? StructOf(ParseFields(in, depth + 1)) : ListOf(ParseType(in, depth + 1));
  if (name == "map") {
    in.Expect(",");
    type = MapOf(type.fields[0].type, ParseType(in, depth + 1));
  }
  in.Expect(round ? ")" : ">");
  return type;
}

Type ParseType(TokenReader& in, int depth) {
  if (depth >= kMostNesting)
    Fail(kInvalid, "a type is nested more than {} levels deep", kMostNesting);
  if (in.Peek().kind != Token::kWord) in.Expected("a type");
  std::string name = Lower(in.Next().text);
  for (const auto& [own_name, aliases] : kAliases) {
    if (std::ranges::count(aliases, name) > 0) name = own_name;
  }
  const bool is_nested = name == "struct" || name == "list" || name == "map";
  Type type = is_nested ? ParseNested(in, name, depth) : ParseSqlPrimitive(in, name);
  for (; depth + 1 < kMostNesting && in.Accept("["); ++depth) {
    in.Expect("]");
    type = ListOf(std::move(type));
  }
  return type;
}

Fields ParseFields(TokenReader& in, int depth) {
  Fields fields;
  do {
    const std::string name = depth == 0 ? EscapeReserved(in.Name()) : in.Name();
    if (std::ranges::count(fields, name, &Field::name) > 0)
      Fail(kInvalid, "the column '{}' is declared twice", name);
    in.Accept(":");
    fields.push_back({.name = name, .type = ParseType(in, depth), .required = in.Accept("not")});
    if (fields.back().required) in.Expect("null");
  } while (in.Accept(","));
  return fields;
}

}  // namespace

Fields ParseColumnList(std::string_view text) {
  if (Trim(text).empty()) return {};
  TokenReader in(text);
  Fields columns = ParseFields(in, 0);
  if (in.Peek().kind != Token::kEnd) in.Expected("',' or the end of the columns");
  return columns;
}

}  // namespace calve::input
