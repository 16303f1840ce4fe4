#pragma once

#include <memory>

#include "base/cache.h"
#include "catalog/catalog.h"
#include "catalog/database.h"

namespace calve {

// One catalog's share of the tables that PyIceberg's SqlCatalog and Java's JdbcCatalog use. In its
// statements, $1 is the catalog's name.
class SqlStore {
 public:
  SqlStore(std::string name, std::shared_ptr<Database> database)
      : name_(std::move(name)), database_(std::move(database)) {}

  const std::string& name() const { return name_; }
  // Whether views are kept among the tables, as in newer catalogs.
  bool HasTypes();

  Database::Result Run(Database::Statement statement);
  bool RunAllOrNone(std::vector<Database::Statement> statements);

 private:
  std::string name_;
  std::shared_ptr<Database> database_;
  Lazy<bool> has_types_;
};

// The rows of its tables, or those of its views.
class SqlEntries : public Pointers {
 public:
  // `type` is "TABLE" or "VIEW".
  SqlEntries(SqlStore& store, std::string type) : store_(store), type_(std::move(type)) {}

  Strings List(const Namespace& space) override;
  std::optional<std::string> Find(const TableName& name) override;
  bool Swap(const TableName& name, const std::string& from, const std::string& to) override;
  bool Drop(const TableName& name) override;
  bool Rename(const TableName& from, const TableName& to) override;

  Database::Statement ToSwap(const TableName& name, const std::string& from, const std::string& to);

 private:
  std::string OfThisType();
  std::string ThisOne();

  SqlStore& store_;
  std::string type_;
};

}  // namespace calve
