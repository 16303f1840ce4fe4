#include "sql/statement.h"

#include <algorithm>
#include <cmath>

#include "base/compression.h"
#include "base/tokens.h"

namespace calve {
namespace {

const Strings kTargetParameters = {"icebergCatalog", "directory", "table", "glueDB",
                                   "glueTable",      "hmsUri",    "hmsDB", "hmsTable",
                                   "restUri",        "restAuth"};
const Strings kOtherParameters = {
    "ifDirExists",   "keyColumns",       "compression",    "fileSizeMB", "rowGroupSizeMB",
    "formatVersion", "writeKey",         "filename",       "filePrefix", "fileMode",
    "dirMode",       "int96AsTimestamp", "overwriteWhere", "branch"};

std::string Choice(const std::string& name, const std::string& value, const Strings& choices) {
  if (std::ranges::count(choices, Lower(value)) > 0) return Lower(value);
  Fail(kInvalid, "{} cannot be '{}'; it is one of {}", name, value, Join(choices, ", "));
}

std::string Bytes(const std::string& name, const std::string& megabytes) {
  const double size = ParseNumber<double>(megabytes).value_or(0);
  if (!std::isgreater(size, 0) || size > 1e9)
    Fail(kInvalid, "{} must be a positive number, not '{}'", name, megabytes);
  return std::to_string(std::llround(size * kMiB));
}

void SetParameter(const std::string& name, const std::string& value, WriteOptions& options) {
  Properties& properties = options.files.properties;
  if (name == "ifDirExists") {
    using enum WriteMode;
    const Strings names = {"fail", "overwrite", "append", "upsert", "overwrite_partitions"};
    constexpr std::array kModes = {kCreate, kOverwrite, kAppend, kUpsert, kOverwritePartitions};
    options.mode = kModes.at(std::ranges::find(names, Choice(name, value, names)) - names.begin());
  } else if (name == "overwriteWhere") {
    options.filter = ParseFilter(value);
  } else if (name == "branch") {
    options.commit.snapshot.branch = value;
  } else if (name == "compression") {
    properties["write.parquet.compression-codec"] =
        Choice(name, value, {"zstd", "snappy", "gzip", "brotli", "uncompressed"});
    properties["write.parquet.compression-level"] = "";  // The table's level is for its own codec.
  } else if (name == "fileSizeMB") {
    properties["write.target-file-size-bytes"] = Bytes(name, value);
  } else if (name == "rowGroupSizeMB") {
    properties["write.parquet.row-group-size-bytes"] = Bytes(name, value);
  } else if (name == "formatVersion") {
    options.definition.format_version = ParseNumber<int>(Choice(name, value, {"2", "3"}));
  } else if (name == "writeKey") {
    if (value.empty()) Fail(kInvalid, "writeKey cannot be empty");
    options.commit.snapshot.write_key = value;
  } else if (name == "filePrefix") {
    if (PercentEncode(value) != value || value.size() > 100)
      Fail(kInvalid, "filePrefix may have up to 100 letters, digits and any of - _ . ~");
    options.files.name_prefix = value;
  } else if (name == "int96AsTimestamp") {
    if (Choice(name, value, {"true", "false"}) == "true")
      Fail(kUnsupported, "int96AsTimestamp cannot be true: Iceberg stores timestamps as INT64");
  } else if (name == "filename") {
    Fail(kUnsupported,
         "filename is not supported, as a table's files need names that never repeat; use "
         "filePrefix");
  } else if (name == "keyColumns") {
    for (const std::string& key : Split(value, ',')) options.upsert.keys.emplace_back(Trim(key));
  } else {
    Fail(kUnsupported,
         "{} is not supported, as other engines write to the table too; set the umask instead",
         name);
  }
}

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
    return {.text = std::string(script_.substr(begin, end - begin)), .offset = begin};
  }

  Export ParseExport() {
    for (const char* keyword : {"EXPORT", "TO", "PARQUET", "("}) in_.Expect(keyword);
    Export statement{.options = {.mode = WriteMode::kCreate}};
    Strings given;
    do {
      ParseParameter(statement, given);
    } while (in_.Accept(","));
    if (!in_.Accept(")")) in_.Expected("',' or ')'");
    WriteMode& mode = statement.options.mode;
    if (std::ranges::count(given, "keyColumns") > 0 && mode != WriteMode::kUpsert)
      Fail(kInvalid, "keyColumns only goes with ifDirExists='upsert'");
    if (std::ranges::count(given, "overwriteWhere") > 0 &&
        std::exchange(mode, WriteMode::kOverwriteWhere) != WriteMode::kOverwrite)
      Fail(kInvalid, "overwriteWhere only goes with ifDirExists='overwrite'");
    if (in_.Accept("OVER")) ParseOver(statement.options.definition);
    in_.Expect("AS");
    statement.query = ParseQuery();
    return statement;
  }

  void ParseParameter(Export& statement, Strings& given) {
    if (in_.Peek().kind != Token::kWord) in_.Expected("a parameter such as directory='…'");
    const Token& word = in_.Next();
    Strings known = kTargetParameters;
    known.insert(known.end(), kOtherParameters.begin(), kOtherParameters.end());
    const auto name = std::ranges::find_if(
        known, [&](const std::string& candidate) { return word.Is(candidate); });
    if (name == known.end())
      Fail(kInvalid, "unknown parameter '{}' at {}{}", word.text, Place(script_, word.begin),
           Suggestion(word.text, known));
    if (std::ranges::count(given, *name) > 0)
      Fail(kInvalid, "the parameter {} is given twice", *name);
    given.push_back(*name);

    in_.Accept("=");
    const Token& value = in_.Peek();
    if (value.kind == Token::kSymbol || value.kind == Token::kEnd)
      in_.Expected(Format("a value for {}, in single quotes", *name));
    in_.Next();
    if (name - known.begin() < std::ssize(kTargetParameters)) {
      statement.target[*name] =
          *name == "icebergCatalog"
              ? Choice(*name, value.text, {"filesystem", "glue", "hms", "rest"})
              : value.text;
    } else {
      SetParameter(*name, value.text, statement.options);
    }
  }

  void ParseOver(Definition& definition) {
    in_.Expect("(");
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

}  // namespace calve
