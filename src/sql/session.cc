#include "sql/session.h"

#include <arrow/type.h>

#include "input/database/source.h"
#include "sql/duckdb/with_iceberg.h"
#include "sql/export_parameters.h"
#include "sql/statement.h"
#include "table/write/retype.h"

namespace calve::sql {
namespace {

// Runs one script. Its statements share a catalog and a connection, each opened on first use.
class Session {
 public:
  Session(std::string_view script, const SqlOptions& options)
      : script_(script), options_(options), catalog_(options.open_catalog) {}

  void Run(const TakeRows& take) {
    bool after_export = false;
    for (const Statement& statement : ParseScript(script_)) {
      const auto* exported = std::get_if<Export>(&statement);
      const Query& query = exported != nullptr ? exported->query : std::get<Query>(statement);
      if (std::exchange(after_export, exported != nullptr) && duckdb_)
        duckdb_->Refresh(std::exchange(written_uuid_, {}));
      try {
        const TypedRows rows = exported != nullptr ? RunExport(*exported) : RunQuery(query);
        if (!rows.columns.empty()) take(rows);
      } catch (const QueryError& error) {
        if (!error.position) throw;
        const size_t offset = error.category == "Parser"
                                  ? FirstCodePoints(query.text, *error.position).size()
                                  : *error.position;
        Fail(error.kind(), "{} ({})", error.what(), LineAndColumn(script_, query.offset + offset));
      }
    }
  }

 private:
  std::shared_ptr<Catalog> catalog() {
    if (!catalog_) catalog_ = options_.catalog.Open();
    return catalog_;
  }

  // Opens either `source_` or `duckdb_`.
  void Connect() {
    if (source_ || duckdb_) return;
    const catalog::CatalogChoice& choice = options_.catalog;
    source_ = input::OpenSource(options_.source, choice.properties, choice.environment.runtime);
    if (!source_) duckdb_.emplace(options_.source, choice, [this] { return catalog(); });
  }

  TypedRows RunQuery(const Query& query) {
    Connect();
    if (source_) return columns::WithTypes(source_({.statement = query.text}));
    duckdb_->database().Run("RESET arrow_output_version");
    return columns::WithTypes(duckdb_->RunForDisplay(query.text));
  }

  TypedRows RunExport(const Export& statement) {
    if (duckdb_) duckdb_->RememberReads();
    const catalog::TableAddress target =
        TargetOf(statement.parameters, options_.catalog, [this] { return catalog(); });
    table::WriteOptions options = statement.options;
    options.definition.location = GetText(statement.parameters, "directory");
    const bool evolves = Lower(GetText(statement.parameters, "evolve")) == "true";
    try {
      RowsBuilder rows{{"Rows Exported", TypeId::kLong}};
      rows.Add({Write(target, statement.query, options, evolves)});
      return rows.Finish();
    } catch (const Error& error) {
      if (error.kind() != kTableExists) throw;
      Fail(kTableExists, "{}; add ifDirExists='append' or ifDirExists='overwrite'", error.what());
    }
  }

  int64_t Write(const catalog::TableAddress& target, const Query& query,
                table::WriteOptions options, bool evolves) {
    input::SourceRequest request{.statement = query.text, .is_export = true};
    options.check = [&](const Table& base) {
      const bool is_stale = WasReadStale(base);
      written_uuid_ = is_stale ? "" : base.metadata->uuid;
      // Replacing a table by a query over its older self would drop the rows that came in between.
      if (is_stale && options.mode != table::WriteMode::kAppend) {
        Fail(
            kConflict,
            "table '{}' changed while the query read it, so it was not overwritten; run the export "
            "again",
            base.name.ToString());
      }
      if (options.mode == table::WriteMode::kOverwrite) return;
      request.table_columns = table::ColumnsWithUnknownForNulls(base);
      request.inferred_ids = table::InferredColumns(base.metadata->properties).all;
    };
    Properties previous;  // The earlier values of the DuckDB settings that this export changed.
    const auto attempt = [&](bool may_tune) {
      const auto open = [&] {
        Connect();
        if (source_) return WithProgress(source_(request));
        DuckDb& database = duckdb_->database();
        // Keeps decimals as the 32- or 64-bit integers that they are on both sides.
        database.Run("SET arrow_output_version = '1.5'");
        if (may_tune && !options_.source.empty() && FindFileCalls(query.text).empty())
          previous = database.Set(SettingsForExport(database, query.text));
        return WithProgress(duckdb_->RunForExport(query.text, request.table_columns));
      };
      table::StreamSource rows(open, evolves);
      return table::WriteTable(*target.catalog, target.name, rows, options).counts.given;
    };
    std::optional<int64_t> rows;
    try {
      rows = attempt(true);
    } catch (const QueryError& error) {
      // Very large values can exceed the lowered memory limit, so the export is tried without it.
      if (error.category != "Out of Memory" || previous.empty()) throw;
    }
    if (duckdb_) duckdb_->database().Set(previous);
    return rows ? *rows : attempt(false);
  }

  RowStream WithProgress(RowStream rows) {
    if (rows.schema->num_fields() == 0) Fail(kInvalid, "what follows AS must be a query");
    if (!options_.progress) return rows;
    rows.next = [this, next = std::move(rows.next), count = int64_t{0}]() mutable {
      std::optional<Batch> batch = next();
      count += batch ? batch->rows : 0;
      const auto done = duckdb_ ? duckdb_->database().Progress() : std::nullopt;
      options_.progress(count, batch ? done : 1.0);
      return batch;
    };
    return rows;
  }

  // Whether the script has read this table at a snapshot other than the current one of `base`.
  bool WasReadStale(const Table& base) const {
    const Table* read = duckdb_ ? duckdb_->FindRead(base.metadata->uuid) : nullptr;
    const auto current = [](const Table& table) {
      const Snapshot* snapshot = table.metadata->CurrentSnapshot();
      return snapshot != nullptr ? snapshot->id : -1;
    };
    return read != nullptr && current(*read) != current(base);
  }

  std::string_view script_;
  const SqlOptions& options_;
  std::shared_ptr<Catalog> catalog_;
  // The UUID of the last export's table. It is empty if the script had read an older snapshot.
  std::string written_uuid_;
  input::Source source_;
  std::optional<DuckDbWithIceberg> duckdb_;
};

}  // namespace

void RunSql(std::string_view script, const SqlOptions& options, const TakeRows& take) {
  Session(WithoutByteOrderMark(script), options).Run(take);
}

}  // namespace calve::sql
