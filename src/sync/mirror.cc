#include "sync/mirror.h"

#include <algorithm>

#include "base/json.h"
#include "net/auth/crypto.h"
#include "sql/statement.h"
#include "table/write/write.h"

namespace calve::sync {
namespace {

constexpr const char* kStateProperty = "calve.sync.state";
constexpr int kStateVersion = 1;
// Several tables are written at once.
constexpr int64_t kWriterBytes = 192 * kMiB;

std::string TextOf(const MirrorState& state) {
  return SerializeJson({{"version", kStateVersion},
                        {"shape", state.shape},
                        {"forms", state.forms},
                        {"sequence-number", state.sequence_number},
                        {"slot", state.slot},
                        {"position", state.position}});
}

const Field* Namesake(const Fields& fields, const std::string& name) {
  const auto found = std::ranges::find(fields, name, &Field::name);
  return found != fields.end() ? &*found : nullptr;
}

// Refuses each version of the table that does not have the state of `loaded`.
table::Transaction::Check SameStateAs(const std::optional<Table>& loaded, const TableName& name) {
  const auto state_of = [](const std::optional<Table>& table) {
    if (!table || table::IsUnfinished(*table->metadata)) return Strings();
    return Strings{GetText(table->metadata->properties, kOriginProperty),
                   GetText(table->metadata->properties, kStateProperty)};
  };
  return [=, expected = state_of(loaded)](const std::optional<Table>& base) {
    if (state_of(base) != expected)
      Fail(kConflict, "another process has synced or replaced '{}' meanwhile", name.ToString());
  };
}

// Starts on the table as it is now, since upkeep has often committed since it was loaded.
std::unique_ptr<table::Transaction> Begin(Catalog& catalog, const TableName& name,
                                          const std::optional<Table>& loaded) {
  const table::Transaction::Check check = SameStateAs(loaded, name);
  std::optional<Table> base = catalog.FindTable(name);
  check(base);
  return std::make_unique<table::Transaction>(catalog, name, std::move(base), check);
}

void SetChanged(const Properties& wanted, const TableMetadata& table, Commit& commit) {
  SetProperties changed;
  for (const auto& [key, value] : wanted) {
    if (GetText(table.properties, key) != value) changed.updates[key] = value;
  }
  if (!changed.updates.empty()) commit.updates.emplace_back(std::move(changed));
}

// Compaction changes no row, so only its snapshots may follow the one with this sequence number.
// Those that have expired cannot be told from it.
bool HasOnlyCompactionsSince(int64_t sequence_number, const TableMetadata& table) {
  const std::vector<const Snapshot*> ancestry = table.Ancestry(table.CurrentSnapshot());
  for (const Snapshot* snapshot : ancestry) {
    if (snapshot->sequence_number <= sequence_number)
      return snapshot->sequence_number == sequence_number;
    if (GetText(snapshot->Summary(), "operation") != "replace") return false;
  }
  return !ancestry.empty() || sequence_number == 0;
}

// Returns the column with the id of `old` if that one's files can be read as it, or else a new id.
Field Evolved(Field column, const Field* old, int& last_id) {
  Fields one = {std::move(column)};
  int last_if_kept = last_id;
  if (old != nullptr) AssignIds(one, last_if_kept, {*old});
  if (old == nullptr || last_if_kept != last_id) AssignIds(one, last_id);
  return one[0];
}

// Iceberg allows no floating or nested identifier fields.
Strings IdentifiersOf(const Strings& key, const Fields& columns) {
  Strings names;
  for (const std::string& name : key) {
    const Field& column = *Namesake(columns, EscapeReserved(name));
    if (!column.required || !column.type.IsScalar() || column.type.IsFloating()) return {};
    names.push_back(column.name);
  }
  return names;
}

// A term's name would tie it to the field id that its column had.
Terms Unnamed(Terms terms) {
  for (Term& term : terms) term.name.clear();
  return terms;
}

}  // namespace

MirrorState MirrorState::Of(const TableMetadata& table) {
  const Json json = ParseObjectOrEmpty(GetText(table.properties, kStateProperty));
  if (json.empty()) return {};
  return WithParseContext(kStateProperty, [&] {
    if (json.at("version") != kStateVersion) Fail(kUnsupported, "a newer calve has written it");
    return MirrorState{json.at("shape"), ToProperties(json.at("forms")), json.at("sequence-number"),
                       json.at("slot"), json.at("position")};
  });
}

std::string ShapeOf(const SourceTable& table) {
  Json shape = {table.id, table.stamp, table.key};
  for (const SourceColumn& column : table.columns)
    shape.push_back({column.name, column.type, column.required});
  return ToHex(net::Sha256(SerializeJson(shape)).substr(0, 12));
}

Table CommitState(Catalog& catalog, const Table& table, const MirrorState& state) {
  const auto transaction = Begin(catalog, table.name, table);
  transaction->Add(table::OnExisting(catalog, table.name, [&](const Table& base) {
    Commit commit = table::EmptyCommit(*base.metadata);
    SetChanged({{kStateProperty, TextOf(state)}}, *base.metadata, commit);
    return table::ChangeBy(std::move(commit), base);
  }));
  return transaction->Commit().table;
}

Fields Draft::Named(const Strings& names) const {
  Fields fields;
  for (const std::string& name : names) fields.push_back(*Namesake(columns, EscapeReserved(name)));
  return fields;
}

Mirror::Mirror(Catalog& catalog, const SyncOptions& options, SourceTable source,
               std::optional<Table> table)
    : catalog_(catalog),
      options_(options),
      source_(std::move(source)),
      name_{options.target, source_.name},
      table_(std::move(table)) {
  if (source_.columns.empty()) Fail(kInvalid, "it has no columns, or all of them are excluded");
  if (!table_) return;
  const std::string origin = GetText(table_->metadata->properties, kOriginProperty);
  if (origin.empty()) {
    Fail(kTableExists,
         "'{}' exists, and calve sync did not make it; drop or rename it, or choose another "
         "namespace",
         name_.ToString());
  }
  if (origin != source_.origin) {
    Fail(kTableExists,
         "'{}' mirrors {}, not {}; choose another namespace or, if that is the same table, set the "
         "property {} to its new name",
         name_.ToString(), origin, source_.origin, kOriginProperty);
  }
  state_ = MirrorState::Of(*table_->metadata);
}

const Table* Mirror::table() const {
  return table_ && !table::IsUnfinished(*table_->metadata) ? &*table_ : nullptr;
}

bool Mirror::IsIntact() const {
  if (table() == nullptr) return false;
  const TableMetadata& metadata = *table()->metadata;
  return HasOnlyCompactionsSince(state_.sequence_number, metadata) &&
         std::ranges::all_of(source_.columns, [&](const SourceColumn& column) {
           return Namesake(metadata.CurrentSchema().fields, EscapeReserved(column.name)) != nullptr;
         });
}

int Mirror::FormatVersion() const {
  return std::max(table_ ? table_->metadata->format_version : 2,
                  options_.format_version.value_or(2));
}

Fields Mirror::Types() const {
  Fields types;
  for (const SourceColumn& column : source_.columns) {
    const Field* own =
        Namesake(table()->metadata->CurrentSchema().fields, EscapeReserved(column.name));
    if (own != nullptr) types.push_back({.name = column.name, .type = own->type});
  }
  return types;
}

Fields Mirror::ColumnsFor(const Fields& types) const {
  Fields columns;
  for (size_t i = 0; const SourceColumn& column : source_.columns) {
    columns.push_back({.name = EscapeReserved(column.name),
                       .type = types.at(i++).type,
                       .required = column.required,
                       .doc = column.comment});
  }
  return columns;
}

// A column that the source no longer has stays, but new rows lack it.
Commit Mirror::Redefine(const TableMetadata& table, const Fields& given) const {
  const Fields& old = table.CurrentSchema().fields;
  Schema schema{.fields = old};
  for (Field& column : schema.fields) column.required = false;
  for (int last_id = table.last_column_id; const Field& column : given) {
    const Field* own = Namesake(old, column.name);
    (own != nullptr ? schema.fields[own - old.data()] : schema.fields.emplace_back()) =
        Evolved(column, own, last_id);
  }
  for (const std::string& name : IdentifiersOf(source_.key, schema.fields))
    schema.identifier_field_ids.push_back(Namesake(schema.fields, name)->id);
  const std::vector<int>& identifiers = table.CurrentSchema().identifier_field_ids;
  if (std::ranges::is_permutation(identifiers, schema.identifier_field_ids))
    schema.identifier_field_ids = identifiers;

  const auto terms = options_.partition_by.find(source_.name);
  table::Alteration wanted{.format_version = std::max(table.format_version, FormatVersion()),
                           .schema = schema,
                           .partition_by = terms != options_.partition_by.end()
                                               ? sql::ParseTerms(terms->second, false)
                                               : Unnamed(table::TermsOf(table.DefaultSpec(), old)),
                           .order_by = table::TermsOf(table.DefaultOrder(), old)};
  if (log_key_ && wanted.order_by->empty()) {
    for (const std::string& name : IdentifiersOf(*log_key_, schema.fields))
      wanted.order_by->push_back({.column = name});
  }
  calve::Commit commit = table::AlterDefinition(table, wanted);
  files::RetypedColumns::Record(table, schema.fields, commit);
  SetChanged(PropertiesFor(table), table, commit);
  return commit;
}

Properties Mirror::PropertiesFor(const TableMetadata& table) const {
  Properties properties;
  if (!source_.comment.empty()) properties["comment"] = source_.comment;
  if (!log_key_) return properties;
  // What the user has set stays.
  properties["write.merge.mode"] = GetText(table.properties, "write.merge.mode", "merge-on-read");
  return properties;
}

table::RowCounts Mirror::Commit(const Fields& types, const MirrorState& next,
                                const std::function<void(Draft&)>& edit) {
  const Fields given = ColumnsFor(types);
  const auto transaction = Begin(catalog_, name_, table_);
  if (table() == nullptr) {
    table::Definition definition{.format_version = options_.format_version,
                                 .properties = {{kOriginProperty, source_.origin}},
                                 .identifier_columns = IdentifiersOf(source_.key, given)};
    if (const std::string terms = GetText(options_.partition_by, source_.name); !terms.empty())
      definition.partition_by = sql::ParseTerms(terms, false);
    transaction->Add(
        table::PlanWrite(catalog_, name_, std::make_shared<table::NoRows>(given),
                         {.mode = table::WriteMode::kCreate, .definition = definition}));
  }
  const auto plan = [&](const Table& base) {
    if (table() != nullptr) table_ = base;  // So that IsIntact sees other writers' commits.
    const TableMetadata& before = *base.metadata;
    table::Change change = table::ChangeBy(Redefine(before, given), base);
    Draft draft{.rows = {change.staged, {.memory_bytes = kWriterBytes}}};
    for (const Field& wanted : given) {
      const Fields& all = change.staged.metadata->CurrentSchema().fields;
      const Field& column = draft.columns.emplace_back(*Namesake(all, wanted.name));
      const Field* old = Namesake(before.CurrentSchema().fields, column.name);
      if (old != nullptr && old->id == column.id) draft.stored_columns.push_back(column);
      draft.needs_rewrite |= old == nullptr
                                 ? column.required
                                 : old->id != column.id || old->required < column.required;
    }
    edit(draft);
    draft.rows.ApplyTo(change);

    MirrorState state = next;
    const Snapshot* head = before.CurrentSnapshot();
    state.sequence_number = state_.sequence_number;
    if (!change.added->empty() || !change.removed->empty())
      state.sequence_number = before.last_sequence_number + 1;
    else if (!IsIntact())
      state.sequence_number = head != nullptr ? head->sequence_number : 0;
    SetChanged({{kStateProperty, TextOf(state)}}, before, change.metadata_update);
    change.staged = table::TableAfter(change.metadata_update, base);
    return change;
  };
  transaction->Add(table::OnExisting(catalog_, name_, plan), {.summary = {kSnapshotMark}});
  table::CommitResult result = transaction->Commit();
  table_ = std::move(result.table);
  state_ = MirrorState::Of(*table_->metadata);
  return result.counts;
}

table::RowCounts Mirror::CommitDefinition() {
  const TableMetadata& metadata = *table_.value().metadata;
  if (Redefine(metadata, ColumnsFor(Types())).updates.empty()) return {};
  return Commit(Types(), state_, [&](const Draft& draft) {
    if (!IsIntact() || draft.needs_rewrite) Fail(kInvalid, "another writer has changed the mirror");
  });
}

void Mirror::CommitState(const MirrorState& next) {
  table_ = sync::CommitState(catalog_, table_.value(), next);
  state_ = next;
}

}  // namespace calve::sync
