#include "sql/session.h"

#include <algorithm>

#include "base/json.h"
#include "base/overloaded.h"
#include "base/parallel.h"
#include "data/arrow_types.h"
#include "data/column.h"
#include "source/source.h"
#include "sql/engine.h"
#include "sql/statement.h"
#include "sql/target.h"

namespace calve {
namespace {

// Whether a plan passes rows on as it reads them, and so needs next to no memory.
bool OnlyStreams(const Json& operators) {
  static const std::set<std::string, std::less<>> kStreaming = {
      "SEQ_SCAN",      "PROJECTION", "FILTER",          "UNION", "STREAMING_LIMIT",
      "CROSS_PRODUCT", "RANGE",      "GENERATE_SERIES", "UNNEST"};
  return std::ranges::all_of(operators, [](const Json& step) {
    return kStreaming.contains(Trim(step.value("name", ""))) &&
           OnlyStreams(Items(step, "children"));
  });
}

// What suits DuckDB better than its defaults while it feeds the writer with this plan.
Properties SettingsFor(const Json& plan) {
  if (plan.empty() || !OnlyStreams(plan)) return {};
  // It would keep every block that it reads of a database file, up to most of the machine's memory.
  Properties settings = {{"memory_limit", Format("{}MiB", 48 + (16 * Cores()))}};
  // Reading a table out is a third of the work, and more threads than that only add overhead.
  const Json& root = plan.at(0);
  if (Trim(root.value("name", "")) == "SEQ_SCAN" &&
      !Items(root, "extra_info").contains("Filters")) {
    settings["threads"] = std::to_string((Cores() + 2) / 3);
  }
  return settings;
}

class Session {
 public:
  Session(std::string_view script, const SqlOptions& options)
      : script_(script), options_(options), catalog_(options.open_catalog) {}

  void Run(const std::function<void(const TypedRows&)>& take) {
    bool after_export = false;
    for (const Statement& statement : ParseScript(script_)) {
      const auto* exported = std::get_if<Export>(&statement);
      const Query& query = exported != nullptr ? exported->query : std::get<Query>(statement);
      if (std::exchange(after_export, exported != nullptr) && engine_) engine_->Refresh();
      try {
        const TypedRows rows = exported != nullptr ? RunExport(*exported) : RunQuery(query);
        if (!rows.columns.empty()) take(rows);
      } catch (const QueryError& error) {
        if (!error.position) throw;
        const size_t offset = error.category == "Parser"
                                  ? FirstCodePoints(query.text, *error.position).size()
                                  : *error.position;
        Fail(error.kind(), "{} ({})", error.what(), Place(script_, query.offset + offset));
      }
    }
  }

 private:
  std::shared_ptr<Catalog> catalog() {
    if (!catalog_) catalog_ = options_.catalog.Open();
    return catalog_;
  }

  Engine& engine() {
    if (!engine_)
      engine_ =
          std::make_unique<Engine>(options_.source, options_.catalog, [this] { return catalog(); });
    return *engine_;
  }

  // Or nullptr if queries run on DuckDB.
  Source* source() {
    if (!source_ && !engine_) {
      source_ = OpenSource(options_.source, options_.catalog.properties,
                           options_.catalog.environment.runtime);
    }
    return source_.get();
  }

  TypedRows RunQuery(const Query& query) {
    if (source() != nullptr) return WithTypes(source_->Run({.statement = query.text}));
    engine().database().Run("RESET arrow_output_version");
    RowStream rows = engine().Run(query.text);
    // What Iceberg has no type for, such as an interval, is shown as DuckDB's text.
    Strings columns;
    bool recast = false;
    for (const auto& field : rows.schema->fields()) {
      const bool known = TypeFor(field->type()).has_value();
      columns.push_back(Format("#{}{} AS {}", columns.size() + 1, known ? "" : "::VARCHAR",
                               Quote(field->name(), '"')));
      recast = recast || !known;
    }
    if (recast) {
      rows = {};
      rows = engine().Run(Format("SELECT {} FROM ({}\n)", Join(columns, ", "), query.text));
    }
    return WithTypes(std::move(rows));
  }

  TypedRows RunExport(const Export& statement) {
    WriteOptions options = statement.options;
    const TableAddress target =
        ResolveTarget(statement.target, options_.catalog, [this] { return catalog(); });
    options.definition.location = GetText(statement.target, "directory");
    int64_t rows = 0;
    try {
      rows = Write(target, statement.query, options);
    } catch (const Error& error) {
      if (error.kind() != kTableExists) throw;
      Fail(kTableExists, "{}; add ifDirExists='append' or ifDirExists='overwrite'", error.what());
    }
    return RowsOf({{.id = 1, .name = "Rows Exported", .type = Primitive(TypeId::kLong)}}, {{rows}});
  }

  int64_t Write(const TableAddress& target, const Query& query, WriteOptions options) {
    Request request{.statement = query.text, .is_export = true};
    options.check = [&](const Table& base) {
      if (options.mode != WriteMode::kAppend) RefuseStaleRead(base);
      if (options.mode != WriteMode::kOverwrite)
        request.table_columns = base.metadata->CurrentSchema().fields;
    };
    Properties usual;
    const auto attempt = [&](bool may_tune) {
      StreamSource rows([&] {
        if (source() != nullptr) return WithProgress(source_->Run(request));
        // Keeps decimals as the 32- or 64-bit integers that they are on both sides.
        engine().database().Run("SET arrow_output_version = '1.5'");
        if (may_tune && !options_.source.empty()) usual = Set(SettingsFor(PlanOf(query)));
        return WithProgress(engine().Run(query.text));
      });
      return WriteTable(*target.catalog, target.name, rows, options).counts.given;
    };
    try {
      const int64_t rows = attempt(true);
      Set(usual);
      return rows;
    } catch (const QueryError& error) {
      // Very large values need more than the little memory that streaming is given.
      if (error.category != "Out of Memory" || usual.empty()) throw;
    }
    Set(usual);
    return attempt(false);
  }

  // Returns the values that the settings had.
  Properties Set(const Properties& settings) {
    Properties before;
    for (const auto& [name, value] : settings) {
      before[name] = engine().database().Run(Format("SELECT current_setting('{}')", name));
      engine().database().Run(Format("SET {} = {}", name, Quote(value, '\'')));
    }
    return before;
  }

  Json PlanOf(const Query& query) {
    try {
      return ParseJson(engine().database().Run("EXPLAIN (FORMAT JSON) " + query.text));
    } catch (const Error&) {
      return {};  // Running the query will say what is wrong with it.
    }
  }

  RowStream WithProgress(RowStream rows) {
    if (rows.schema->num_fields() == 0) Fail(kInvalid, "what follows AS must be a query");
    if (!options_.progress) return rows;
    rows.next = [this, next = std::move(rows.next), count = int64_t{0}]() mutable {
      std::optional<Batch> batch = next();
      count += batch ? batch->rows : 0;
      const auto done = engine_ ? engine_->database().Progress() : std::nullopt;
      options_.progress(count, batch ? done : 1.0);
      return batch;
    };
    return rows;
  }

  // Replacing a table by a query over its older self would drop the rows that came in between.
  void RefuseStaleRead(const Table& base) const {
    const Table* read = engine_ ? engine_->FindRead(base.metadata->uuid) : nullptr;
    const auto current = [](const Table& table) {
      const Snapshot* snapshot = table.metadata->CurrentSnapshot();
      return snapshot != nullptr ? snapshot->id : -1;
    };
    if (read == nullptr || current(*read) == current(base)) return;
    Fail(kConflict,
         "table '{}' changed while the query read it, so it was not overwritten; run the export "
         "again",
         base.name.ToString());
  }

  std::string_view script_;
  const SqlOptions& options_;
  std::shared_ptr<Catalog> catalog_;
  std::unique_ptr<Source> source_;
  std::unique_ptr<Engine> engine_;
};

}  // namespace

void RunSql(std::string_view script, const SqlOptions& options,
            const std::function<void(const TypedRows&)>& take) {
  Session(WithoutByteOrderMark(script), options).Run(take);
}

}  // namespace calve
