#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/properties.h"
#include "base/text.h"

namespace calve::catalog {

// The little SQL that a catalog needs. Threads may share one.
class Database {
 public:
  struct Result {
    std::vector<Strings> rows;  // Null is the empty string.
    int64_t changed = 0;

    Strings FirstColumn() const {
      Strings values;
      for (const Strings& row : rows) values.push_back(row[0]);
      return values;
    }
  };

  struct Statement {
    std::string text;
    Strings parameters;
  };

  virtual ~Database() = default;

  // Runs one statement as its own transaction. Parameters are written $1, $2 and so on.
  virtual Result Run(const std::string& statement, const Strings& parameters) = 0;
  // Runs the statements as one transaction. Rolls back and returns false if any changes no row.
  virtual bool RunAllOrNone(const std::vector<Statement>& statements) = 0;
  virtual Strings ColumnsOf(const std::string& table) = 0;
};

// "sqlite:///relative/path" or "sqlite:////absolute/path", as in SQLAlchemy.
std::string PathOfSqlite(const std::string& uri);
// The first statement opens the file, or creates it.
std::unique_ptr<Database> OpenSqlite(const std::string& uri);
// SQLite or PostgreSQL, by the URI's scheme. The latter connects when first used, and heeds the
// properties "connect-timeout" and "request-timeout".
std::unique_ptr<Database> OpenDatabase(const std::string& uri, const Properties& properties);

}  // namespace calve::catalog
