#include "sql/engine.h"

#include <arrow/type.h>

#include <duckdb/catalog/catalog.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/parser/parsed_data/alter_table_info.hpp>
#include <duckdb/parser/parsed_data/create_table_function_info.hpp>
#include <duckdb/parser/statement/alter_statement.hpp>
#include <duckdb/parser/statement/set_statement.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "base/tokens.h"
#include "sql/duckdb/catalog.h"
#include "sql/duckdb/change_query.h"
#include "sql/duckdb/columns.h"
#include "sql/duckdb/functions.h"
#include "sql/duckdb/names.h"
#include "sql/duckdb/optimizer.h"
#include "sql/duckdb/scan.h"
#include "sql/duckdb/vectors.h"
#include "sql/duckdb/views.h"

// The engine, on DuckDB's C++ interface. A statement takes this path:
//
//   sql/files/       replaces its files by calls of calve_scan, in the text
//   database.h       parses it, and later runs it and streams its result (collector.h, result.h)
//   names.h          points its tables at the catalog, in the parse tree (parse_tree.h)
//   catalog.h        gives DuckDB's binder an entry for each (table_entry.h, views.h, listing.h)
//   change_query.h   turns INSERT, UPDATE, DELETE and MERGE into queries
//   optimizer.h      tells each scan which rows the plan keeps (filters.h, variant/paths.h,
//                    workarounds.h)
//   scan.h           reads the rows into DuckDB's vectors (vectors.h)
//
// DuckDB calls most of these, and they find the session through state.h.
namespace calve::sql {
namespace {

using duck::StatementType;
using Statements = duck::vector<duck::unique_ptr<duck::SQLStatement>>;

void Extend(duck::DatabaseInstance& database) {
  duck::StorageExtension::Register(database.config, "calve", CatalogExtension());
  duck::CreateTableFunctionInfo scan(ScanFunction());
  duck::Catalog::GetSystemCatalog(database).CreateTableFunction(
      duck::CatalogTransaction::GetSystemTransaction(database), scan);
  const auto attached = duck::Connection(database).Query(
      Format("ATTACH ':memory:' AS {} (TYPE calve)", kCatalogName));
  if (attached->HasError()) throw ToQueryError(attached->GetErrorObject());
  AddFunctions(database);
  duck::PlannerExtension::Register(database.config, ChangeQueryPlanner());
  duck::OptimizerExtension::Register(database.config, ScanOptimizer());
}

std::set<std::string> NamesIn(const std::vector<Token>& tokens) {
  std::set<std::string> names;
  for (const Token& token : tokens) {
    if (token.IsName()) names.insert(Lower(token.text));
  }
  return names;
}

// DuckDB's parser turns ADD COLUMN with a default such as `true` into ADD, UPDATE and SET DEFAULT.
// That would rewrite the table, and with IF NOT EXISTS overwrite the column that exists.
void JoinAddColumn(const std::string& text, Statements& parts) {
  if (parts.size() != 3 || !TokenReader(text).Peek().Is("alter")) return;
  auto& add = parts[0]->Cast<duck::AlterStatement>().info->Cast<duck::AddColumnInfo>();
  if (add.catalog != kCatalogName) return;
  add.new_column.SetDefaultValue(std::move(
      parts[2]->Cast<duck::AlterStatement>().info->Cast<duck::SetDefaultInfo>().expression));
  parts.resize(1);
}

class DuckDbEngine : public Engine {
 public:
  explicit DuckDbEngine(const EngineOptions& options)
      : database_(*options.choice.environment.runtime, Extend),
        state_(duck::make_shared_ptr<SessionState>(database_, options)) {
    database_.context().registered_state->Insert(kCatalogName, state_);
    if (!options.database_file.empty()) database_.Attach(options.database_file);
    if (!options.arguments.parameters.schema) return;
    const TypedRows row = columns::WithTypes(options.arguments.parameters);
    const Batch values = row.next().value();
    for (size_t i = 0; i < row.columns.size(); ++i) {
      const duck::Value value = ToDuckDb(values.columns[i], row.columns[i].type);
      database_.parameters[row.columns[i].name] =
          duck::BoundParameterData(value.IsNull() ? duck::Value() : value);
    }
  }

  TypedRows Run(const std::string& statement) override {
    database_.context().config.enable_progress_bar = false;
    const bool copies = TokenReader(statement).Peek().Is("copy");
    if (std::exchange(has_copied_, copies)) state_->files.CloseFiles();
    RowStream rows =
        Start(statement, state_->files.ReplaceFiles(statement, VariantsFilledBy(statement)), true);
    if (!IsChange(rows)) return columns::WithTypes(std::move(rows));
    const auto rerun = [this, change = std::shared_ptr<duck::SQLStatement>(last_->Copy()),
                        words = state_->statement.words,
                        started = state_->statement.started](std::vector<table::ScanTask> files) {
      Reset();
      state_->statement.words = words;
      state_->statement.started = started;
      state_->statement.only_files = std::move(files);
      return ChangeQuery{database_.Stream(*change, true), state_->statement.addresses};
    };
    return ChangeRows(state_->options.transaction, *state_->statement.change,
                      {std::move(rows), state_->statement.addresses}, rerun);
  }

  RowStream Export(const std::string& query, const Fields& destination) override {
    database_.context().config.enable_progress_bar = true;
    if (std::exchange(has_copied_, false)) state_->files.CloseFiles();
    const auto run = [&](const std::string& text) {
      RowStream rows = Start(query, text, false);
      if (IsChange(rows))
        Fail(kInvalid, "what follows AS must be a query, and cannot change a table");
      return rows;
    };
    return state_->files.Export(query, destination, run, [this] { return ZonedNanoColumns(); });
  }

  std::function<void()> TuneForExport(const std::string& query) override {
    if (state_->options.database_file.empty() || !FindFileCalls(query).empty()) return nullptr;
    Reset();
    const Properties previous = database_.Set(SettingsForExport(database_, query));
    if (previous.empty()) return nullptr;
    return [this, previous] { database_.Set(previous); };
  }

  std::optional<double> Progress() const override {
    const double percentage = database_.context().GetQueryProgress().GetPercentage();
    return percentage > 0 ? std::optional(percentage / 100) : std::nullopt;
  }

  std::optional<TableName> TableNameOf(const Strings& path) override {
    return Bind([&] { return sql::TableNameOf(database_.context(), path); });
  }

  std::optional<Namespace> NamespaceOf(const Strings& path, bool is_new) override {
    return Bind([&] { return sql::NamespaceOf(database_.context(), path, is_new); });
  }

  Fields ColumnsOf(const std::string& list, int format_version, Strings& key) override {
    try {
      return ParseColumns(database_, list, format_version, key);
    } catch (QueryError& error) {
      error.position.reset();
      throw;
    }
  }

  catalog::View DefineView(const TableName& name, const std::string& query) override {
    return Bind([&] {
      state_->statement.words = NamesIn(Tokenize(query));
      return sql::DefineView(*state_, name, query);
    });
  }

  void CheckCommit() override {
    if (database_.context().transaction.IsAutoCommit())
      Fail(kInvalid, "the transaction has ended, so nothing was committed");
    database_.InTransaction([&] {
      auto& transaction = duck::MetaTransaction::Get(database_.context());
      if (transaction.IsReadOnly())
        Fail(kInvalid, "the transaction is read-only, so nothing was committed");
      if (auto other = transaction.ModifiedDatabase(); other && !other->GetCatalog().InMemory())
        Fail(kUnsupported,
             "one transaction cannot change both Iceberg tables and the database '{}'",
             other->GetName());
    });
  }

 private:
  void Reset() {
    state_->statement = {};
    // With a source, lists of tables are about the source.
    state_->statement.lists_catalog = state_->options.database_file.empty();
  }

  // Runs `work`, which binds something that is no statement of DuckDB's.
  template <class Work>
  std::invoke_result_t<Work> Bind(const Work& work) {
    Reset();
    std::invoke_result_t<Work> result;
    database_.InTransaction([&] { result = work(); });
    return result;
  }

  // Returns the variant columns of the table that an INSERT or MERGE fills from files. Inferring
  // one struct for all of a file's payloads would change them.
  Fields VariantsFilledBy(const std::string& statement) {
    const std::vector<Token> tokens = Tokenize(statement);
    auto token = std::ranges::find_if(tokens, [](const Token& each) { return each.Is("into"); });
    if (token == tokens.end() || FindFileCalls(statement).empty()) return {};
    Strings path;
    do {
      if ((++token)->IsName()) path.push_back(token++->text);
    } while (token->Is("."));
    Fields columns;
    // The statement itself will say what is wrong with the name.
    catalog::IgnorePermanentErrors([&] {
      if (const auto name = path.empty() ? std::nullopt : TableNameOf(path))
        columns = state_->options.catalog()->LoadTable(*name).metadata->CurrentSchema().fields;
    });
    std::erase_if(columns, [](const Field& column) { return column.type.id != TypeId::kVariant; });
    return columns;
  }

  bool IsChange(const RowStream& rows) const {
    return state_->statement.change && rows.schema->num_fields() > 0 &&
           rows.schema->field(0)->name() == kActionColumn;
  }

  // `text` is the statement with calls of calve_scan in the place of its files.
  RowStream Start(const std::string& as_written, const std::string& text, bool is_for_display) {
    std::optional<TableName> missing;
    try {
      Statements parts = database_.Parse(text);
      RowStream rows;
      for (size_t i = 0; i < parts.size(); ++i) {
        rows = {};
        Reset();
        state_->statement.words = NamesIn(Tokenize(text));
        if (parts[i]->type != StatementType::TRANSACTION_STATEMENT)
          database_.InTransaction([&] { missing = ResolveNames(*state_, *parts[i]); });
        if (i == 0) JoinAddColumn(text, parts);
        last_ = std::move(parts[i]);
        rows = Stream(is_for_display);
        if (IsChange(rows) && parts.size() > 1 &&
            (i + 1 < parts.size() || TokenReader(text).Peek().Is("import")))
          Fail(kUnsupported,
               "this statement cannot fill Iceberg tables; use COPY or INSERT for each");
      }
      return rows.schema ? rows : RowStream{arrow::schema({}), columns::StreamOf({})};
    } catch (QueryError& error) {
      // The catalog's message suggests a name, and DuckDB's would only speak of its own schemas.
      const bool is_about_names = error.category == "Catalog" || error.category == "Binder" ||
                                  error.category == "Missing Extension";
      if (missing && is_about_names && state_->options.database_file.empty())
        state_->options.catalog()->LoadTable(*missing);
      if (text != as_written) error.position.reset();
      throw;
    }
  }

  RowStream Stream(bool is_for_display) {
    RowStream rows = database_.Stream(*last_, is_for_display);
    const bool is_use = last_->type == StatementType::SET_STATEMENT &&
                        last_->Cast<duck::SetStatement>().name == "schema";
    if (!IsChange(rows) && !is_use && last_->type != StatementType::SELECT_STATEMENT &&
        last_->type != StatementType::TRANSACTION_STATEMENT)
      database_.MarkChanged();
    return rows;
  }

  // Returns the timestamptz_ns columns of the latest query's tables, except those whose name a
  // timestamp_ns column has too.
  Fields ZonedNanoColumns() const {
    Fields zoned;
    std::set<std::string> wall_clocks;
    for (const std::shared_ptr<Relation>& relation : state_->statement.relations) {
      if (!relation->entry) continue;
      for (const Field& column : relation->columns) {
        if (column.type.id == TypeId::kTimestampTzNs)
          zoned.push_back({.name = column.name, .type = column.type});
        if (column.type.id == TypeId::kTimestampNs) wall_clocks.insert(Lower(column.name));
      }
    }
    std::erase_if(zoned,
                  [&](const Field& field) { return wall_clocks.contains(Lower(field.name)); });
    return zoned;
  }

  Database database_;
  duck::shared_ptr<SessionState> state_;
  duck::unique_ptr<duck::SQLStatement> last_;
  bool has_copied_ = false;
};

}  // namespace
}  // namespace calve::sql

extern "C" [[gnu::visibility("default")]] calve::sql::Engine* CalveOpenEngine(
    const calve::sql::EngineOptions& options) {
  return new calve::sql::DuckDbEngine(options);
}
