#include "sql/duckdb/table_entry.h"

#include <duckdb/catalog/catalog_entry/schema_catalog_entry.hpp>
#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/constraints/unique_constraint.hpp>
#include <duckdb/parser/expression/constant_expression.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/planner/operator/logical_update.hpp>
#include <duckdb/planner/tableref/bound_at_clause.hpp>
#include <duckdb/storage/table_storage_info.hpp>

#include "base/arithmetic.h"
#include "columns/column.h"
#include "inspect/inspect.h"
#include "sql/duckdb/catalog.h"
#include "sql/duckdb/scan.h"
#include "sql/duckdb/vectors.h"
#include "table/read/changes.h"

namespace calve::sql {
namespace {

// The positions of the identifier fields, if all are top-level columns.
std::vector<size_t> KeyOf(const Relation& relation) {
  std::vector<size_t> key;
  if (!relation.scan) return key;
  const Schema& schema = relation.scan->schema();
  for (const int id : schema.identifier_field_ids) {
    const std::vector<int> path = PositionsOf(schema.fields, id);
    if (path.size() != 1) return {};
    key.push_back(path[0]);
  }
  return key;
}

class RelationEntry : public duck::TableCatalogEntry {
 public:
  RelationEntry(duck::SchemaCatalogEntry& schema, duck::CreateTableInfo& info,
                std::shared_ptr<Relation> relation, Database& database)
      : TableCatalogEntry(schema.catalog, schema, info),
        relation(std::move(relation)),
        database_(database) {
    this->relation->entry = this;
  }

  duck::TableFunction GetScanFunction(duck::ClientContext&,
                                      duck::unique_ptr<duck::FunctionData>& bound) override {
    bound = duck::make_uniq<BoundScan>(relation);
    return ScanFunction();
  }

  duck::virtual_column_map_t GetVirtualColumns() const override {
    return HiddenColumnsOf(*relation);
  }

  // A change query has a row's address and, from format version 3 on, its id.
  duck::vector<duck::column_t> GetRowIdColumns() const override {
    const bool has_lineage =
        database_.Guard([&] { return TableToChange(*this).metadata->format_version >= 3; });
    const auto id_of = [&](int field_id) {
      return duck::VIRTUAL_COLUMN_START +
             (FindField(relation->columns, field_id) - relation->columns.data());
    };
    if (!has_lineage) return {id_of(kAddressColumnId)};
    return {id_of(kAddressColumnId), id_of(kRowIdColumnId)};
  }

  // An updated row is written anew, so all of its columns are needed.
  void BindUpdateConstraints(duck::Binder&, duck::LogicalGet& get,
                             duck::LogicalProjection& projection, duck::LogicalUpdate& update,
                             duck::ClientContext&) override {
    duck::physical_index_set_t all;
    for (const duck::ColumnDefinition& column : columns.Physical()) all.insert(column.Physical());
    duck::LogicalUpdate::BindExtraColumns(*this, get, projection, update, all);
  }

  // With this, ON CONFLICT and INSERT OR REPLACE go by the identifier fields.
  duck::TableStorageInfo GetStorageInfo(duck::ClientContext&) override {
    duck::TableStorageInfo info;
    if (const std::vector<size_t> key = KeyOf(*relation); !key.empty())
      info.index_info.push_back(
          {.is_unique = true, .is_primary = true, .column_set = {key.begin(), key.end()}});
    return info;
  }

  duck::unique_ptr<duck::BaseStatistics> GetStatistics(duck::ClientContext&,
                                                       duck::column_t) override {
    return nullptr;
  }

  const std::shared_ptr<Relation> relation;

 private:
  Database& database_;
};

duck::unique_ptr<duck::CatalogEntry> EntryFor(SessionState& state, duck::SchemaCatalogEntry& schema,
                                              const std::string& name, Relation relation) {
  duck::CreateTableInfo info(schema, name);
  for (size_t i = 0; i < relation.own_columns; ++i) {
    const Field& field = relation.columns[i];
    duck::ColumnDefinition column(relation.names[i], ToDuckDb(field.type));
    if (!field.doc.empty()) column.SetComment(duck::Value(field.doc));
    if (!field.write_default.empty())
      column.SetDefaultValue(duck::make_uniq<duck::ConstantExpression>(
          ToDuckDb(columns::DefaultOf(field, &Field::write_default), field.type)));
    info.columns.AddColumn(std::move(column));
    if (field.required)
      info.constraints.push_back(duck::make_uniq<duck::NotNullConstraint>(duck::LogicalIndex(i)));
  }
  duck::vector<std::string> key;
  for (const size_t position : KeyOf(relation)) key.push_back(relation.names[position]);
  if (!key.empty()) info.constraints.push_back(duck::make_uniq<duck::UniqueConstraint>(key, true));
  return duck::make_uniq<RelationEntry>(schema, info, state.Add(std::move(relation)),
                                        state.database);
}

table::ScanOptions SnapshotAt(duck::ClientContext& context, const TableMetadata& table,
                              AtClause at) {
  if (!at) return {};
  const duck::Value& value = at->GetValue();
  if (value.IsNull()) Fail(kInvalid, "AT needs a value, and has NULL");
  if (at->Unit() == "TIMESTAMP") {
    const auto micros =
        value.CastAs(context, duck::LogicalType::TIMESTAMP_TZ).GetValueUnsafe<int64_t>();
    return {.as_of_ms = FloorDivide<int64_t>(micros, 1000)};
  }
  // calve history shows a snapshot's id as text.
  const std::string text = value.ToString();
  const std::optional<int64_t> id = ParseNumber<int64_t>(text);
  if (id && (value.type().IsIntegral() || !table.refs.contains(text))) return {.snapshot_id = id};
  return {.ref = text};
}

// A column that is stored as "#pos", since its name is reserved, must match a file's "pos" in a
// NATURAL JOIN or BY NAME. So it is called that, unless the statement uses the stored name.
void UsePlainNames(const SessionState& state, Relation& relation) {
  for (size_t i = 0; i < relation.own_columns; ++i) {
    std::string other = relation.names[i].substr(relation.names[i].empty() ? 0 : 1);
    if (EscapeReserved(other) != relation.names[i] ||
        std::ranges::any_of(relation.names, std::bind_front(EqualsIgnoringCase, other)))
      continue;
    if (!state.statement.words.contains(Lower(relation.names[i])))
      std::swap(relation.names[i], other);
    if (relation.scan) relation.Hide(relation.columns[i], other);
  }
}

Relation MakeRelation(const std::function<TypedRows()>& rows, Fields columns) {
  Relation relation(std::move(columns));
  relation.read = [rows](const input::Selection& wanted) -> BatchStream {
    return [wanted, next = rows().next]() -> std::optional<Batch> {
      const std::optional<Batch> all = next();
      if (!all) return std::nullopt;
      Batch selected{.rows = all->rows};
      for (const size_t position : wanted) selected.columns.push_back(all->columns[position]);
      return selected;
    };
  };
  return relation;
}

Relation MakeRelation(SessionState& state, const Table& table, AtClause at) {
  const table::Scan scan(table, SnapshotAt(state.database.context(), *table.metadata, at));
  Relation relation(scan.schema().fields);
  relation.scan = scan;
  relation.is_current = scan.snapshot() == table.metadata->CurrentSnapshot();
  UsePlainNames(state, relation);
  for (const Field& column : MetadataColumns()) relation.Hide(column, column.name);
  relation.Hide({.id = kAddressColumnId, .name = "calve.address", .type = Primitive(TypeId::kLong)},
                "calve.address");
  return relation;
}

}  // namespace

duck::unique_ptr<duck::CatalogEntry> TableEntry(SessionState& state,
                                                duck::SchemaCatalogEntry& schema,
                                                const Named& named, AtClause at) {
  if (!named.table) return EntryFor(state, schema, named.name.name, Relation({}));
  if (named.metadata_table.empty())
    return EntryFor(state, schema, named.name.name, MakeRelation(state, *named.table, at));
  state.statement.reads_metadata = true;
  state.options.transaction.RecordRead(*named.table, expr::Constant(true));
  const bool wants_changes = named.metadata_table == "changes";
  if (wants_changes && !at)
    Fail(kInvalid, "say since when, as in \"{}\" AT (VERSION => id) or AT (TIMESTAMP => time)",
         named.name.name);
  const table::ScanOptions chosen =
      SnapshotAt(state.database.context(), *named.table->metadata, at);
  const TypedRows rows = wants_changes
                             ? table::ReadChanges(*named.table, chosen, {})
                             : inspect::MetadataTable(*named.table, named.metadata_table, chosen);
  return EntryFor(state, schema, named.name.name, MakeRelation(Repeatable(rows), rows.columns));
}

duck::unique_ptr<duck::CatalogEntry> OutsiderEntry(SessionState& state,
                                                   duck::SchemaCatalogEntry& schema,
                                                   const std::string& name, AtClause at) {
  const std::function<TypedRows()>& rows = state.outsiders.at(name);
  if (rows && at) Fail(kInvalid, "'{}' is no Iceberg table, so it takes no AT", name);
  if (rows) {
    Relation frame = MakeRelation(rows, rows().columns);
    UsePlainNames(state, frame);
    return EntryFor(state, schema, name, std::move(frame));
  }
  return EntryFor(
      state, schema, name,
      MakeRelation(state, state.options.transaction.Open(name, state.options.choice), at));
}

const Table& TableToChange(const duck::TableCatalogEntry& entry) {
  const Relation& relation = *static_cast<const RelationEntry&>(entry).relation;
  if (!relation.scan || !relation.is_current || entry.schema.name == kOutsideSchema)
    Fail(kInvalid, "'{}' can only be read; to change a table, name it as namespace.table",
         entry.name);
  return relation.scan->table();
}

}  // namespace calve::sql
