#include "sql/duckdb/query_files.h"

#include <arrow/type.h>

#include <algorithm>

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/typing/conform.h"

namespace calve::sql {
namespace {

Fields FieldsOf(const input::FileTable& table) {
  Fields fields;
  for (const input::FileColumn& column : table.columns) fields.push_back(column.field);
  return fields;
}

// Nothing if an item is no column, such as current_date or a misspelt name.
std::optional<RowStream> Select(const input::FileTable& table, const SelectList& list) {
  const Fields fields = FieldsOf(table);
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

Type WithoutNanoZones(Type type) {
  if (type.id == TypeId::kTimestampTzNs) type.id = TypeId::kTimestampNs;
  for (Field& field : type.fields) field.type = WithoutNanoZones(std::move(field.type));
  return type;
}

// Gives the files' columns in a result what DuckDB could not carry: their notes, and their types.
RowStream Restore(RowStream rows, const input::FileColumns& columns, const SelectList& list) {
  std::map<std::string, const input::FileColumn*> untouched;
  std::map<std::string, const input::FileColumn*>
      selected;  // The query may filter or join by these.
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
    // DuckDB has these as a wall clock in UTC.
    const bool lost_zone = type.id == TypeId::kTimestampTzNs &&
                           fields[i]->type()->Equals(arrow::timestamp(arrow::TimeUnit::NANO));
    if (is_untouched ? type != TypeInDuckDb(type) : lost_zone)
      conformers[i] = columns::MakeExactConformer(arrow::Schema({fields[i]}),
                                                  {{.name = name, .type = WithoutNanoZones(type)}});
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

const input::FileTable& QueryFiles::Open(Entry& entry) {
  if (entry.table) return *entry.table;
  storage::SourceFiles files;
  for (const std::string& pattern : entry.request.patterns) {
    const std::string path = pipes_.PathFor(pattern);
    std::ranges::move(storage::FindFiles(path, storage_(path)), std::back_inserter(files));
    if (path != pattern) files.back().name = pattern;
  }
  return entry.table.emplace(input::OpenFiles(files, entry.request.options, runtime_));
}

std::string QueryFiles::PutInto(
    std::string statement, const std::vector<FileCall>& calls,
    const std::function<const Field*(const std::string&)>& destination) {
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    Entry& entry = entries_.emplace_back(RequestOf(*call, database_));
    entry.request.options.destination = destination;
    entry.request.options.prefers_micros = true;
    // A refusal is clearer from here than from within DuckDB.
    Open(entry);
    const auto read = [this, &entry](const input::Selection& wanted) {
      return Open(entry).read(wanted).next;
    };
    const std::string name = Format("calve_files_{}", entries_.size());
    entry.function.emplace(database_, [this, &entry] { return FieldsOf(Open(entry)); }, read);
    entry.function->keeps_order = true;
    entry.function->Register(name);
    statement.replace(call->begin, call->end - call->begin,
                      Format("{}{}(){}", call->is_query ? "FROM " : "", name,
                             call->alias.empty() ? "" : " AS " + Quote(call->alias, '"')));
  }
  return pipes_.PutInto(std::move(statement));
}

std::string QueryFiles::PutInto(const std::string& statement) {
  return PutInto(statement, FindFileCalls(statement), nullptr);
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
    Entry entry{RequestOf(calls[0], database_)};
    entry.request.options.destination = destination_of;
    if (std::optional<RowStream> rows = Select(Open(entry), list)) return std::move(*rows);
  }
  RowStream rows = run(PutInto(query, calls, destination_of));
  input::FileColumns columns;
  for (auto entry = entries_.rbegin(); entry != std::next(entries_.rbegin(), std::ssize(calls));
       ++entry)
    std::ranges::copy(Open(*entry).columns, std::back_inserter(columns));
  for (const Field& field : zoned()) columns.push_back({.field = field});
  return columns.empty() ? rows : Restore(std::move(rows), columns, list);
}

void QueryFiles::Forget() {
  for (Entry& entry : entries_) entry.table.reset();
}

}  // namespace calve::sql
