#include "sql/statement.h"

#include <algorithm>

#include "base/tokens.h"
#include "sql/export_parameters.h"

namespace calve::sql {
namespace {

class ScriptParser {
 public:
  explicit ScriptParser(std::string_view script) : script_(script), in_(script) {}

  std::vector<Statement> Parse() {
    std::vector<Statement> statements;
    while (in_.Peek().kind != Token::kEnd) {
      if (in_.Accept(";")) continue;
      // EXPORT DATABASE is DuckDB's own.
      const bool is_export = in_.Peek().Is("export") && !in_.Peek(1).Is("database");
      statements.push_back(is_export ? Statement(ParseExport()) : ParseQuery());
    }
    if (statements.empty()) Fail(kInvalid, "there is no statement to run");
    return statements;
  }

  Terms ParseOnlyTerms(bool ordering) {
    Terms terms = in_.Peek().kind == Token::kEnd ? Terms{} : ParseTerms(ordering);
    if (in_.Peek().kind != Token::kEnd) in_.Expected("',' or the end");
    return terms;
  }

 private:
  Query ParseQuery() {
    if (in_.Peek().kind == Token::kEnd || in_.Peek().Is(";")) in_.Expected("a query");
    const size_t begin = in_.Peek().begin;
    size_t end = begin;
    while (in_.Peek().kind != Token::kEnd && !in_.Peek().Is(";")) end = in_.Next().end;
    const std::string_view text = script_.substr(begin, end - begin);
    if (text.find('\0') != std::string::npos)
      Fail(kInvalid, "a statement cannot hold a NUL character");
    return {.text = std::string(text), .offset = begin};
  }

  Export ParseExport() {
    for (const char* keyword : {"EXPORT", "TO", "PARQUET", "("}) in_.Expect(keyword);
    Export statement;
    do {
      ParseParameter(statement.parameters);
    } while (in_.Accept(","));
    if (!in_.Accept(")")) in_.Expected("',' or ')'");
    statement.options = WriteOptionsOf(statement.parameters);
    if (in_.Accept("OVER")) ParseOver(statement.options.definition);
    in_.Expect("AS");
    statement.query = ParseQuery();
    return statement;
  }

  void ParseParameter(Properties& given) {
    if (in_.Peek().kind != Token::kWord) in_.Expected("a parameter such as directory='…'");
    const Token& word = in_.Next();
    const Strings known = ExportParameterNames();
    const auto name = std::ranges::find_if(
        known, [&](const std::string& candidate) { return word.Is(candidate); });
    if (name == known.end()) {
      const std::string near = Suggestion(word.text, known);
      Fail(kInvalid, "unknown parameter '{}' at {}{}", word.text,
           LineAndColumn(script_, word.begin),
           near.empty() ? "; there are " + Join(known, ", ") : near);
    }
    if (given.contains(*name)) Fail(kInvalid, "the parameter {} is given twice", *name);
    in_.Accept("=");
    const Token::Kind kind = in_.Peek().kind;
    // A bare word such as current_date is not evaluated, so as a write key it would never change.
    if (kind == Token::kSymbol || kind == Token::kEnd ||
        (kind == Token::kWord && *name == "writeKey"))
      in_.Expected(Format("a value for {}, in single quotes", *name));
    given[*name] = in_.Next().text;
  }

  void ParseOver(table::Definition& definition) {
    in_.Expect("(");
    definition.states_layout = true;
    const auto opens = [&](const char* keyword) {
      if (!in_.Accept(keyword)) return false;
      in_.Expect("BY");
      return true;
    };
    if (opens("PARTITION")) definition.partition_by = ParseTerms(false);
    if (opens("ORDER")) definition.order_by = ParseTerms(true);
    in_.Expect(")");
  }

  Terms ParseTerms(bool ordering) {
    Terms terms;
    do {
      Term& term = terms.emplace_back(ParseTerm());
      if (!ordering) continue;
      term.descending = !in_.Accept("ASC") && in_.Accept("DESC");
      if (!in_.Accept("NULLS")) continue;
      term.nulls_first = in_.Accept("FIRST");
      if (!term.nulls_first) in_.Expect("LAST");
    } while (in_.Accept(","));
    return terms;
  }

  Term ParseTerm() {
    if (!in_.Peek(1).Is("(")) return {.column = Join(in_.Path(), ".")};
    // Spark also says months(ts) and so on.
    std::string name = Lower(in_.Peek().text);
    if (name.ends_with('s')) name.pop_back();
    const bool takes_number = name == "bucket" || name == "truncate";
    Term term{.transform = ParseTransform(takes_number ? name + "[1]" : name)};
    if (term.transform.kind >= Transform::kVoid)
      in_.Expected("a column, or year, month, day, hour, bucket or truncate of one");
    in_.Next();
    in_.Next();
    if (takes_number) {
      term.transform.parameter = in_.PositiveInteger();
      in_.Expect(",");
    }
    term.column = Join(in_.Path(), ".");
    in_.Expect(")");
    return term;
  }

  std::string_view script_;
  TokenReader in_;
};

}  // namespace

Terms ParseTerms(std::string_view text, bool ordering) {
  return ScriptParser(text).ParseOnlyTerms(ordering);
}

std::vector<Statement> ParseScript(std::string_view script) { return ScriptParser(script).Parse(); }

}  // namespace calve::sql
