#pragma once

#include <duckdb/main/client_context_state.hpp>
#include <set>

#include "sql/duckdb/database.h"
#include "sql/files/query_files.h"
#include "sql/row_changes.h"
#include "table/read/scan.h"

namespace calve::sql {

class Listing;

// Rows that DuckDB can scan: one snapshot of a table, or any stream.
struct Relation {
  // Takes its own columns, and renames those that DuckDB could not tell apart.
  explicit Relation(Fields own);

  void Hide(Field column, std::string name) {
    columns.push_back(std::move(column));
    names.push_back(std::move(name));
  }

  Fields columns;  // Its own, and then the hidden ones, which only a name selects.
  Strings names;   // Those of `columns` in SQL.
  size_t own_columns;

  std::optional<table::Scan> scan;
  bool is_current = false;  // Whether the snapshot is the head of main.
  std::optional<std::map<int, int64_t>> distinct_counts;  // By field id, once DuckDB has asked.
  // Without `scan`, this reads the columns at the given positions.
  std::function<BatchStream(const input::Selection&)> read;

  duck::optional_ptr<duck::TableCatalogEntry> entry;
  size_t number = 0;  // In Statement::relations.
};

// Reads the rows now, and returns what gives them any number of times.
std::function<TypedRows()> Repeatable(const TypedRows& rows);

// What a name in the catalog stands for. At most one of `table` and `view` is set.
struct Named {
  TableName name;
  std::optional<Table> table;
  std::string metadata_table;  // Such as "snapshots", for "orders$snapshots".
  std::optional<catalog::View> view;

  bool exists() const { return table || view; }
};

// What DuckDB's calls into calve have bound for the statement that is running.
struct StatementState {
  std::set<std::string> words;  // The names that it uses, in lower case.
  std::map<std::string, Named> named;
  std::map<std::string, duck::unique_ptr<duck::CatalogEntry>> entries;
  std::vector<std::shared_ptr<Relation>> relations;
  std::set<std::string> open_views;  // Those being bound, one within the other.

  bool reads_metadata = false;  // Whether it has a table such as "orders$snapshots".

  bool lists_catalog = true;
  std::shared_ptr<Listing> listing;

  // For a change query. If `only_files` is set, the scan of its target reads only those.
  std::optional<RowStatement> change;
  std::shared_ptr<AddressBook> addresses = std::make_shared<AddressBook>();
  std::optional<std::vector<table::ScanTask>> only_files;
  std::optional<duck::timestamp_t> started;  // What now() gives, in every run of the change query.
};

// What DuckDB's calls into calve need of the session. DuckDB keeps it with the connection.
class SessionState : public duck::ClientContextState {
 public:
  SessionState(Database& database, EngineOptions options);

  static SessionState& Of(duck::ClientContext& context);

  // Looks a name up as SQL does, which ignores letter case. The result lasts for the statement.
  const Named& Find(const TableName& name);
  catalog::TableAddress AddressOf(const TableName& name) const { return {options.catalog(), name}; }
  std::shared_ptr<Relation> Add(Relation relation);

  Database& database;
  const EngineOptions options;
  QueryFiles files;
  // Tables by their directory, and the program's own rows, which statements have named. An empty
  // function stands for a directory.
  std::map<std::string, std::function<TypedRows()>> outsiders;
  StatementState statement;
};

}  // namespace calve::sql
