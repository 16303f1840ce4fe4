#include "sql/duckdb/with_iceberg.h"

#include <arrow/type.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/tokens.h"
#include "columns/typed_rows.h"
#include "input/database/driver.h"
#include "sql/duckdb/pushdown.h"
#include "sql/duckdb/table_names.h"
#include "storage/location.h"
#include "table/read/scan.h"

namespace calve::sql {
namespace {

constexpr const char* kHowToNameFiles =
    "files need an ending such as .csv, as in 'folder/*.csv', or else read_csv, read_json or "
    "read_parquet";

// SQL ignores case, and catalogs do not.
std::optional<Table> FindIgnoringCase(Catalog& catalog, TableName name) {
  if (std::optional<Table> table = catalog.FindTable(name)) return table;
  const TableName given = name;
  for (std::string& part : name.space) part = Lower(part);
  name.name = Lower(name.name);
  return name == given ? std::nullopt : catalog.FindTable(name);
}

// A column with a reserved name, stored as "#pos", goes by whichever names the statement uses.
std::string SelectionFor(const Fields& columns, const std::string& statement) {
  const std::vector<Token> tokens = Tokenize(statement);
  std::set<std::string> used;
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    // ROW is a keyword too.
    const bool is_keyword =
        tokens[i].Is("row") && (tokens[i + 1].Is("(") || tokens[i - 1].Is("current"));
    if (tokens[i].IsName() && !is_keyword && !tokens[i - 1].Is("as"))
      used.insert(Lower(tokens[i].text));
  }
  Strings renamed;
  std::string added;
  for (const Field& column : columns) {
    const std::string plain = column.name.substr(column.name.empty() ? 0 : 1);
    const auto is_plain = [&](const Field& other) { return EqualsIgnoringCase(other.name, plain); };
    if (EscapeReserved(plain) != column.name || !used.contains(plain) ||
        std::ranges::any_of(columns, is_plain))
      continue;
    const std::string item = Format("{} AS {}", Quote(column.name, '"'), Quote(plain, '"'));
    if (used.contains(column.name)) {
      added += ", " + item;
    } else {
      renamed.push_back(item);
    }
  }
  return (renamed.empty() ? "*" : Format("* RENAME ({})", Join(renamed, ", "))) + added;
}

std::string FunctionName(size_t index) { return Format("calve_table_{}", index); }

}  // namespace

DuckDbWithIceberg::DuckDbWithIceberg(const std::string& database_file,
                                     catalog::CatalogChoice choice,
                                     std::function<std::shared_ptr<Catalog>()> catalog)
    : has_database_file_(!database_file.empty()),
      choice_(std::move(choice)),
      catalog_(std::move(catalog)),
      database_(database_file, *choice_.environment.runtime) {
  files_.emplace(database_, std::bind_front(&DuckDbWithIceberg::StorageFor, this),
                 *choice_.environment.runtime);
}

// The catalog's properties may have the store's address and keys. A local file needs no catalog.
std::shared_ptr<Storage> DuckDbWithIceberg::StorageFor(const std::string& location) {
  if (storage::IsLocal(location)) return choice_.environment.storage({});
  return choice_.environment.storage(
      {.properties = Overlay(catalog_()->properties(), choice_.properties)});
}

RowStream DuckDbWithIceberg::RunForExport(const std::string& query, const Fields& destination) {
  if (std::exchange(has_copied_, false)) files_->CloseFiles();
  return files_->Export(
      query, destination, [&](const std::string& text) { return Run(Resolve(query, text)); },
      std::bind_front(&DuckDbWithIceberg::ZonedNanoColumns, this));
}

Fields DuckDbWithIceberg::ZonedNanoColumns() const {
  Fields zoned;
  std::set<std::string> wall_clocks;
  for (const BoundTable& bound : tables_) {
    if (!bound.is_in_query) continue;
    for (const Field& column : bound.table.metadata->CurrentSchema().fields) {
      if (column.type.id == TypeId::kTimestampTzNs)
        zoned.push_back({.name = column.name, .type = column.type});
      if (column.type.id == TypeId::kTimestampNs) wall_clocks.insert(Lower(column.name));
    }
  }
  std::erase_if(zoned, [&](const Field& field) { return wall_clocks.contains(Lower(field.name)); });
  return zoned;
}

RowStream DuckDbWithIceberg::Run(const Resolved& resolved) {
  try {
    if (!tables_.empty()) PushFiltersDown(resolved.text);
    return database_.Stream(resolved.text);
  } catch (QueryError& error) {
    // The catalog's message suggests a name, and DuckDB's would only speak of its own schemas.
    if (resolved.missing && error.IsAboutNames() && !has_database_file_)
      catalog_()->LoadTable(*resolved.missing);
    if (resolved.text != resolved.as_written) error.position.reset();
    throw;
  }
}

RowStream DuckDbWithIceberg::RunForDisplay(const std::string& statement) {
  if (std::exchange(has_copied_, input::StartsWithAny(statement, {"copy"}))) files_->CloseFiles();
  Resolved resolved = Resolve(statement, files_->ReplaceFiles(statement));
  RowStream rows = Run(resolved);
  Strings columns;
  bool recast = false;
  for (const auto& field : rows.schema->fields()) {
    const bool known = columns::TypeFor(field->type()).has_value();
    columns.push_back(Format("#{}{} AS {}", columns.size() + 1, known ? "" : "::VARCHAR",
                             Quote(field->name(), '"')));
    recast = recast || !known;
  }
  if (!recast) return rows;
  rows = {};
  resolved.text = Format("SELECT {} FROM ({}\n)", Join(columns, ", "), resolved.text);
  return Run(resolved);
}

// Left to DuckDB, such a change would fail with a message about a view that the user never made.
void DuckDbWithIceberg::RefuseChange(const std::string& statement) {
  const std::optional<TableName> name = ChangedTable(statement);
  if (!name) return;
  const std::string own_schemas =
      database_.Run(Format("SELECT count(*) FROM duckdb_schemas() WHERE lower({}) IN "
                           "(lower(schema_name), lower(database_name))",
                           Quote(name->space[0], '\'')));
  if (own_schemas != "0") return;
  if (!input::StartsWithAny(statement, {"create"}) && !FindIgnoringCase(*catalog_(), *name)) return;
  Fail(kUnsupported,
       "only EXPORT TO PARQUET writes an Iceberg table such as '{}' in SQL, with ifDirExists = "
       "'append', 'overwrite' or 'upsert'; there are also the commands delete, alter and drop",
       name->ToString());
}

// DuckDB cannot be given a table under just any name: a namespace may be called "main", or like a
// database that is attached. So the statement names a view in the table's place.
DuckDbWithIceberg::Resolved DuckDbWithIceberg::Resolve(const std::string& as_written,
                                                       const std::string& text) {
  RefuseChange(as_written);
  std::optional<TableName> missing;
  const auto view_for = [&](const TableSpelling& parts) -> std::string {
    std::function<Table()> load = [this, location = parts[0]] {
      return catalog::OpenTable(location, false, choice_.properties, choice_.environment);
    };
    std::optional<Table> table;
    try {
      table = parts.size() == 1 ? load() : FindIgnoringCase(*catalog_(), NameOf(parts));
    } catch (const Error& error) {
      if (parts.size() > 1 || error.kind() != kNoSuchTable) throw;
      Fail(kNoSuchTable, "{}; {}", error.what(), kHowToNameFiles);
    }
    if (!table && !missing) missing = NameOf(parts);
    if (!table) return "";
    if (parts.size() > 1) load = [this, name = table->name] { return catalog_()->LoadTable(name); };
    return AddView(std::move(*table), std::move(load), storage::BaseName(parts.back()), text);
  };
  return {as_written, ResolveTables(text, database_, view_for), missing};
}

// Each table gets a database of its own, so that the view can have the table's name.
std::string DuckDbWithIceberg::AddView(Table table, std::function<Table()> load,
                                       const std::string& name, const std::string& statement) {
  const std::string function = FunctionName(tables_.size());
  BoundTable& bound = tables_.emplace_back(std::move(load), std::move(table));
  const auto columns = [&bound] { return bound.table.metadata->CurrentSchema().fields; };
  const auto rows = [&bound] {
    const Snapshot* snapshot = bound.table.metadata->CurrentSnapshot();
    return ParseNumber<uint64_t>(snapshot != nullptr ? GetText(snapshot->Summary(), "total-records")
                                                     : "0");
  };
  bound.function.emplace(database_, columns, std::bind_front(&BoundTable::Read, &bound), rows)
      .Register(function);
  const std::string view = Format("{}.{}", function, Quote(name, '"'));
  database_.Run(Format("ATTACH ':memory:' AS {0}; CREATE VIEW {1} AS SELECT {2} FROM {0}()",
                       function, view, SelectionFor(columns(), statement)));
  return view;
}

BatchStream DuckDbWithIceberg::BoundTable::Read(const std::vector<size_t>& positions) {
  was_read = true;
  const Fields& schema = table.metadata->CurrentSchema().fields;
  Fields columns;
  for (const size_t position : positions) columns.push_back(schema[position]);
  const Snapshot* snapshot = table.metadata->CurrentSnapshot();
  if (snapshot == nullptr) return columns::StreamOf(Batches{});
  return table::ReadTasks(table, schema, columns, table::PlanScan(table, *snapshot, filter),
                          table::kReadAheadBytes / 2)
      .next;
}

void DuckDbWithIceberg::PushFiltersDown(const std::string& statement) {
  // These optimisations would turn a long IN list into a join, or filters into ones that hold only
  // for the data that DuckDB has seen.
  const Properties usual =
      database_.Set({{"disabled_optimizers", "in_clause,statistics_propagation"}});
  const std::string text = database_.Run(
      Format("SELECT json_serialize_plan({}, optimize := true)::VARCHAR", Quote(statement, '\'')));
  database_.Set(usual);
  const Json plan = Json::parse(text, nullptr, false);
  for (size_t i = 0; i < tables_.size(); ++i) {
    tables_[i].is_in_query = text.find(QuoteJson(FunctionName(i))) != std::string::npos;
    tables_[i].filter =
        FilterInPlan(plan, FunctionName(i), tables_[i].table.metadata->CurrentSchema().fields);
  }
}

const Table* DuckDbWithIceberg::FindRead(const std::string& uuid) const {
  if (earlier_reads_.contains(uuid)) return &earlier_reads_.at(uuid);
  for (const BoundTable& bound : tables_) {
    if (bound.was_read && bound.table.metadata->uuid == uuid) return &bound.table;
  }
  return nullptr;
}

void DuckDbWithIceberg::RememberReads() {
  for (const BoundTable& bound : tables_) {
    if (bound.was_read) earlier_reads_.emplace(bound.table.metadata->uuid, bound.table);
  }
}

void DuckDbWithIceberg::Refresh(const std::string& written_uuid) {
  for (BoundTable& bound : tables_) {
    bound.table = bound.load();
    bound.was_read = false;
  }
  earlier_reads_.erase(written_uuid);
}

}  // namespace calve::sql
