#include "sql/duckdb/catalog.h"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/catalog/similar_catalog_entry.hpp>
#include <duckdb/main/attached_database.hpp>
#include <duckdb/parser/parsed_data/alter_table_info.hpp>
#include <duckdb/parser/parsed_data/create_index_info.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/planner/logical_operator.hpp>
#include <duckdb/planner/tableref/bound_at_clause.hpp>
#include <duckdb/storage/database_size.hpp>
#include <duckdb/transaction/transaction.hpp>
#include <duckdb/transaction/transaction_manager.hpp>

#include "sql/duckdb/columns.h"
#include "sql/duckdb/listing.h"
#include "sql/duckdb/table_entry.h"
#include "sql/duckdb/views.h"

namespace calve::sql {
namespace {

using duck::CatalogType;
using Entry = duck::optional_ptr<duck::CatalogEntry>;
using OwnedEntry = duck::unique_ptr<duck::CatalogEntry>;
using Visitor = std::function<void(duck::CatalogEntry&)>;

// sql/definitions.h and change_query.h have taken all statements that could succeed.
[[noreturn]] void Refuse() {
  throw duck::NotImplementedException(
      "an Iceberg catalog keeps only tables and views, so this statement does not apply to it; "
      "create such an object with TEMP");
}

// Returns the statement's entry with this key, which `make` makes if there is none yet.
Entry Cached(SessionState& state, const std::string& key, const std::function<OwnedEntry()>& make) {
  auto& entries = state.statement.entries;
  if (!entries.contains(key)) entries.emplace(key, state.database.Guard(make));
  return entries.at(key).get();
}

class SchemaEntry : public duck::SchemaCatalogEntry {
 public:
  using SchemaCatalogEntry::SchemaCatalogEntry;

  Entry LookupEntry(duck::CatalogTransaction transaction,
                    const duck::EntryLookupInfo& lookup) override {
    if (lookup.GetCatalogType() != CatalogType::TABLE_ENTRY &&
        lookup.GetCatalogType() != CatalogType::VIEW_ENTRY)
      return nullptr;
    SessionState& state = SessionState::Of(transaction.GetContext());
    const auto at = lookup.GetAtClause();
    const std::string& entry = lookup.GetEntryName();
    const std::string key = Format("{} {} {}", QuoteJson(name), QuoteJson(entry),
                                   at ? at->Unit() + at->GetValue().ToSQLString() : "");
    return Cached(state, key, [&]() -> OwnedEntry {
      if (name == kOutsideSchema)
        return state.outsiders.contains(entry) ? OutsiderEntry(state, *this, entry, at) : nullptr;
      const Named& named = state.Find({calve::catalog::ParseNamespace(name), entry});
      if (named.view) return ViewEntry(state, *this, named);
      return named.table ? TableEntry(state, *this, named, at) : nullptr;
    });
  }

  // DuckDB keeps views among the tables, and also asks for them alone.
  void Scan(duck::ClientContext& context, CatalogType type, const Visitor& visit) override {
    SessionState& state = SessionState::Of(context);
    const Listing* listing = state.statement.listing.get();
    if ((type != CatalogType::TABLE_ENTRY && type != CatalogType::VIEW_ENTRY) ||
        (listing != nullptr && !listing->WantsTablesOf(name)))
      return;
    const Namespace space = calve::catalog::ParseNamespace(name);
    const auto list = [&](bool are_views) {
      calve::Catalog& catalog = *state.options.catalog();
      for (const std::string& entry :
           are_views ? catalog.ListViews(space) : catalog.ListTables(space)) {
        const bool is_loaded = listing == nullptr || listing->WantsDefinitionOf(name, entry);
        visit(*Cached(state, Format("listed {} {}", QuoteJson(name), entry), [&] {
          const Named named =
              is_loaded ? Load(state, {space, entry}) : Named{.name = {space, entry}};
          return are_views ? ListedViewEntry(*this, named)
                           : TableEntry(state, *this, named, nullptr);
        }));
      }
    };
    state.database.Guard([&] {
      if (type == CatalogType::TABLE_ENTRY) list(false);
      list(true);
    });
  }

  void Alter(duck::CatalogTransaction transaction, duck::AlterInfo& info) override {
    SessionState& state = SessionState::Of(transaction.GetContext());
    const Entry entry = LookupEntry(transaction, {CatalogType::TABLE_ENTRY, info.name});
    if (!entry || entry->type != CatalogType::TABLE_ENTRY)
      throw duck::NotImplementedException(
          "a view cannot be altered; replace it with CREATE OR REPLACE VIEW");
    state.database.Guard(
        [&] { AlterColumns(state, TableToChange(entry->Cast<duck::TableCatalogEntry>()), info); });
  }

  duck::SimilarCatalogEntry GetSimilarEntry(duck::CatalogTransaction,
                                            const duck::EntryLookupInfo&) override {
    return {};
  }
  void Scan(CatalogType, const Visitor&) override {}
  void DropEntry(duck::ClientContext&, duck::DropInfo&) override { Refuse(); }
  Entry CreateIndex(duck::CatalogTransaction, duck::CreateIndexInfo&,
                    duck::TableCatalogEntry&) override {
    Refuse();
  }
  Entry CreateFunction(duck::CatalogTransaction, duck::CreateFunctionInfo&) override { Refuse(); }
  Entry CreateTable(duck::CatalogTransaction, duck::BoundCreateTableInfo&) override { Refuse(); }
  Entry CreateView(duck::CatalogTransaction, duck::CreateViewInfo&) override { Refuse(); }
  Entry CreateSequence(duck::CatalogTransaction, duck::CreateSequenceInfo&) override { Refuse(); }
  Entry CreateTableFunction(duck::CatalogTransaction, duck::CreateTableFunctionInfo&) override {
    Refuse();
  }
  Entry CreateCopyFunction(duck::CatalogTransaction, duck::CreateCopyFunctionInfo&) override {
    Refuse();
  }
  Entry CreatePragmaFunction(duck::CatalogTransaction, duck::CreatePragmaFunctionInfo&) override {
    Refuse();
  }
  Entry CreateCollation(duck::CatalogTransaction, duck::CreateCollationInfo&) override { Refuse(); }
  Entry CreateType(duck::CatalogTransaction, duck::CreateTypeInfo&) override { Refuse(); }

 private:
  // One damaged or forbidden table must not hide the others.
  static Named Load(SessionState& state, const TableName& name) {
    try {
      return state.Find(name);
    } catch (const Error& error) {
      if (error.retryable() || error.kind() == kInterrupted) throw;
      state.options.choice.environment.runtime->Warn(
          Format("'{}' is listed without its columns: {}", name.ToString(), error.what()));
      return {.name = name};
    }
  }
};

class IcebergCatalog : public duck::Catalog {
 public:
  using Catalog::Catalog;
  using Planner = duck::PhysicalPlanGenerator;
  using Operator = duck::PhysicalOperator;

  // Any schema seems to exist, which saves a request for each query.
  duck::optional_ptr<duck::SchemaCatalogEntry> LookupSchema(duck::CatalogTransaction transaction,
                                                            const duck::EntryLookupInfo& lookup,
                                                            duck::OnEntryNotFound) override {
    return SchemaFor(SessionState::Of(transaction.GetContext()), lookup.GetEntryName());
  }

  void ScanSchemas(duck::ClientContext& context,
                   std::function<void(duck::SchemaCatalogEntry&)> visit) override {
    SessionState& state = SessionState::Of(context);
    if (!state.statement.lists_catalog) return;
    for (const Namespace& space :
         state.database.Guard([&] { return state.options.catalog()->NamespacesFrom({}); }))
      visit(SchemaFor(state, SchemaNameOf(space)));
  }

  duck::CatalogLookupBehavior CatalogTypeLookupRule(CatalogType type) const override {
    const bool is_kept = type == CatalogType::TABLE_ENTRY || type == CatalogType::VIEW_ENTRY;
    return is_kept ? duck::CatalogLookupBehavior::STANDARD
                   : duck::CatalogLookupBehavior::NEVER_LOOKUP;
  }

  bool CheckAmbiguousCatalogOrSchema(duck::ClientContext&, const std::string&) override {
    return false;
  }
  bool SupportsTimeTravel() const override { return true; }
  void Initialize(bool) override {}
  std::string GetCatalogType() override { return "calve"; }
  duck::DatabaseSize GetDatabaseSize(duck::ClientContext&) override { return {}; }
  bool InMemory() override { return false; }
  std::string GetDBPath() override { return ""; }

  Entry CreateSchema(duck::CatalogTransaction, duck::CreateSchemaInfo&) override { Refuse(); }
  void DropSchema(duck::ClientContext&, duck::DropInfo&) override { Refuse(); }
  duck::unique_ptr<duck::LogicalOperator> BindCreateIndex(
      duck::Binder&, duck::CreateStatement&, duck::TableCatalogEntry&,
      duck::unique_ptr<duck::LogicalOperator>) override {
    throw duck::NotImplementedException(
        "an Iceberg table has no indexes; partition or sort it instead");
  }
  duck::unique_ptr<duck::LogicalOperator> BindAlterAddIndex(
      duck::Binder&, duck::TableCatalogEntry&, duck::unique_ptr<duck::LogicalOperator>,
      duck::unique_ptr<duck::CreateIndexInfo>, duck::unique_ptr<duck::AlterTableInfo>) override {
    throw duck::NotImplementedException(
        "an Iceberg table gets its PRIMARY KEY only in CREATE TABLE");
  }
  Operator& PlanCreateTableAs(duck::ClientContext&, Planner&, duck::LogicalCreateTable&,
                              Operator&) override {
    Refuse();
  }
  Operator& PlanInsert(duck::ClientContext&, Planner&, duck::LogicalInsert&,
                       duck::optional_ptr<Operator>) override {
    Refuse();
  }
  Operator& PlanDelete(duck::ClientContext&, Planner&, duck::LogicalDelete&, Operator&) override {
    Refuse();
  }
  Operator& PlanUpdate(duck::ClientContext&, Planner&, duck::LogicalUpdate&, Operator&) override {
    Refuse();
  }

 private:
  duck::SchemaCatalogEntry& SchemaFor(SessionState& state, const std::string& name) {
    return Cached(state, QuoteJson(name),
                  [&]() -> OwnedEntry {
                    duck::CreateSchemaInfo info;
                    info.schema = name;
                    return duck::make_uniq<SchemaEntry>(*this, info);
                  })
        ->Cast<duck::SchemaCatalogEntry>();
  }
};

// The session commits the CatalogTransaction itself, so DuckDB's transactions here hold nothing.
class EmptyTransactions : public duck::TransactionManager {
 public:
  using TransactionManager::TransactionManager;

  duck::Transaction& StartTransaction(duck::ClientContext& context) override {
    return *(open_ = std::make_unique<duck::Transaction>(*this, context));
  }
  duck::ErrorData CommitTransaction(duck::ClientContext&, duck::Transaction&) override {
    return {};
  }
  void RollbackTransaction(duck::Transaction&) override {}
  void Checkpoint(duck::ClientContext&, bool) override {}

 private:
  std::unique_ptr<duck::Transaction> open_;  // A database has one connection at a time.
};

}  // namespace

duck::shared_ptr<duck::StorageExtension> CatalogExtension() {
  using Info = duck::optional_ptr<duck::StorageExtensionInfo>;
  auto extension = duck::make_shared_ptr<duck::StorageExtension>();
  extension->attach = [](Info, duck::ClientContext&, duck::AttachedDatabase& database,
                         const std::string& name, duck::AttachInfo&,
                         duck::AttachOptions&) -> duck::unique_ptr<duck::Catalog> {
    if (name != kCatalogName) throw duck::InvalidInputException("choose a catalog with --catalog");
    return duck::make_uniq<IcebergCatalog>(database);
  };
  extension->create_transaction_manager =
      [](Info, duck::AttachedDatabase& database,
         duck::Catalog&) -> duck::unique_ptr<duck::TransactionManager> {
    return duck::make_uniq<EmptyTransactions>(database);
  };
  return extension;
}

std::string SchemaNameOf(const Namespace& space) {
  Strings levels = space;
  for (std::string& level : levels) {
    if (level.find_first_of("./\"") != std::string::npos) level = Quote(level, '"');
  }
  return Join(levels, ".");
}

}  // namespace calve::sql
