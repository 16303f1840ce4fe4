#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "format/schema/value.h"
#include "sync/sync.h"

namespace calve::sync {

// A column's type in PostgreSQL's catalog.
struct PostgresType {
  uint32_t id = 0;
  int modifier = -1;
  // The type of the values within any domains and arrays.
  uint32_t base_id = 0;
  int base_modifier = -1;
  int arrays = 0;

  bool operator==(const PostgresType&) const = default;
};

struct SourceColumn {
  std::string name;
  std::string type;  // In the database's words.
  bool required = false;
  std::string comment;
  bool is_generated = false;
  std::string id;  // It lasts through a change of name. Only PostgreSQL has one.
  PostgresType postgres;

  bool Is(const std::string& other_name, const std::string& other_id) const {
    return name == other_name || (!id.empty() && id == other_id);
  }
  bool operator==(const SourceColumn&) const = default;
};

// What holds a PostgreSQL table's rows: the table itself, or one of its partitions.
struct Leaf {
  uint32_t id = 0;
  std::string sql;
  bool is_logged = false;
  // The replica identity: all columns, or else those that it lists, which may be none.
  bool logs_whole_rows = false;
  Strings logged_key;

  bool operator==(const Leaf&) const = default;
};

struct SourceTable {
  std::string name;
  // Names the table with its database and schema, so that no other table can take its mirror.
  std::string origin;
  // Digests of what tells the server or file from its namesakes, such as its address. It is the
  // same server as long as any one of them is.
  Strings server;
  std::string comment;
  std::vector<SourceColumn> columns;
  Strings key;
  // The columns that the user leaves out. They are not in `columns`.
  std::vector<SourceColumn> excluded;

  // The rest is only known of PostgreSQL.
  uint32_t id = 0;
  bool is_partitioned = false;
  bool has_deferrable_key = false;
  Strings ancestors;  // The tables that it inherits from.
  std::vector<Leaf> leaves;
  // Changes with each statement that can change rows and leave no trace of that in the log.
  std::string stamp;
  // This one changes all the time, so tables are equal without it.
  struct Estimate {
    int64_t rows = 0;
    bool operator==(const Estimate&) const { return true; }
  } estimate;

  const SourceColumn* FindColumn(std::string_view column) const;
  bool operator==(const SourceTable&) const = default;
};

// A *form* is a way to hold a column's values in Iceberg. If a value does not fit a column's form,
// the column takes its next one. This has the names of all but first forms, by FormKey.
using Forms = Properties;
inline std::string FormKey(const SourceColumn& column) { return column.name + " " + column.type; }

// What to read of a table.
struct Selection {
  std::vector<SourceColumn> columns;
  Forms forms;
  int format_version = 2;
  bool wants_rows = true;  // If not, only the types are needed.
  // Where the values decide a column's type, it gets that of its namesake here.
  Fields types;
  // If set, rows may be left out whose value in this column is below `lowest`, and not null.
  std::optional<Field> cursor;
  Value lowest;
};

// A table has changed in a way that hides its rows as they were, so it needs a newer Source.
class StaleSnapshot : public Error {
 public:
  explicit StaleSnapshot(const std::string& table);
};

// One schema of a database, as it was at one moment.
class Source {
 public:
  virtual ~Source() = default;

  // What each table's origin starts with.
  virtual std::string origin() const = 0;
  virtual std::vector<SourceTable> Tables() = 0;
  // How many streams may be open at once, each on its own thread.
  virtual int readers() const { return 1; }
  // The stream throws input::UnfitValue for a value that does not fit its form or type.
  virtual RowStream Read(const SourceTable& table, const Selection& selection) = 0;
  // Gives the column its next form. Returns false if it has none.
  virtual bool TakeNextForm(const SourceColumn&, Forms&) const { return false; }
};

std::unique_ptr<Source> OpenSource(const SyncOptions& options);
// For any source but a postgresql:// URI.
std::unique_ptr<Source> OpenQuerySource(const SyncOptions& options);

// Sixteen hexadecimal digits.
std::string DigestOf(std::string_view text);

}  // namespace calve::sync
