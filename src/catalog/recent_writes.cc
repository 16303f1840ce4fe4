#include "catalog/recent_writes.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <set>

#include "net/auth/crypto.h"

namespace calve::catalog {
namespace {

constexpr int kMostKeyed = 1000;
// A write without a key is looked for only by its own writer, right after a lost reply.
constexpr int kMostKeyless = 100;

struct Write {
  int64_t snapshot_id;
  int64_t sequence_number;
  std::string digest;  // Empty without a key.
};
using Writes = std::vector<Write>;

// Only a digest is stored, because a key may be long and contain any character.
std::string DigestOf(std::string_view write_key) {
  constexpr size_t kBytes = 12;
  return write_key.empty() ? "" : net::ToBase64Url(net::Sha256(write_key).substr(0, kBytes));
}

Write WriteOf(const Snapshot& snapshot) {
  return {snapshot.id, snapshot.sequence_number, DigestOf(snapshot.write_key)};
}

Writes WritesIn(const TableMetadata& table) {
  Writes writes;
  for (const std::string& entry : Split(GetText(table.properties, kRecentWritesProperty), ',')) {
    const Strings parts = Split(entry, ':');
    if (parts.size() != 3) continue;
    const auto id = ParseNumber<int64_t>(parts[0]);
    const auto number = ParseNumber<int64_t>(parts[1]);
    if (id && number) writes.push_back({*id, *number, parts[2]});
  }
  return writes;
}

void Record(const Writes& writes, Commit& commit) {
  int room_for_keyed = kMostKeyed;
  int room_for_keyless = kMostKeyless;
  std::set<int64_t> seen;
  Strings entries;
  for (const auto& [id, number, digest] : std::views::reverse(writes)) {
    if (seen.insert(id).second && --(digest.empty() ? room_for_keyless : room_for_keyed) >= 0)
      entries.push_back(Format("{}:{}:{}", id, number, digest));
  }
  std::ranges::reverse(entries);
  commit.updates.emplace_back(
      SetProperties{{{std::string(kRecentWritesProperty), Join(entries, ",")}}});
}

void RecordHidden(const TableMetadata& base, const std::function<bool(int64_t)>& is_hidden,
                  Commit& commit) {
  Writes writes = WritesIn(base);
  // Writes whose snapshots are visible leave the list, because they could still be rolled back.
  const size_t shown = std::erase_if(
      writes, [&](const Write& write) { return base.FindSnapshot(write.snapshot_id) != nullptr; });
  Writes hidden;
  const std::vector<SnapshotPtr> snapshots = base.SnapshotsInOrder();
  for (const SnapshotPtr& snapshot : std::views::reverse(snapshots)) {
    // A key that FindWrite does not find was rolled back, and may be used again.
    if (std::ssize(hidden) < kMostKeyed && is_hidden(snapshot->id) &&
        base.FindWrite(snapshot->write_key) != nullptr)
      hidden.push_back(WriteOf(*snapshot));
  }
  writes.insert(writes.end(), hidden.rbegin(), hidden.rend());
  if (shown > 0 || !hidden.empty()) Record(writes, commit);
}

}  // namespace

bool HidesHistory(const TableMetadata& table) {
  if (table.snapshots.size() != 1) return false;
  const Snapshot& only = *table.snapshots[0];
  if (std::ranges::count(WritesIn(table), only.id, &Write::snapshot_id) > 0) return true;
  if (!only.parent_id && only.sequence_number <= 1) return false;
  // An expiry would show as a later commit than the one that added this snapshot.
  return table.metadata_log.empty() ? !only.parent_id || table.last_updated_ms == only.timestamp_ms
                                    : table.metadata_log.back().timestamp_ms < only.timestamp_ms;
}

std::optional<Snapshot> FindWrite(const TableMetadata& table, std::string_view write_key) {
  if (const Snapshot* shown = table.FindWrite(write_key)) return *shown;
  if (write_key.empty() || !table.properties.contains(kRecentWritesProperty)) return std::nullopt;
  const std::string digest = DigestOf(write_key);
  for (const Write& write : WritesIn(table)) {
    if (write.digest == digest && table.FindSnapshot(write.snapshot_id) == nullptr)
      return Snapshot{.id = write.snapshot_id, .sequence_number = write.sequence_number};
  }
  return std::nullopt;
}

bool HasCommitted(const TableMetadata& table, int64_t snapshot_id) {
  return table.FindSnapshot(snapshot_id) != nullptr ||
         std::ranges::count(WritesIn(table), snapshot_id, &Write::snapshot_id) > 0;
}

void RecordAllWrites(const TableMetadata* base, Commit& commit) {
  Writes writes = base != nullptr ? WritesIn(*base) : Writes{};
  if (base != nullptr && base->CurrentSnapshot() != nullptr)
    writes.push_back(WriteOf(*base->CurrentSnapshot()));
  const size_t known = writes.size();
  for (const Update& update : commit.updates) {
    if (const auto* added = std::get_if<AddSnapshot>(&update))
      writes.push_back(WriteOf(*added->snapshot));
  }
  if (writes.size() > known) Record(writes, commit);
}

void RecordRemovedWrites(const TableMetadata& base, Commit& commit) {
  std::set<int64_t> removed;
  for (const Update& update : commit.updates) {
    if (const auto* removal = std::get_if<RemoveSnapshots>(&update))
      removed.insert(removal->ids.begin(), removal->ids.end());
  }
  RecordHidden(base, [&](int64_t id) { return removed.contains(id); }, commit);
}

void RecordKeyedWrites(const TableMetadata& table, Commit& commit) {
  RecordHidden(table, [](int64_t) { return true; }, commit);
}

}  // namespace calve::catalog
