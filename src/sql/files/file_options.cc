#include <map>

#include "base/json.h"
#include "base/tokens.h"
#include "input/column_list.h"
#include "sql/engine.h"
#include "sql/files/file_calls.h"

// The options of read_csv, read_json and read_parquet, under DuckDB's names.
namespace calve::sql {
namespace {

using input::CsvOptions;
using input::FileOptions;
using Ordered = nlohmann::ordered_json;
using Setter = std::function<void(const Ordered& value, FileOptions&)>;
using Setters = std::map<std::string, Setter>;

Ordered Evaluate(const std::string& expression, bool names_files, const RunQuery& run) {
  const std::vector<Token> tokens = Tokenize(expression);
  if (names_files && tokens.size() == 2 && tokens[0].kind == Token::kWord)
    Fail(kInvalid, "the files to read must be a constant, and {} is none", expression);
  // As in DuckDB, a bare word is text.
  if (tokens.size() == 2 && (tokens[0].kind == Token::kString || tokens[0].IsName()))
    return tokens[0].text;
  try {
    return Ordered::parse(run(Format("SELECT coalesce(to_json({})::VARCHAR, 'null')", expression)));
  } catch (const QueryError& error) {
    Fail(kInvalid, "the arguments of a call that reads files must be constants: {}", error.what());
  }
}

std::string Text(const Ordered& value) {
  return value.is_number() ? value.dump() : value.get<std::string>();
}

Strings Texts(const Ordered& value) {
  return value.is_array() ? value.get<Strings>() : Strings{Text(value)};
}

bool Flag(const Ordered& value) {
  const std::string text = Lower(value.is_boolean() ? value.dump() : Text(value));
  if (text != "true" && text != "1" && text != "false" && text != "0")
    Fail(kInvalid, "it must be true or false");
  return text == "true" || text == "1";
}

char Character(const Ordered& value) {
  const std::string text = Text(value);
  if (text.size() > 1) Fail(kInvalid, "it must be one character");
  return text.empty() ? '\0' : text[0];
}

std::string TimeFormat(const Ordered& value) {
  std::string format = Text(value);
  if (format.find("%Z") != std::string::npos)
    Fail(kInvalid,
         "the name of a zone can mean several; read the column as text, and use strptime");
  return format;
}

// Declares column types, from a struct by name or from a list by position.
void Declare(const Ordered& types, FileOptions& options) {
  if (!types.is_structured()) Fail(kInvalid, "it must be written as in {{'id': 'BIGINT'}}");
  for (const auto& [name, type] : types.items()) {
    options.declared.push_back(
        {.name = types.is_array() ? "" : name,
         .type = input::ParseColumnList("c " + type.get<std::string>()).at(0).type});
  }
}

void Ignore(const Ordered&, FileOptions&) {}

// The options of every format. calve reads every row to infer types, matches columns by name and
// detects compression, so it ignores the options that control those.
const Setters kAnyFormat = {
    {"filename",
     [](const Ordered& value, FileOptions& options) {
       const bool is_flag = !value.is_string() || EqualsIgnoringCase(Text(value), "true") ||
                            EqualsIgnoringCase(Text(value), "false");
       options.filename_column = !is_flag ? Text(value) : Flag(value) ? "filename" : "";
     }},
    {"hive_partitioning",
     [](auto& value, auto& options) { options.hive_partitioning = Flag(value); }},
    {"hive_types", Declare},
    {"union_by_name", Ignore},
    {"compression", Ignore}};

void DeclareAll(const Ordered& types, FileOptions& options) {
  Declare(types, options);
  options.only_declared = true;
}

Setter SetCsv(auto member, auto parse) {
  return [=](const Ordered& value, FileOptions& options) { options.csv.*member = parse(value); };
}

const Setters kCsv = {
    {"all_varchar", SetCsv(&CsvOptions::is_all_text, Flag)},
    {"columns", DeclareAll},
    {"comment", SetCsv(&CsvOptions::comment, Character)},
    {"dateformat", SetCsv(&CsvOptions::date_format, TimeFormat)},
    {"decimal_separator",
     [](auto& value, auto& options) {
       options.csv.decimal_mark = Character(value);
       if (Text(value) != "." && Text(value) != ",") Fail(kInvalid, "it must be '.' or ','");
     }},
    {"delim",
     [](auto& value, auto& options) {
       options.csv.delimiter = Text(value) == "\\t" ? "\t" : Text(value);
     }},
    {"encoding", SetCsv(&CsvOptions::encoding, Text)},
    {"escape", SetCsv(&CsvOptions::escape, Character)},
    {"header", SetCsv(&CsvOptions::header, Flag)},
    {"ignore_errors", SetCsv(&CsvOptions::ignores_errors, Flag)},
    {"names", SetCsv(&CsvOptions::names, Texts)},
    {"normalize_names", SetCsv(&CsvOptions::normalizes_names, Flag)},
    {"null_padding", SetCsv(&CsvOptions::pads_with_nulls, Flag)},
    {"nullstr", SetCsv(&CsvOptions::null_texts, Texts)},
    {"quote", SetCsv(&CsvOptions::quote, Character)},
    {"skip",
     [](const Ordered& value, FileOptions& options) {
       options.csv.skip = ParseNumber<uint32_t>(Text(value));
       if (!options.csv.skip) Fail(kInvalid, "it must be a number of lines");
     }},
    {"skip_lines",
     [](const Ordered& value, FileOptions& options) {
       options.csv.skip_lines =
           Json::parse(value.is_array() ? value.dump() : "[" + Text(value) + "]")
               .get<std::vector<int64_t>>();
     }},
    {"thousands",
     [](const Ordered& value, FileOptions& options) {
       if (options.csv.decimal_mark == 0)
         options.csv.decimal_mark = Text(value) == "." ? ',' : Text(value) == "," ? '.' : 0;
     }},
    {"timestampformat", SetCsv(&CsvOptions::timestamp_format, TimeFormat)},
    {"types", Declare},
    {"auto_detect", Ignore},
    {"buffer_size", Ignore},
    {"files_to_sniff", Ignore},
    {"max_line_size", Ignore},
    {"new_line", Ignore},
    {"parallel", Ignore},
    {"sample_size", Ignore},
    {"strict_mode", Ignore}};

const Setters kJson = {
    {"columns", DeclareAll},         {"auto_detect", Ignore},          {"format", Ignore},
    {"maximum_object_size", Ignore}, {"maximum_sample_files", Ignore}, {"sample_size", Ignore}};

const Setters kParquet = {{"binary_as_string", [](auto& value, auto& options) {
                             options.binary_as_string = Flag(value);
                           }}};

const Properties kAliases = {{"column_names", "names"},
                             {"column_types", "types"},
                             {"date_format", "dateformat"},
                             {"delimiter", "delim"},
                             {"dtypes", "types"},
                             {"null", "nullstr"},
                             {"sep", "delim"},
                             {"maximum_line_size", "max_line_size"},
                             {"separator", "delim"},
                             {"timestamp_format", "timestampformat"}};

}  // namespace

FileRequest RequestOf(const FileCall& call, const RunQuery& run) {
  Setters setters = call.format == input::FileFormat::kCsv    ? kCsv
                    : call.format == input::FileFormat::kJson ? kJson
                                                              : kParquet;
  setters.insert(kAnyFormat.begin(), kAnyFormat.end());
  FileRequest request{.options = {.format = call.format}};
  setters[""] = [&](const Ordered& value, FileOptions&) { request.patterns = Texts(value); };
  for (const auto& [name, expression] : call.arguments) {
    const auto setter = setters.find(GetText(kAliases, name, name));
    if (setter == setters.end()) {
      Strings known;
      for (const auto& [other, set] : setters) known.push_back(other);
      known.erase(known.begin());
      const std::string near = Suggestion(name, known);
      Fail(kUnsupported, "calve reads these files itself, and has no option '{}' for them{}", name,
           near.empty() ? "; there are " + Join(known, ", ") : near);
    }
    if (name.empty() && !request.patterns.empty())
      Fail(kInvalid, "put several files in a list, as in ['a.csv', 'b.csv']");
    const Ordered value = Evaluate(expression, name.empty(), run);
    try {
      setter->second(value, request.options);
    } catch (const Error& error) {
      Fail(kInvalid, "the option {} is wrong: {}", name, error.what());
    } catch (const Ordered::exception&) {
      Fail(kInvalid, "{} cannot be {}", name.empty() ? "the files" : "the option " + name,
           expression);
    }
  }
  if (request.patterns.empty()) Fail(kInvalid, "the call names no file to read");
  CsvOptions& csv = request.options.csv;
  if (csv.escape == csv.quote) csv.escape = 0;
  if (csv.delimiter.find_first_of(std::string{'\r', '\n', csv.quote}) != std::string::npos)
    Fail(kInvalid, "a delimiter cannot hold a quote or a line end");
  return request;
}

}  // namespace calve::sql
