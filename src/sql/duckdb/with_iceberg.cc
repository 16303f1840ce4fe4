#include "sql/duckdb/with_iceberg.h"

#include <arrow/type.h>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "base/tokens.h"
#include "columns/typed_rows.h"
#include "input/database/driver.h"
#include "sql/duckdb/from_clause.h"
#include "sql/duckdb/pushdown.h"
#include "storage/location.h"
#include "table/read/scan.h"

namespace calve::sql {
namespace {

// Names joined by dots, or a string, that may stand for a table.
struct Reference {
  Strings parts;
  size_t begin;
  std::vector<size_t> ends;  // Of each part.
  bool is_in_from;

  TableName Name() const {
    return {.space = {parts.begin(), parts.end() - 1}, .name = parts.back()};
  }
};

std::vector<Reference> ReferencesIn(const std::string& statement) {
  const std::vector<Token> tokens = Tokenize(statement);
  const std::vector<Role> roles = RolesOf(tokens);
  std::vector<Reference> references;
  for (size_t i = 1; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (!token.IsName() && token.kind != Token::kString) continue;
    if (!tokens[i - 1].Is(".") || references.empty())
      references.push_back({.begin = token.begin, .is_in_from = roles[i] == Role::kTable});
    references.back().parts.push_back(token.text);
    references.back().ends.push_back(token.end);
  }
  return references;
}

// The table that a statement such as INSERT or DROP changes, if its name has a namespace.
std::optional<TableName> ChangedTable(const std::string& statement) {
  static const std::set<std::string> kBeforeName = {"exists", "from", "if",      "ignore", "into",
                                                    "not",    "or",   "replace", "table"};
  if (!input::StartsWithAny(statement, {"alter", "create", "delete", "drop", "insert", "merge",
                                        "truncate", "update"}))
    return std::nullopt;
  for (const Reference& reference : ReferencesIn(statement)) {
    if (reference.parts.size() > 1) return reference.Name();
    if (!kBeforeName.contains(Lower(reference.parts[0]))) break;
  }
  return std::nullopt;
}

// DuckDB has several ways to say that it lacks a table.
bool IsBlamed(const Reference& reference, const std::string& message) {
  const auto says = [&](const std::string& text) {
    return message.find(text) != std::string::npos;
  };
  return says(Format("name \"{}\" does not", Join(reference.parts, "."))) ||
         says(Format("name {} does not", reference.parts.back())) ||
         (reference.is_in_from &&
          says(Format("File {} requires the extension", reference.parts[0]))) ||
         (reference.parts.size() == 3 &&
          says(Format("Catalog \"{}\" does not", reference.parts[0]))) ||
         (reference.parts.size() == 3 &&
          says(Format("name \"{}.{}\" does not", reference.parts[1], reference.parts[2])));
}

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

// The catalog may have the store's address and keys, but need not be there for a local file.
std::shared_ptr<Storage> DuckDbWithIceberg::StorageFor(const std::string& location) {
  if (storage::IsLocal(location)) return choice_.environment.storage({});
  return choice_.environment.storage(
      {.properties = Overlay(catalog_()->properties(), choice_.properties)});
}

RowStream DuckDbWithIceberg::RunForExport(const std::string& query, const Fields& destination) {
  if (std::exchange(has_copied_, false)) files_->Forget();
  return files_->Export(query, destination,
                        std::bind_front(&DuckDbWithIceberg::RunText, this, query),
                        std::bind_front(&DuckDbWithIceberg::ZonedNanoColumns, this));
}

Fields DuckDbWithIceberg::ZonedNanoColumns() const {
  Fields zoned;
  std::set<std::string> wall_clocks;
  for (const Adopted& adopted : functions_) {
    if (!adopted.is_in_query) continue;
    for (const Field& column : adopted.table.metadata->CurrentSchema().fields) {
      if (column.type.id == TypeId::kTimestampTzNs)
        zoned.push_back({.name = column.name, .type = column.type});
      if (column.type.id == TypeId::kTimestampNs) wall_clocks.insert(Lower(column.name));
    }
  }
  std::erase_if(zoned, [&](const Field& field) { return wall_clocks.contains(Lower(field.name)); });
  return zoned;
}

RowStream DuckDbWithIceberg::RunText(const std::string& statement, std::string text) {
  RefuseChange(statement);
  while (true) {
    try {
      if (!functions_.empty()) PushFiltersDown(text);
      return database_.Stream(text);
    } catch (QueryError& error) {
      if (text != statement) error.position.reset();
      if (!AdoptMissingTable(error, text)) throw;
    }
  }
}

RowStream DuckDbWithIceberg::RunForDisplay(const std::string& statement) {
  if (std::exchange(has_copied_, input::StartsWithAny(statement, {"copy"}))) files_->Forget();
  const std::string text = files_->PutInto(statement);
  RowStream rows = RunText(statement, text);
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
  return RunText(statement, Format("SELECT {} FROM ({}\n)", Join(columns, ", "), text));
}

// DuckDB would blame a view that the user never made, or let DROP TABLE IF EXISTS do nothing.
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

// Finds the table that the error is about, and rewrites the statement to use a view of it.
bool DuckDbWithIceberg::AdoptMissingTable(const QueryError& error, std::string& statement) {
  if (error.category != "Catalog" && error.category != "Binder" &&
      error.category != "Missing Extension")
    return false;
  const std::vector<Reference> references = ReferencesIn(statement);
  std::vector<Reference> suspects = references;
  std::ranges::stable_partition(suspects, &Reference::is_in_from);
  std::optional<TableName> missing;
  for (const Reference& reference : suspects) {
    const Strings& parts = reference.parts;
    if (!IsBlamed(reference, error.what())) continue;
    std::optional<Table> table;
    std::function<Table()> load;
    if (parts.size() > 1) {
      const TableName name = reference.Name();
      table = FindIgnoringCase(*catalog_(), name);
      if (table) load = [this, found = table->name] { return catalog_()->LoadTable(found); };
      if (!missing) missing = name;
    } else if (parts[0].find('/') != std::string::npos) {
      load = [this, location = parts[0]] {
        return catalog::OpenTable(location, false, choice_.properties, choice_.environment);
      };
      table = load();
    }
    if (!table) continue;
    const std::string view =
        Adopt(std::move(*table), std::move(load), storage::BaseName(parts.back()), statement);
    for (auto other = references.rbegin(); other != references.rend(); ++other) {
      // Longer ones are its columns. A lone string elsewhere is only a string.
      const bool same = std::ranges::mismatch(parts, other->parts).in1 == parts.end() &&
                        (parts.size() > 1 || other->is_in_from || other->begin == reference.begin);
      if (same) statement.replace(other->begin, other->ends[parts.size() - 1] - other->begin, view);
    }
    return true;
  }
  if (missing && !has_database_file_) catalog_()->LoadTable(*missing);
  return false;
}

// Each table gets a database of its own, so that the view can have the table's name.
std::string DuckDbWithIceberg::Adopt(Table table, std::function<Table()> load,
                                     const std::string& name, const std::string& statement) {
  const std::string function = FunctionName(functions_.size());
  Adopted& adopted = functions_.emplace_back(std::move(load), std::move(table));
  const auto columns = [&adopted] { return adopted.table.metadata->CurrentSchema().fields; };
  const auto rows = [&adopted] {
    const Snapshot* snapshot = adopted.table.metadata->CurrentSnapshot();
    return ParseNumber<uint64_t>(snapshot != nullptr ? GetText(snapshot->Summary(), "total-records")
                                                     : "0");
  };
  adopted.function.emplace(database_, columns, std::bind_front(&Adopted::Read, &adopted), rows)
      .Register(function);
  const std::string view = Format("{}.{}", function, Quote(name, '"'));
  database_.Run(Format("ATTACH ':memory:' AS {0}; CREATE VIEW {1} AS SELECT {2} FROM {0}()",
                       function, view, SelectionFor(columns(), statement)));
  return view;
}

BatchStream DuckDbWithIceberg::Adopted::Read(const std::vector<size_t>& positions) {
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
  for (size_t i = 0; i < functions_.size(); ++i) {
    functions_[i].is_in_query = text.find(QuoteJson(FunctionName(i))) != std::string::npos;
    functions_[i].filter =
        FilterInPlan(plan, FunctionName(i), functions_[i].table.metadata->CurrentSchema().fields);
  }
}

const Table* DuckDbWithIceberg::FindRead(const std::string& uuid) const {
  if (earlier_reads_.contains(uuid)) return &earlier_reads_.at(uuid);
  for (const Adopted& function : functions_) {
    if (function.was_read && function.table.metadata->uuid == uuid) return &function.table;
  }
  return nullptr;
}

void DuckDbWithIceberg::RememberReads() {
  for (const Adopted& function : functions_) {
    if (function.was_read) earlier_reads_.emplace(function.table.metadata->uuid, function.table);
  }
}

void DuckDbWithIceberg::Refresh(const std::string& written_uuid) {
  for (Adopted& function : functions_) {
    function.table = function.load();
    function.was_read = false;
  }
  earlier_reads_.erase(written_uuid);
}

}  // namespace calve::sql
