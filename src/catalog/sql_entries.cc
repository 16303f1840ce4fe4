#include "catalog/sql_entries.h"

#include <algorithm>

namespace calve {
namespace {

void CreateTables(Database& database) {
  database.Run(
      "CREATE TABLE IF NOT EXISTS iceberg_tables (catalog_name VARCHAR(255) NOT NULL, "
      "table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL, "
      "metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), "
      "iceberg_type VARCHAR(5), PRIMARY KEY (catalog_name, table_namespace, table_name))",
      {});
  database.Run(
      "CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (catalog_name VARCHAR(255) NOT "
      "NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value "
      "VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))",
      {});
}

std::string Key(const Namespace& space) { return Join(space, "."); }

}  // namespace

// The database is first touched here, so that a wait for its lock counts towards the caller's
// deadline.
bool SqlStore::HasTypes() {
  return has_types_.Get([&] {
    if (database_->ColumnsOf("iceberg_namespace_properties").empty()) CreateTables(*database_);
    return std::ranges::count(database_->ColumnsOf("iceberg_tables"), "iceberg_type") > 0;
  });
}

Database::Result SqlStore::Run(Database::Statement statement) {
  HasTypes();
  statement.parameters.insert(statement.parameters.begin(), name_);
  return database_->Run(statement.text, statement.parameters);
}

bool SqlStore::RunAllOrNone(std::vector<Database::Statement> statements) {
  HasTypes();
  for (auto& [text, parameters] : statements) parameters.insert(parameters.begin(), name_);
  return database_->RunAllOrNone(statements);
}

std::string SqlEntries::OfThisType() {
  if (!store_.HasTypes()) return type_ == "TABLE" ? "1 = 1" : "1 = 0";
  return Format("COALESCE(iceberg_type, 'TABLE') = '{}'", type_);
}

std::string SqlEntries::ThisOne() {
  return "catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND " + OfThisType();
}

Strings SqlEntries::List(const Namespace& space) {
  const auto found = store_.Run(
      {"SELECT table_name FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $2 "
       "AND " +
           OfThisType(),
       {Key(space)}});
  Strings names;
  for (const Strings& row : found.rows) names.push_back(row[0]);
  std::ranges::sort(names);
  return names;
}

std::optional<std::string> SqlEntries::Find(const TableName& name) {
  const auto found = store_.Run({"SELECT metadata_location FROM iceberg_tables WHERE " + ThisOne(),
                                 {Key(name.space), name.name}});
  return found.rows.empty() ? std::nullopt : std::optional(found.rows[0][0]);
}

Database::Statement SqlEntries::ToSwap(const TableName& name, const std::string& from,
                                       const std::string& to) {
  if (!from.empty()) {
    return {Format("UPDATE iceberg_tables SET metadata_location = $4, previous_metadata_location = "
                   "$5 WHERE {} AND metadata_location = $5",
                   ThisOne()),
            {Key(name.space), name.name, to, from}};
  }
  const bool typed = store_.HasTypes();
  return {Format("INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, "
                 "metadata_location{}) VALUES ($1, $2, $3, $4{}) ON CONFLICT DO NOTHING",
                 typed ? ", iceberg_type" : "", typed ? Format(", '{}'", type_) : ""),
          {Key(name.space), name.name, to}};
}

bool SqlEntries::Swap(const TableName& name, const std::string& from, const std::string& to) {
  return store_.Run(ToSwap(name, from, to)).changed == 1;
}

bool SqlEntries::Drop(const TableName& name) {
  return store_.Run({"DELETE FROM iceberg_tables WHERE " + ThisOne(), {Key(name.space), name.name}})
             .changed == 1;
}

bool SqlEntries::Rename(const TableName& from, const TableName& to) {
  const std::string update = Format(
      "UPDATE iceberg_tables SET table_namespace = $4, table_name = $5 WHERE {} AND NOT EXISTS "
      "(SELECT 1 FROM iceberg_tables WHERE catalog_name = $1 AND table_namespace = $4 AND "
      "table_name = $5)",
      ThisOne());
  return store_.Run({update, {Key(from.space), from.name, Key(to.space), to.name}}).changed == 1;
}

}  // namespace calve
