#include "sync/mirror.h"

#include <algorithm>

#include "sync/choice.h"
#include "table/write/write.h"

namespace calve::sync {
namespace {

// Several tables are written at once.
constexpr int64_t kWriterBytes = 192 * kMiB;

}  // namespace

Mirror::Mirror(Catalog& catalog, const SyncOptions& options, SourceTable source)
    : catalog_(catalog),
      options_(options),
      source_(std::move(source)),
      name_{options.target, source_.name},
      table_(catalog.FindTable(name_)) {
  if (table_) state_ = MirrorState::Of(*table_->metadata);
  source_ = WithoutExcluded(std::move(source_));
  if (source_.columns.empty()) Fail(kInvalid, "it has no columns, or all of them are excluded");
  if (!table_) return;
  const std::string origin = GetText(table_->metadata->properties, kOriginProperty);
  if (origin.empty()) {
    Fail(kTableExists,
         "'{}' exists, and calve sync did not make it; drop or rename it, or choose another "
         "namespace",
         name_.ToString());
  }
  const bool is_elsewhere =
      !state_.server.empty() && !source_.server.empty() &&
      std::ranges::find_first_of(state_.server, source_.server) == state_.server.end();
  if ((origin != source_.origin || is_elsewhere) && !options.adopts) {
    Fail(kTableExists,
         "'{}' mirrors {}{}; choose another namespace or, if the source has moved, add --adopt",
         name_.ToString(), origin,
         origin != source_.origin ? ", not " + source_.origin : " of another server or directory");
  }
}

const Table* Mirror::table() const {
  return table_ && !table::IsUnfinished(*table_->metadata) ? &*table_ : nullptr;
}

bool Mirror::IsIntact() const {
  return table() != nullptr && state_.Describes(*table()->metadata) &&
         Types().size() == source_.columns.size();
}

int Mirror::FormatVersion() const {
  return std::max(table_ ? table_->metadata->format_version : 2,
                  options_.format_version.value_or(2));
}

Fields Mirror::Types() const {
  Fields types;
  for (const SourceColumn& column : source_.columns) {
    if (const Field* own = MirroredColumn(table()->metadata->CurrentSchema().fields, column.name))
      types.push_back({.name = column.name, .type = own->type});
  }
  return types;
}

SourceTable Mirror::WithoutExcluded(SourceTable table) const {
  return sync::WithoutExcluded(std::move(table), options_, state_.excluded);
}

void Mirror::Exclude(SourceTable whole, const Properties& columns) {
  state_.excluded = columns;
  source_ = WithoutExcluded(std::move(whole));
}

Strings Mirror::Rehearse(const Fields& types) const {
  const Blueprint blueprint{options_, source_, types, log_key_};
  if (table() == nullptr) {
    table::DefineNewTable(blueprint.Columns(), blueprint.ForNewTable(), "");
    return {};
  }
  Redefinition definition(*table(), blueprint, state_.dropped);
  if (definition.needs_rewrite) definition.notes.emplace_back("all rows are written anew");
  return definition.notes;
}

table::RowCounts Mirror::Commit(const Fields& types, const MirrorState& next, const Edit& edit) {
  const Blueprint blueprint{options_, source_, types, log_key_};
  const auto transaction = BeginOnState(catalog_, name_, table_);
  if (table() == nullptr) {
    transaction->Add(table::PlanWrite(
        catalog_, name_, std::make_shared<table::NoRows>(blueprint.Columns()),
        {.mode = table::WriteMode::kCreate, .definition = blueprint.ForNewTable()}));
  }
  const auto plan = [&](const Table& base) {
    if (table() != nullptr) table_ = base;  // So that IsIntact sees other writers' commits.
    const Redefinition definition(base, blueprint, state_.dropped);
    table::Change change = table::ChangeBy(definition.commit, base);
    Draft draft{definition, {change.staged, {.memory_bytes = kWriterBytes}}};
    edit(draft);
    draft.rows.ApplyTo(change);

    const TableMetadata& before = *base.metadata;
    MirrorState state = next;
    state.server = source_.server;
    state.dropped = definition.dropped;
    for (const SourceColumn& column : source_.excluded) state.excluded[column.name] = column.id;
    for (const SourceColumn& column : source_.columns)
      std::erase_if(state.excluded,
                    [&](const auto& each) { return column.Is(each.first, each.second); });
    if (!state.excluded.empty() && source_.id != 0) {
      state.excluded_in.insert(source_.id);
      for (const Leaf& leaf : source_.leaves) state.excluded_in.insert(leaf.id);
    }
    notes_ = definition.notes;
    if (!change.added->empty() || !change.removed->empty())
      state.sequence_number = before.last_sequence_number + 1;
    else if (const Snapshot* head = before.CurrentSnapshot())
      state.sequence_number = head->sequence_number;
    state.Record(before, change.metadata_update);
    change.staged = table::TableAfter(change.metadata_update, base);
    return change;
  };
  transaction->Add(table::OnExisting(catalog_, name_, plan), {.summary = {kSnapshotMark}});
  table::CommitResult result = transaction->Commit();
  table_ = std::move(result.table);
  state_ = MirrorState::Of(*table_->metadata);
  return result.counts;
}

table::RowCounts Mirror::CommitOnIntact(const Fields& types, const MirrorState& next,
                                        const Edit& edit) {
  return Commit(types, next, [&](Draft& draft) {
    if (!IsIntact() || draft.definition.needs_rewrite) Fail(kInvalid, "{}", kNotIntact);
    edit(draft);
  });
}

void Mirror::CommitDefinition() {
  const Blueprint blueprint{options_, source_, Types(), log_key_};
  // Once two compactions have followed our snapshot, expiry could make them look like a write.
  const Snapshot* head = table()->metadata->CurrentSnapshot();
  const bool has_compactions =
      head != nullptr && head->sequence_number > state_.sequence_number + 1;
  if (!Redefinition(*table(), blueprint, state_.dropped).commit.updates.empty() ||
      state_.server != source_.server || has_compactions)
    CommitOnIntact(blueprint.types, state_, [](const Draft&) {});
}

void Mirror::CommitState(const MirrorState& next) {
  table_ = sync::CommitState(catalog_, table_.value(), next);
  state_ = next;
}

}  // namespace calve::sync
