#include "rows/column_list.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/tokens.h"

namespace calve {
namespace {

constexpr int kMostFixedBytes = 65'536;

const std::map<std::string, std::string> kAliases = {
    {"bool", "boolean"},   {"tinyint", "int"},    {"smallint", "int"},       {"integer", "int"},
    {"bigint", "long"},    {"int32", "int"},      {"int64", "long"},         {"real", "float"},
    {"float32", "float"},  {"float64", "double"}, {"text", "string"},        {"varchar", "string"},
    {"json", "string"},    {"blob", "binary"},    {"datetime", "timestamp"}, {"array", "list"},
    {"numeric", "decimal"}};
const Strings kTypeNames = {"boolean", "int",   "long",      "float",       "double", "decimal",
                            "date",    "time",  "timestamp", "timestamptz", "string", "uuid",
                            "binary",  "fixed", "struct",    "list",        "map"};

class ColumnListParser {
 public:
  explicit ColumnListParser(std::string_view text) : in_(text) {}

  Fields Parse() {
    Fields columns = ParseFields(0);
    if (in_.Peek().kind != Token::kEnd) in_.Expected("',' or the end of the columns");
    return columns;
  }

 private:
  Fields ParseFields(int depth) {
    Fields fields;
    do {
      const std::string name = depth == 0 ? EscapeReserved(in_.Name()) : in_.Name();
      if (std::ranges::count(fields, name, &Field::name) > 0)
        Fail(kInvalid, "the column '{}' is declared twice", name);
      in_.Accept(":");
      fields.push_back({.name = name, .type = ParseType(depth), .required = in_.Accept("not")});
      if (fields.back().required) in_.Expect("null");
    } while (in_.Accept(","));
    return fields;
  }

  Type ParseType(int depth) {
    if (depth >= kMostNesting)
      Fail(kInvalid, "a type is nested more than {} levels deep", kMostNesting);
    if (in_.Peek().kind != Token::kWord) in_.Expected("a type");
    std::string name = Lower(in_.Next().text);
    if (kAliases.contains(name)) name = kAliases.at(name);
    if (name == "struct" || name == "list" || name == "map") return ParseNested(name, depth + 1);
    if (name == "double") in_.Accept("precision");
    if (name == "timestamp" && (in_.Peek().Is("with") || in_.Peek().Is("without"))) {
      if (in_.Next().Is("with")) name += "tz";
      for (const char* word : {"time", "zone"}) in_.Expect(word);
    }
    const Strings numbers = ParseParameters();
    if (name == "decimal")
      name += Format("({}{})", Join(numbers, ","), numbers.size() == 1 ? ",0" : "");
    if (name == "fixed") name += Format("[{}]", Join(numbers, ","));
    const Type type = ParsePrimitive(name);
    // Each null takes that much memory too.
    if (type.length > kMostFixedBytes)
      Fail(kInvalid, "a fixed has up to {} bytes; use binary", kMostFixedBytes);
    if (type.id != TypeId::kForeign) return type;
    if (name.starts_with("decimal("))
      Fail(kInvalid, "a decimal needs a precision of up to 38 and a scale, as in decimal(12, 2)");
    Fail(kInvalid, "there is no type '{}'{}", name, Suggestion(name, kTypeNames));
  }

  Strings ParseParameters() {
    Strings numbers;
    const bool round = in_.Accept("(");
    if (!round && !in_.Accept("[")) return numbers;
    do {
      if (in_.Peek().kind != Token::kNumber) in_.Expected("a number");
      numbers.push_back(in_.Next().text);
    } while (in_.Accept(","));
    in_.Expect(round ? ")" : "]");
    return numbers;
  }

  Type ParseNested(const std::string& kind, int depth) {
    in_.Expect("<");
    Type type = kind == "struct" ? StructOf(ParseFields(depth)) : ListOf(ParseType(depth));
    if (kind == "map") {
      in_.Expect(",");
      type = MapOf(type.fields[0].type, ParseType(depth));
    }
    in_.Expect(">");
    return type;
  }

  TokenReader in_;
};

}  // namespace

Fields ParseColumnList(std::string_view text) {
  return Trim(text).empty() ? Fields{} : ColumnListParser(text).Parse();
}

}  // namespace calve
