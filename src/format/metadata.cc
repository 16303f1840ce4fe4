#include "format/metadata.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace calve::inline format {
namespace {

template <class T>
const T& ById(const std::vector<T>& all, int id, std::string_view what) {
  const auto found = std::ranges::find(all, id, &T::id);
  if (found == all.end()) Fail(kInvalid, "the table has no {} with id {}", what, id);
  return *found;
}

auto OrderOf(const Snapshot& s) { return std::pair(s.sequence_number, s.timestamp_ms); }

class SnapshotGraph {
 public:
  explicit SnapshotGraph(const std::vector<SnapshotPtr>& snapshots) {
    for (const SnapshotPtr& snapshot : snapshots) by_id_[snapshot->id] = snapshot.get();
  }

  std::vector<const Snapshot*> Ancestry(std::optional<int64_t> id) const {
    std::vector<const Snapshot*> line;
    while (id && by_id_.contains(*id) && line.size() < by_id_.size()) {
      line.push_back(by_id_.at(*id));
      id = line.back()->parent_id;
    }
    return line;
  }

  // Whether `snapshot` is `head` or its ancestor. Expiry can cut the chain of parents. A snapshot
  // older than the cut counts as an ancestor, unless it too descends from the expired parent at the
  // cut, and so belongs to another branch of the history.
  bool LeadsTo(const Snapshot& snapshot, int64_t head) const {
    const auto line = Ancestry(head);
    if (line.empty()) return false;
    if (std::ranges::count(line, &snapshot) > 0) return true;
    const Snapshot& oldest = *line.back();
    return OrderOf(snapshot) < OrderOf(oldest) &&
           (!oldest.parent_id || Ancestry(snapshot.id).back()->parent_id != oldest.parent_id);
  }

 private:
  std::unordered_map<int64_t, const Snapshot*> by_id_;
};

}  // namespace

const Schema& TableMetadata::SchemaById(int id) const { return ById(schemas, id, "schema"); }

const PartitionSpec& TableMetadata::SpecById(int id) const {
  return ById(specs, id, "partition spec");
}

const SortOrder& TableMetadata::OrderById(int id) const {
  return ById(sort_orders, id, "sort order");
}

const Snapshot* TableMetadata::FindSnapshot(int64_t id) const {
  for (const SnapshotPtr& snapshot : std::views::reverse(snapshots)) {
    if (snapshot->id == id) return snapshot.get();
  }
  return nullptr;
}

std::optional<int64_t> TableMetadata::SnapshotIdAt(std::string_view ref) const {
  const auto found = refs.find(ref);
  return found != refs.end() ? std::optional(found->second.snapshot_id) : std::nullopt;
}

const Snapshot* TableMetadata::SnapshotAt(std::string_view ref) const {
  const std::optional<int64_t> id = SnapshotIdAt(ref);
  return id ? FindSnapshot(*id) : nullptr;
}

std::vector<const Snapshot*> TableMetadata::Ancestry(const Snapshot* snapshot) const {
  return snapshot != nullptr ? SnapshotGraph(snapshots).Ancestry(snapshot->id)
                             : std::vector<const Snapshot*>();
}

std::vector<SnapshotPtr> TableMetadata::SnapshotsInOrder() const {
  std::vector<SnapshotPtr> sorted = snapshots;
  std::ranges::stable_sort(sorted, {}, [](const SnapshotPtr& s) { return OrderOf(*s); });
  return sorted;
}

const Snapshot* TableMetadata::FindWrite(std::string_view write_key) const {
  if (write_key.empty()) return nullptr;
  for (const SnapshotPtr& snapshot : snapshots) {
    if (snapshot->write_key != write_key) continue;
    const SnapshotGraph graph(snapshots);
    for (const auto& [name, ref] : refs) {
      if (ref.is_branch && graph.LeadsTo(*snapshot, ref.snapshot_id)) return snapshot.get();
    }
  }
  return nullptr;
}

const Schema* TableMetadata::SchemaWithAll(const std::vector<int>& field_ids) const {
  const auto has_all = [&](const Schema& schema) {
    return std::ranges::all_of(field_ids,
                               [&](int id) { return FindField(schema.fields, id) != nullptr; });
  };
  if (has_all(CurrentSchema())) return &CurrentSchema();
  const auto older = std::find_if(schemas.rbegin(), schemas.rend(), has_all);
  return older != schemas.rend() ? &*older : nullptr;
}

Fields TableMetadata::PartitionType(const PartitionSpec& spec) const {
  Fields fields;
  for (const PartitionField& field : spec.fields) {
    const Schema* schema = SchemaWith(field.source_id);
    const Type source = schema != nullptr ? FindField(schema->fields, field.source_id)->type
                                          : Type{.id = TypeId::kForeign, .name = "a lost column"};
    fields.push_back(
        {.id = field.id, .name = field.name, .type = field.transform.ResultType(source)});
  }
  return fields;
}

}  // namespace calve::inline format
