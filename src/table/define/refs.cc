#include "table/define/refs.h"

#include <algorithm>

#include "base/time/calendar.h"
#include "catalog/recent_writes.h"
#include "format/validity.h"
#include "table/define/definition.h"

namespace calve::table {
namespace {

using Snapshots = std::vector<const Snapshot*>;

// Keys of a snapshot's summary. Each value is three ids, "SCHEMA,SPEC,ORDER".
constexpr const char* kBefore = "calve.definition-before";
constexpr const char* kAfter = "calve.definition-after";

Commit RefCommit(const TableMetadata& table, const std::string& ref, Update update) {
  Commit commit = EmptyCommit(table);
  commit.requirements.emplace_back(AssertRef{ref, table.SnapshotIdAt(ref)});
  commit.updates.push_back(std::move(update));
  return commit;
}

const char* KindOf(bool is_branch) { return is_branch ? "branch" : "tag"; }

std::string DefinitionOf(const TableMetadata& table) {
  return Format("{},{},{}", table.current_schema_id, table.default_spec_id,
                table.default_sort_order_id);
}

// Returns the snapshots in the ancestry of `own` that are not in that of `other`, newest first.
Snapshots AncestorsOnlyIn(const TableMetadata& table, const Snapshot* own, const Snapshot* other) {
  const Snapshots ancestry = table.Ancestry(other);
  const std::set<const Snapshot*> shared(ancestry.begin(), ancestry.end());
  Snapshots only = table.Ancestry(own);
  std::erase_if(only, [&](const Snapshot* snapshot) { return shared.contains(snapshot); });
  return only;
}

template <class T>
const T* FindById(const std::vector<T>& all, std::optional<int> id) {
  const auto found = std::ranges::find(all, id, &T::id);
  return found != all.end() ? &*found : nullptr;
}

// Returns the terms of the first spec or sort order whose source columns are all in `columns`. It
// tries the one with `id`, then the current one, and then all from newest to oldest.
template <class Layout>
Terms TermsFor(const std::vector<Layout>& all, std::optional<int> id, int current_id,
               const Fields& columns) {
  std::vector<const Layout*> choices = {FindById(all, id), FindById(all, current_id)};
  for (auto layout = all.rbegin(); layout != all.rend(); ++layout) choices.push_back(&*layout);
  for (const Layout* layout : choices) {
    if (layout != nullptr && TermsOf(*layout, columns).size() == layout->fields.size())
      return TermsOf(*layout, columns);
  }
  return {};
}

std::set<int> IdsOnlyIn(const Schema& schema, const Schema& other) {
  std::set<int> ids;
  ForEachField(schema.fields,
               [&](const Field& field, const std::string&) { ids.insert(field.id); });
  ForEachField(other.fields, [&](const Field& field, const std::string&) { ids.erase(field.id); });
  return ids;
}

// All branches share the current schema. Finds one that would lose columns if that became `schema`.
std::optional<std::string> BranchLosingColumns(const TableMetadata& table, const Schema& schema,
                                               const Snapshot& target) {
  const std::set<int> lost = IdsOnlyIn(table.CurrentSchema(), schema);
  for (const auto& [name, ref] : table.refs) {
    if (!ref.is_branch || name == kMainBranch || ref.snapshot_id == target.id) continue;
    const Schema* own = FindById(table.schemas, SnapshotById(table, ref.snapshot_id)->schema_id);
    if (own != nullptr &&
        std::ranges::any_of(lost, [&](int id) { return FindField(own->fields, id) != nullptr; }))
      return name;
  }
  return std::nullopt;
}

// Whether the snapshot is a compaction or a retyping, which changes files but no rows.
bool IsRewrite(const Snapshot* snapshot) {
  return GetText(snapshot->Summary(), "operation") == "replace";
}

// Returns the commit that restores the definition that `target` needs. It is empty unless an
// overwrite or a retyping lies between `target` and the current snapshot.
Commit RestoreDefinition(const TableMetadata& table, const Snapshot& target) {
  const Snapshots undone = AncestorsOnlyIn(table, table.CurrentSnapshot(), &target);
  const Snapshots redone = AncestorsOnlyIn(table, &target, table.CurrentSnapshot());
  std::string recorded;
  // An overwrite may be unrecorded: its snapshot may have expired, or another engine wrote it.
  bool may_be_replaced = !undone.empty() && undone.size() == table.Ancestry(undone[0]).size();
  bool is_only_retyped = true;
  for (const Snapshot* snapshot : undone) {
    const Properties summary = snapshot->Summary();
    if (summary.contains(kBefore) && !IsRewrite(snapshot)) is_only_retyped = false;
    recorded = GetText(summary, kBefore, recorded);
    may_be_replaced = may_be_replaced ||
                      (snapshot->schema_id != target.schema_id &&
                       GetText(summary, "operation") != "append" && !IsRewrite(snapshot) &&
                       GetText(summary, "total-records") == GetText(summary, "added-records", "0"));
  }
  is_only_retyped = is_only_retyped && !recorded.empty();
  // Publishing a branch keeps main's retyping: the branch's files have been, or will be, rewritten.
  if (is_only_retyped && !redone.empty()) recorded.clear();
  for (auto snapshot = redone.rbegin(); snapshot != redone.rend(); ++snapshot)
    recorded = GetText((*snapshot)->Summary(), kAfter, recorded);

  Strings ids = Split(recorded, ',');
  ids.resize(3);
  const Schema* own = FindById(table.schemas, target.schema_id);
  // Columns may have been added since the last redone overwrite, so the target's own schema wins.
  const Schema* schema = redone.empty() ? FindById(table.schemas, ParseNumber<int>(ids[0])) : own;
  if (schema == nullptr) schema = own;
  if (schema == nullptr ||
      (recorded.empty() && !(may_be_replaced && !IdsOnlyIn(*own, table.CurrentSchema()).empty())))
    return {};
  if (const auto branch = BranchLosingColumns(table, *schema, target)) {
    if (is_only_retyped) return {};  // The wider type holds the old values too.
    Fail(kInvalid,
         "the branch '{}' has columns that main would lose, and branches share them; drop it, "
         "perhaps after tagging it",
         *branch);
  }
  const Fields& columns = schema->fields;
  return AlterDefinition(
      table,
      {.schema = Schema{.fields = columns, .identifier_field_ids = schema->identifier_field_ids},
       .partition_by =
           TermsFor(table.specs, ParseNumber<int>(ids[1]), table.default_spec_id, columns),
       .order_by = TermsFor(table.sort_orders, ParseNumber<int>(ids[2]),
                            table.default_sort_order_id, columns)});
}

}  // namespace

const char* WhyMissing(const TableMetadata& table) {
  return catalog::HidesHistory(table) ? "the catalog shows only the newest" : "it may have expired";
}

const Snapshot* SnapshotById(const TableMetadata& table, int64_t id) {
  if (const Snapshot* snapshot = table.FindSnapshot(id)) return snapshot;
  Fail(kInvalid, "the table has no snapshot {}; {}", id, WhyMissing(table));
}

const Snapshot* HeadOf(const TableMetadata& table, std::string_view branch) {
  const auto ref = table.refs.find(branch);
  if (ref == table.refs.end()) return table.CurrentSnapshot();
  if (!ref->second.is_branch)
    Fail(kInvalid, "'{}' is a tag, and only branches take writes", branch);
  return table.FindSnapshot(ref->second.snapshot_id);
}

SnapshotRef MovedRef(const TableMetadata& table, const std::string& name, int64_t snapshot_id) {
  SnapshotRef ref = table.refs.contains(name) ? table.refs.at(name) : SnapshotRef{};
  ref.snapshot_id = snapshot_id;
  return ref;
}

Commit SetRef(const TableMetadata& table, const std::string& name, const SnapshotRef& ref) {
  if (name.empty()) Fail(kInvalid, "a {} needs a name", KindOf(ref.is_branch));
  CheckUpdate(SetSnapshotRef{name, ref}, table);
  const auto old = table.refs.find(name);
  if (old != table.refs.end() && old->second.is_branch != ref.is_branch)
    Fail(kInvalid, "'{}' is the name of a {}", name, KindOf(old->second.is_branch));
  if (old != table.refs.end() && old->second == ref) return {};
  return RefCommit(table, name, SetSnapshotRef{name, ref});
}

Commit RemoveRef(const TableMetadata& table, const std::string& name,
                 std::optional<bool> is_branch) {
  const auto old = table.refs.find(name);
  if (name == kMainBranch) Fail(kInvalid, "the branch main cannot be removed");
  if (old == table.refs.end() || old->second.is_branch != is_branch.value_or(old->second.is_branch))
    Fail(kInvalid, "the table has no {} '{}'", is_branch ? KindOf(*is_branch) : "tag or branch",
         name);
  return RefCommit(table, name, RemoveSnapshotRef{name});
}

Properties SummarizeDefinitionChange(const TableMetadata& before, const TableMetadata& after) {
  if (DefinitionOf(before) == DefinitionOf(after)) return {};
  return {{kBefore, DefinitionOf(before)}, {kAfter, DefinitionOf(after)}};
}

Commit SetCurrent(const TableMetadata& table, int64_t snapshot_id) {
  const std::string main(kMainBranch);
  const Commit move = SetRef(table, main, MovedRef(table, main, snapshot_id));
  Commit commit = RestoreDefinition(table, *SnapshotById(table, snapshot_id));
  std::ranges::copy(move.requirements, std::back_inserter(commit.requirements));
  std::ranges::copy(move.updates, std::back_inserter(commit.updates));
  return commit;
}

Commit RollBack(const TableMetadata& table, int64_t snapshot_id) {
  const Snapshot* target = SnapshotById(table, snapshot_id);
  if (std::ranges::count(table.Ancestry(table.CurrentSnapshot()), target) == 0)
    Fail(kInvalid, "snapshot {} is not an ancestor of the current one", snapshot_id);
  return SetCurrent(table, snapshot_id);
}

int64_t AncestorAt(const TableMetadata& table, int64_t timestamp_ms) {
  for (const Snapshot* snapshot : table.Ancestry(table.CurrentSnapshot())) {
    if (snapshot->timestamp_ms <= timestamp_ms) return snapshot->id;
  }
  Fail(kInvalid, "the table has no snapshot as old as {}Z", FormatTimestamp(timestamp_ms, 1000));
}

void CheckFastForward(const TableMetadata& table, int64_t snapshot_id, std::string_view remedy) {
  const Snapshot* target = SnapshotById(table, snapshot_id);
  Snapshots lost = AncestorsOnlyIn(table, table.CurrentSnapshot(), target);
  const bool is_cut_off = !lost.empty() && lost.size() == table.Ancestry(lost[0]).size();
  if (is_cut_off && (lost.back()->parent_id || table.Ancestry(target).back()->parent_id)) {
    Fail(kInvalid,
         "main may have commits that publishing would drop, as the snapshots that would tell have "
         "expired; if it has none, {}",
         remedy);
  }
  std::erase_if(lost, IsRewrite);
  if (lost.empty()) return;
  Fail(kInvalid,
       "main has {} commit{} that publishing would drop, the newest being snapshot {}; write the "
       "branch's changes again on a new branch, or {}",
       lost.size(), lost.size() == 1 ? "" : "s", lost[0]->id, remedy);
}

}  // namespace calve::table
