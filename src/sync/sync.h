#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "catalog/open.h"
#include "columns/typed_rows.h"

// Keeps a database's tables in a namespace. The *source* is the database, and a *mirror* is the
// Iceberg table that is kept equal to one of its tables. A mirror's properties hold all the state.
//
// A Source (source.h) lists tables and reads them as of one moment. To *refresh* a mirror
// (refresh.h) is to read its source table, compare the two (comparison.h), and commit the
// difference (mirror.h). *Change capture* (capture/) refreshes a mirror once, and then applies
// PostgreSQL's log. definition.h has a mirror's schema, and state.h its properties. choice.h
// chooses the tables, job.h works through them, and report.h keeps what has happened to each.
//
// To support another kind of database, add a Dialect to dialects.cc.
namespace calve::sync {

struct SyncOptions {
  std::string source;  // As for sql::SqlOptions.
  Namespace target;
  catalog::CatalogChoice catalog;
  // If set, this catalog is used, and `catalog` only supplies its properties.
  std::shared_ptr<Catalog> open_catalog;

  std::string schema;       // If empty, the source's default.
  Strings tables;           // Patterns. If there are none, all tables are chosen.
  Strings excluded;         // Patterns for TABLE.COLUMN.
  Strings included;         // The same, for columns that an earlier run has excluded.
  Properties partition_by;  // By the table's name.
  std::optional<int> format_version;
  std::string cursor;
  // Whether it takes over mirrors that were made from another source.
  bool adopts = false;

  bool captures = false;
  bool follows = false;
  // With `follows`: the time between commits or, without `captures`, between runs.
  std::optional<double> interval_seconds;
  std::string listen = "127.0.0.1:0";

  // At most one of these three may be set.
  bool dry_run = false;
  bool verifies = false;
  bool removes_slot = false;

  // Takes what the user should know. Any thread may call it.
  std::function<void(const std::string& line)> log;
  // If set, it is called with the rows read so far, by one thread at a time.
  std::function<void(int64_t rows, std::optional<double> done)> progress;
};

// Gives `report` a row for each table, or for each difference if it verifies. If a table has failed
// or differs, it then throws. With `follows`, it returns only on an interrupt.
void Sync(const SyncOptions& options, const TakeRows& report);

}  // namespace calve::sync
