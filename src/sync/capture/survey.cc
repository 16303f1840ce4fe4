#include "sync/capture/survey.h"

#include <algorithm>

namespace calve::sync::capture {
namespace {

// Returns the columns by which the log names the table's rows. If it cannot, this sets `reason`.
Strings LoggedKeyOf(const SourceTable& table, std::string& reason) {
  const auto all_leaves = [&](const auto& test) { return std::ranges::all_of(table.leaves, test); };
  const auto is_logged = [&](const Strings& key) {
    return !key.empty() && std::ranges::all_of(key, [&](const std::string& name) {
      return table.FindColumn(name) != nullptr && all_leaves([&](const Leaf& leaf) {
               return leaf.logs_whole_rows || std::ranges::count(leaf.logged_key, name) > 0;
             });
    });
  };
  const auto generated = std::ranges::find_if(table.columns, &SourceColumn::is_generated);
  // From PostgreSQL 18 on, updates fail if a generated column is part of a published identity.
  const bool identity_is_generated = std::ranges::any_of(table.excluded, [&](const auto& column) {
    return column.is_generated && !all_leaves([&](const Leaf& leaf) {
             return !leaf.logs_whole_rows && std::ranges::count(leaf.logged_key, column.name) == 0;
           });
  });
  Strings all;
  for (const SourceColumn& column : table.columns) all.push_back(column.name);
  if (!all_leaves(&Leaf::is_logged)) {
    reason = "it is unlogged, or has a partition that is unlogged or foreign";
  } else if (generated != table.columns.end()) {
    reason = Format("the log lacks its generated column {}, which --exclude can leave out",
                    generated->name);
  } else if (identity_is_generated) {
    reason = "its replica identity has a generated column";
  } else if (!table.has_deferrable_key && is_logged(table.key)) {
    return table.key;
  } else if (!table.is_partitioned && is_logged(table.leaves.at(0).logged_key)) {
    return table.leaves[0].logged_key;
  } else if (all_leaves(&Leaf::logs_whole_rows)) {
    return all;
  } else if (all_leaves([](const Leaf& leaf) { return !leaf.logged_key.empty(); })) {
    reason = "its replica identity is excluded, or is a key of its partitions alone";
  } else {
    reason = "it has no replica identity; give it a primary key, or REPLICA IDENTITY FULL";
  }
  return {};
}

}  // namespace

Survey::Survey(Job& job, const Slot& slot)
    : slot_name(slot.name()),
      slot_state(slot.Load()),
      tables(slot.Tables()),
      others(job.OtherMirrors(slot.origin(), tables)) {
  job.report.KeepOnly(tables);
  job.NoteDropped(others);
  mirrors = job.Load(tables);
  const auto note_checkpoint = [&](const MirrorState& state) {
    if (state.slot == slot_name && state.checkpoint.position > 0)
      checkpoints.push_back(state.checkpoint);
  };
  for (const Table& table : others) note_checkpoint(MirrorState::Of(*table.metadata));
  for (Mirror& mirror : mirrors) {
    note_checkpoint(mirror.state());
    std::string reason;
    if (Strings key = LoggedKeyOf(mirror.source(), reason); !key.empty()) {
      mirror.SetLogKey(std::move(key));
      logged.push_back(&mirror);
    } else {
      compared.insert(mirror.name());
    }
    job.report.Remark(mirror.name(), reason.empty() ? "" : "mirrored by comparison, as " + reason);
  }
}

uint64_t Survey::ReachOf(const Mirror& mirror) const {
  const uint64_t own = mirror.state().position;
  uint64_t reach = own;
  for (const Checkpoint& checkpoint : checkpoints) {
    const auto entry = checkpoint.mirrors.find(mirror.name());
    if (entry != checkpoint.mirrors.end() && entry->second <= own)
      reach = std::max(reach, checkpoint.position);
  }
  return reach;
}

std::string Survey::ObstacleFor(const Mirror& mirror) const {
  if (!slot_state.is_usable || mirror.state().slot != slot_name)
    return "the replication slot is lost";
  if (mirror.state().shape != ShapeOf(mirror.source())) return "its definition has changed";
  if (!mirror.IsIntact()) return kNotIntact;
  const uint64_t reach = ReachOf(mirror);
  if (reach < slot_state.confirmed) return "the replication slot has moved on without it";
  return reach > slot_state.end ? "the source was restored to an earlier time" : "";
}

}  // namespace calve::sync::capture
