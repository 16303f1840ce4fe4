#include "sql/statement.h"

#include <algorithm>
#include <set>

#include "sql/export_parameters.h"

namespace calve::sql {
namespace {

Term ParseTerm(TokenReader& in) {
  if (!in.Peek(1).Is("(")) return {.column = Join(in.Path(), ".")};
  // Spark also says months(ts) and so on.
  std::string name = Lower(in.Peek().text);
  if (name.ends_with('s')) name.pop_back();
  const bool takes_number = name == "bucket" || name == "truncate";
  Term term{.transform = ParseTransform(takes_number ? name + "[1]" : name)};
  if (term.transform.kind >= Transform::kVoid)
    in.Expected("a column, or year, month, day, hour, bucket or truncate of one");
  in.Next();
  in.Next();
  if (takes_number) {
    term.transform.parameter = in.PositiveInteger();
    in.Expect(",");
  }
  term.column = Join(in.Path(), ".");
  in.Expect(")");
  return term;
}

void ParseOver(TokenReader& in, table::Definition& definition) {
  in.Expect("(");
  definition.states_layout = true;
  const auto opens = [&](const char* keyword) {
    if (!in.Accept(keyword)) return false;
    in.Expect("BY");
    return true;
  };
  if (opens("PARTITION")) definition.partition_by = ParseTerms(in, false);
  if (opens("ORDER")) definition.order_by = ParseTerms(in, true);
  in.Expect(")");
}

void ParseParameter(TokenReader& in, std::string_view script, Properties& given) {
  if (in.Peek().kind != Token::kWord) in.Expected("a parameter such as directory='…'");
  const Token& word = in.Next();
  const Strings known = ExportParameterNames();
  const auto name =
      std::ranges::find_if(known, [&](const std::string& candidate) { return word.Is(candidate); });
  if (name == known.end()) {
    const std::string near = Suggestion(word.text, known);
    Fail(kInvalid, "unknown parameter '{}' at {}{}", word.text, LineAndColumn(script, word.begin),
         near.empty() ? "; there are " + Join(known, ", ") : near);
  }
  if (given.contains(*name)) Fail(kInvalid, "the parameter {} is given twice", *name);
  in.Accept("=");
  const Token::Kind kind = in.Peek().kind;
  // A bare word such as current_date is not evaluated, so as a write key it would never change.
  if (kind == Token::kSymbol || kind == Token::kEnd ||
      (kind == Token::kWord && *name == "writeKey"))
    in.Expected(Format("a value for {}, in single quotes", *name));
  given[*name] = in.Next().text;
}

Control ControlOf(const TokenReader& in) {
  const Token& verb = in.Peek();
  if (verb.Is("begin") || verb.Is("start")) return Control::kBegin;
  if (verb.Is("set") || verb.Is("reset") || verb.Is("use")) return Control::kSetting;
  const Token& end = in.Peek(in.Peek(1).Is("transaction") || in.Peek(1).Is("work") ? 2 : 1);
  if (end.kind != Token::kEnd && !end.Is(";")) return Control::kNone;
  if (verb.Is("commit") || verb.Is("end")) return Control::kCommit;
  return verb.Is("rollback") || verb.Is("abort") ? Control::kRollback : Control::kNone;
}

Query ParseQuery(TokenReader& in, std::string_view script) {
  if (in.Peek().kind == Token::kEnd || in.Peek().Is(";")) in.Expected("a query");
  const Control control = ControlOf(in);
  const size_t begin = in.Peek().begin;
  size_t end = begin;
  while (in.Peek().kind != Token::kEnd && !in.Peek().Is(";")) end = in.Next().end;
  const std::string_view text = script.substr(begin, end - begin);
  if (text.find('\0') != std::string::npos)
    Fail(kInvalid, "a statement cannot hold a NUL character");
  return {.text = std::string(text), .offset = begin, .control = control};
}

Export ParseExport(TokenReader& in, std::string_view script) {
  for (const char* keyword : {"EXPORT", "TO", "PARQUET", "("}) in.Expect(keyword);
  Export statement;
  do {
    ParseParameter(in, script, statement.parameters);
  } while (in.Accept(","));
  if (!in.Accept(")")) in.Expected("',' or ')'");
  statement.options = WriteOptionsOf(statement.parameters);
  if (in.Accept("OVER")) ParseOver(in, statement.options.definition);
  in.Expect("AS");
  statement.query = ParseQuery(in, script);
  return statement;
}

}  // namespace

Terms ParseTerms(TokenReader& in, bool ordering) {
  Terms terms;
  do {
    Term& term = terms.emplace_back(ParseTerm(in));
    if (!ordering) continue;
    term.descending = !in.Accept("ASC") && in.Accept("DESC");
    if (!in.Accept("NULLS")) continue;
    term.nulls_first = in.Accept("FIRST");
    if (!term.nulls_first) in.Expect("LAST");
  } while (in.Accept(","));
  return terms;
}

Terms ParseTerms(std::string_view text, bool ordering) {
  TokenReader in(text);
  Terms terms = in.Peek().kind == Token::kEnd ? Terms{} : ParseTerms(in, ordering);
  if (in.Peek().kind != Token::kEnd) in.Expected("',' or the end");
  return terms;
}

std::string NumberParameters(std::string_view script, const Strings& given) {
  std::string numbered;
  std::set<std::string> used;
  size_t copied = 0;
  int count = 0;
  for (TokenReader in(script); in.Peek().kind != Token::kEnd;) {
    const Token& token = in.Next();
    if (token.kind != Token::kSymbol) continue;
    const bool has_number = in.Peek().kind == Token::kNumber && in.Peek().begin == token.end;
    if (token.text.starts_with('$') || (token.Is("?") && has_number)) {
      used.insert(has_number ? in.Peek().text : Lower(token.text.substr(1)));
    } else if (token.Is("?")) {
      used.insert(std::to_string(++count));
      numbered += Format("{}${}", script.substr(copied, token.begin - copied), count);
      copied = token.end;
    }
  }
  for (const std::string& name : given) {
    if (!used.contains(Lower(name)))
      Fail(kInvalid, "a value is given for ${}, but no statement has that parameter", name);
  }
  return numbered.append(script.substr(copied));
}

std::vector<Statement> ParseScript(std::string_view script) {
  TokenReader in(script);
  std::vector<Statement> statements;
  while (in.Peek().kind != Token::kEnd) {
    if (in.Accept(";")) continue;
    // EXPORT DATABASE is DuckDB's own.
    const bool is_export = in.Peek().Is("export") && !in.Peek(1).Is("database");
    statements.push_back(is_export ? Statement(ParseExport(in, script)) : ParseQuery(in, script));
  }
  if (statements.empty()) Fail(kInvalid, "there is no statement to run");
  return statements;
}

}  // namespace calve::sql
