#include "table/define/refs.h"

#include "catalog/recent_writes.h"
#include "format/validity.h"
#include "table/define/definition.h"

namespace calve::table {
namespace {

Commit RefCommit(const TableMetadata& table, const std::string& ref, Update update) {
  Commit commit = EmptyCommit(table);
  commit.requirements.emplace_back(AssertRef{ref, table.SnapshotIdAt(ref)});
  commit.updates.push_back(std::move(update));
  return commit;
}

const char* KindOf(bool is_branch) { return is_branch ? "branch" : "tag"; }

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

}  // namespace calve::table
