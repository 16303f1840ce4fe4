#include "sql/duckdb/state.h"

#include "columns/spill.h"
#include "inspect/inspect.h"
#include "storage/location.h"

namespace calve::sql {
namespace {

// The catalog's properties may have the store's address and keys. A local file needs no catalog.
std::shared_ptr<Storage> StorageFor(const EngineOptions& options, const std::string& location) {
  const Environment& environment = options.choice.environment;
  if (storage::IsLocal(location)) return environment.storage({});
  return environment.storage(
      {.properties = Overlay(options.catalog()->properties(), options.choice.properties)});
}

}  // namespace

Relation::Relation(Fields own) : columns(std::move(own)), own_columns(columns.size()) {
  std::set<std::string> taken;
  for (const Field& column : columns) {
    // To DuckDB, names that differ only in case are the same.
    std::string& name = names.emplace_back(column.name);
    for (int n = 1; !taken.insert(Lower(name)).second; ++n) name = Format("{}_{}", column.name, n);
  }
}

std::function<TypedRows()> Repeatable(const TypedRows& rows) {
  // Holding a dataframe's batches takes no more memory, so only a very long stream is spilled.
  columns::SavedBatches saved(1024 * kMiB);
  saved.AddAll(rows.next);
  return [columns = rows.columns, saved] { return TypedRows{columns, saved.Read()}; };
}

SessionState::SessionState(Database& database, EngineOptions options)
    : database(database),
      options(std::move(options)),
      files(std::bind_front(&Database::Run, &database),
            std::bind_front(StorageFor, std::cref(this->options)),
            *this->options.choice.environment.runtime) {}

SessionState& SessionState::Of(duck::ClientContext& context) {
  return *context.registered_state->Get<SessionState>(kCatalogName);
}

const Named& SessionState::Find(const TableName& name) {
  if (const auto known = statement.named.find(name.ToString()); known != statement.named.end())
    return known->second;
  CatalogTransaction& transaction = options.transaction;
  Named found{.name = name, .table = transaction.Find(AddressOf(name))};
  const size_t dollar = name.name.rfind('$');
  const std::string suffix = dollar != std::string::npos ? Lower(name.name.substr(dollar + 1)) : "";
  if (!found.table && (suffix == "changes" || inspect::IsMetadataTable(suffix))) {
    found = Find({name.space, name.name.substr(0, dollar)});
    found.name.name += "$" + suffix;
    found.metadata_table = suffix;
    found.view.reset();
  } else if (!found.table) {
    found.view = options.catalog()->FindView(name);
    if (const TableName spelled = found.view ? name : transaction.Spell(AddressOf(name));
        spelled != name)
      found = Find(spelled);
  }
  return statement.named[name.ToString()] = std::move(found);
}

std::shared_ptr<Relation> SessionState::Add(Relation relation) {
  relation.number = statement.relations.size();
  return statement.relations.emplace_back(std::make_shared<Relation>(std::move(relation)));
}

}  // namespace calve::sql
