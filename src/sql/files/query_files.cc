#include "sql/files/query_files.h"

#include <arrow/type.h>

#include <algorithm>
#include <filesystem>

#include "columns/column.h"
#include "columns/typing/conform.h"
#include "sql/files/from_clause.h"

namespace calve::sql {
namespace {

using enum TypeId;

bool IsPipe(const std::string& path) {
  std::error_code missing;
  return std::filesystem::is_fifo(path, missing);
}

// Reads the listed columns without DuckDB. Returns nothing if an item is not a column, such as
// current_date or a misspelt name.
std::optional<RowStream> Select(const input::FileTable& table, const SelectList& list) {
  const Fields fields = FieldsOf(table.columns);
  const columns::FieldMatcher matcher(fields);
  input::Selection wanted;
  Strings names;
  for (const auto& [item, name] : list.items()) {
    const Field* field = matcher.Match(item);
    if (item != "*" && field == nullptr) return std::nullopt;
    for (const Field& each : item == "*" ? std::span(fields) : std::span(field, 1)) {
      wanted.push_back(&each - fields.data());
      names.push_back(name == item ? each.name : name);
    }
  }
  RowStream rows = table.read(wanted);
  arrow::FieldVector named = rows.schema->fields();
  for (size_t i = 0; i < named.size(); ++i) named[i] = named[i]->WithName(names[i]);
  return RowStream{arrow::schema(named), std::move(rows.next)};
}

// Restores what the files' columns lost in DuckDB: their field metadata, and their exact types.
RowStream RestoreColumns(RowStream rows, const input::FileColumns& columns,
                         const SelectList& list) {
  // The query only passes on the `untouched` columns, and may filter or join by the `selected`.
  std::map<std::string, const input::FileColumn*> untouched, selected;
  for (const input::FileColumn& column : columns) {
    const std::string& name = column.field.name;
    if (list.has_one_source()) untouched.emplace(Lower(list.ResultNameOf(name)), &column);
    if (!list.Defines(name)) selected.emplace(Lower(name), &column);
  }
  arrow::FieldVector fields = rows.schema->fields();
  std::map<size_t, columns::Conformer> conformers;
  for (size_t i = 0; i < fields.size(); ++i) {
    const std::string name = fields[i]->name();
    const bool is_untouched = untouched.contains(Lower(name));
    if (!is_untouched && !selected.contains(Lower(name))) continue;
    input::FileColumn column = *(is_untouched ? untouched : selected).at(Lower(name));
    const Type& type = column.field.type;
    if (!is_untouched) column.misfit.clear();
    // DuckDB holds a timestamptz_ns as a timestamp without a zone, in UTC.
    const bool lost_zone = type.id == kTimestampTzNs &&
                           fields[i]->type()->Equals(arrow::timestamp(arrow::TimeUnit::NANO));
    if (is_untouched ? type != TypeInDuckDb(type) : lost_zone) {
      const Field zoneless{.name = name, .type = ReplaceType(type, kTimestampTzNs, kTimestampNs)};
      conformers[i] = columns::MakeExactConformer(arrow::Schema({fields[i]}), {zoneless});
    }
    const auto own = input::ToArrowField(column)->WithName(name);
    fields[i] = conformers.contains(i) ? own : own->WithType(fields[i]->type());
  }
  return {arrow::schema(fields), [next = std::move(rows.next), conformers, fields] {
            std::optional<Batch> batch = next();
            for (const auto& [i, conform] : conformers) {
              if (!batch) break;
              Column& column = batch->columns[i];
              column = columns::ToExactType(
                  conform({.rows = batch->rows, .columns = {column}}).columns[0],
                  fields[i]->type());
            }
            return batch;
          }};
}

}  // namespace

Type TypeInDuckDb(Type type) {
  type = ReplaceType(std::move(type), kTimestampTzNs, kTimestampNs);
  // A column of a type that calve cannot read is refused only if a query reads it.
  return ReplaceType(ReplaceType(std::move(type), kForeign, kString), kUnknown, kString);
}

std::string QueryFiles::ReplacePipes(std::string statement) {
  const std::vector<Token> tokens = Tokenize(statement);
  const std::vector<SyntaxRole> roles = RolesOf(tokens);
  for (size_t i = tokens.size(); i-- > 0;) {
    const Token& token = tokens[i];
    if (roles[i] == SyntaxRole::kOther ||
        (token.kind != Token::kString && token.kind != Token::kQuotedName) || !IsPipe(token.text))
      continue;
    // The copy's name has no extension from which to tell its format.
    if (roles[i] == SyntaxRole::kTable && !tokens[0].Is("copy"))
      Fail(kInvalid, "{0} is a pipe, so name its format, as in FROM read_csv({0})",
           Quote(token.text, '\''));
    statement.replace(token.begin, token.end - token.begin, Quote(PathFor(token.text), '\''));
  }
  return statement;
}

std::string QueryFiles::PathFor(const std::string& path) {
  if (path != "-" && !IsPipe(path)) return path;
  if (!pipe_copies_.contains(path))
    pipe_copies_.emplace(path, File::ForReading(path).CopyRestToTemporary());
  return pipe_copies_.at(path).ProcPath();
}

const input::FileTable& QueryFiles::Open(Entry& entry) {
  if (entry.table) return *entry.table;
  storage::SourceFiles files;
  for (const std::string& pattern : entry.request.patterns) {
    const std::string path = PathFor(pattern);
    std::ranges::move(storage::FindFiles(path, storage_(path)), std::back_inserter(files));
    if (path != pattern) files.back().name = pattern;
  }
  return entry.table.emplace(input::OpenFiles(files, entry.request.options, runtime_));
}

std::string QueryFiles::ReplaceCalls(
    std::string statement, const std::vector<FileCall>& calls,
    const std::function<const Field*(const std::string&)>& destination) {
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    Entry& entry = entries_.emplace_back(RequestOf(*call, run_));
    entry.request.options.destination = destination;
    entry.request.options.prefers_micros = true;
    // Opening the files now gives a clearer error than failing inside DuckDB would.
    Open(entry);
    statement.replace(
        call->begin, call->end - call->begin,
        Format("{}calve_scan({}){}", call->is_query ? "FROM " : "", entries_.size() - 1,
               call->alias.empty() ? "" : " AS " + Quote(call->alias, '"')));
  }
  return ReplacePipes(std::move(statement));
}

std::string QueryFiles::ReplaceFiles(const std::string& statement, const Fields& destination) {
  return ReplaceCalls(
      statement, FindFileCalls(statement),
      [destination](const std::string& column) { return MatchField(destination, column); });
}

RowStream QueryFiles::Export(const std::string& query, const Fields& destination,
                             const std::function<RowStream(const std::string&)>& run,
                             const std::function<Fields()>& zoned) {
  const std::vector<FileCall> calls = FindFileCalls(query);
  const SelectList list(query, calls);
  const auto destination_of = [list, destination](const std::string& column) {
    return MatchField(destination, list.ResultNameOf(column));
  };
  if (list.is_plain()) {
    Entry entry{RequestOf(calls[0], run_)};
    entry.request.options.destination = destination_of;
    if (std::optional<RowStream> rows = Select(Open(entry), list)) return std::move(*rows);
  }
  RowStream rows = run(ReplaceCalls(query, calls, destination_of));
  input::FileColumns columns;
  for (auto entry = entries_.rbegin(); entry != std::next(entries_.rbegin(), std::ssize(calls));
       ++entry)
    std::ranges::copy(Open(*entry).columns, std::back_inserter(columns));
  for (const Field& field : zoned()) columns.push_back({.field = field});
  return columns.empty() ? rows : RestoreColumns(std::move(rows), columns, list);
}

void QueryFiles::CloseFiles() {
  for (Entry& entry : entries_) entry.table.reset();
}

}  // namespace calve::sql
