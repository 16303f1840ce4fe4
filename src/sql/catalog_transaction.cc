#include "sql/catalog_transaction.h"

#include <algorithm>

#include "table/read/task_reader.h"

namespace calve::sql {
namespace {

// Returns the only one of `names` that is `name` in another letter case, or else `name`.
std::string SpellingAmong(Strings names, const std::string& name) {
  std::erase_if(names, [&](const std::string& other) { return !EqualsIgnoringCase(other, name); });
  return names.size() == 1 ? names[0] : name;
}

}  // namespace

Namespace SpellNamespace(Catalog& catalog, Namespace space) {
  catalog::IgnorePermanentErrors([&] {
    if (catalog.FindNamespace(space)) return;
    for (auto level = space.begin(); level != space.end(); ++level) {
      Strings names;
      for (const Namespace& child : catalog.ListNamespaces({space.begin(), level}))
        names.push_back(child.back());
      *level = SpellingAmong(names, *level);
    }
  });
  return space;
}

StaleRead::StaleRead(const Table& table)
    : Error(
          kConflict,
          Format("another writer changed table '{}' first, so nothing was committed; run it again",
                 table.name.ToString())),
      retry_timeout_ms(table::RetryTimeoutMs(*table.metadata)) {}

CatalogTransaction::Entry& CatalogTransaction::EntryOf(const catalog::TableAddress& address) {
  const std::scoped_lock lock(mutex_);
  for (Entry& entry : entries_) {
    if (entry.address.catalog == address.catalog && entry.address.name == address.name)
      return entry;
  }
  return entries_.emplace_back(address, address.catalog->FindTable(address.name));
}

std::optional<Table> CatalogTransaction::Find(const catalog::TableAddress& address) {
  const Entry& entry = EntryOf(address);
  return entry.changes ? entry.changes->staged() : entry.base;
}

TableName CatalogTransaction::Spell(const catalog::TableAddress& address) {
  const auto& [catalog, given] = address;
  if (Find(address)) return given;
  for (const Entry& entry : entries_) {
    const bool exists = entry.base || entry.steps > 0;
    if (exists && entry.address.catalog == catalog &&
        EqualsIgnoringCase(entry.address.name.ToString(), given.ToString()))
      return entry.address.name;
  }
  TableName name{.space = given.space, .name = Lower(given.name)};
  for (std::string& level : name.space) level = Lower(level);
  if (name != given && Find({catalog, name})) return name;
  name = {SpellNamespace(*catalog, given.space), given.name};
  catalog::IgnorePermanentErrors([&] {
    Strings names = catalog->ListTables(name.space);
    std::ranges::move(catalog->ListViews(name.space), std::back_inserter(names));
    name.name = SpellingAmong(names, name.name);
  });
  return name;
}

Table CatalogTransaction::Open(const std::string& location, const catalog::CatalogChoice& choice) {
  const std::scoped_lock lock(mutex_);
  if (!by_location_.contains(location))
    by_location_[location] =
        catalog::OpenTable(location, false, choice.properties, choice.environment);
  return by_location_.at(location);
}

void CatalogTransaction::RecordRead(const Table& table, const Expr& filter) {
  const std::scoped_lock lock(mutex_);
  // A read during the commit only catches up, within the filters that were recorded.
  if (is_committing_) return;
  const auto is_changed = [&](const Entry& entry) {
    return entry.steps > 0 && entry.address.name == table.name;
  };
  const auto own = std::ranges::find_if(entries_, is_changed);
  if (own != entries_.end() && !own->base) return;
  const Table& base = own != entries_.end() ? *own->base : table;
  Read& read = reads_.try_emplace(base.metadata->uuid, base).first->second;
  read.files = nullptr;
  read.saw_own_changes = read.saw_own_changes || own != entries_.end();
  const bool has_same_columns =
      read.table.metadata->CurrentSchema().fields == table.metadata->CurrentSchema().fields;
  read.filters.push_back(has_same_columns ? filter : expr::Constant(true));
}

void CatalogTransaction::RecordLookup(const catalog::TableAddress& address) {
  EntryOf(address).was_looked_up = true;
}

void CatalogTransaction::SetCatchUp(const catalog::TableAddress& address, CatchUp catch_up) {
  EntryOf(address).catch_up = std::move(catch_up);
}

const table::Change& CatalogTransaction::Add(const catalog::TableAddress& address,
                                             table::ChangePlanner plan,
                                             table::SnapshotOptions options) {
  Entry& entry = EntryOf(address);
  for (const Entry& other : entries_) {
    if (other.steps == 0 || &other == &entry) continue;
    if (other.address.catalog != address.catalog ||
        !address.catalog->Supports(catalog::Capability::kTransactions)) {
      Fail(kUnsupported,
           "one transaction cannot change both '{}' and '{}': only SQL catalogs and some REST "
           "catalogs commit several of their tables together",
           other.address.name.ToString(), address.name.ToString());
    }
  }
  if (!entry.changes) {
    entry.changes = std::make_unique<table::Transaction>(
        *address.catalog, address.name, entry.base,
        std::bind_front(&CatalogTransaction::Check, this, std::ref(entry)));
  }
  const table::Change& change = entry.changes->Add(std::move(plan), std::move(options));
  ++entry.steps;
  return change;
}

// Returns the files that have come since the last call and have rows that match. Throws if any
// other file that may have such rows has changed.
std::vector<table::ScanTask> CatalogTransaction::AppendedSince(Read& read, const Table& base) {
  const Expr filter = expr::Combine(expr::Op::kOr, read.filters);
  if (!read.files) {
    read.files = std::make_unique<table::LiveFiles>();
    try {
      read.files->Update(read.table, kMainBranch, filter);
    } catch (const Error& error) {
      if (error.kind() != kNoSuchFile) throw;
      throw StaleRead(base);  // The snapshot has expired meanwhile.
    }
    read.known = {read.files->changed().begin(), read.files->changed().end()};
    read.files->MarkSeen();
  }
  read.files->Update(base, kMainBranch, filter);
  std::vector<table::ScanTask> appended;
  for (const std::string& path : read.files->changed()) {
    if (!read.known.insert(path).second) throw StaleRead(base);
    appended.push_back(*read.files->Find(path));
  }
  read.files->MarkSeen();
  const Fields& schema = base.metadata->CurrentSchema().fields;
  if (!appended.empty() && !table::ReadTasks(base, schema, {}, table::StreamOf(appended), 0).next())
    appended.clear();
  return appended;
}

void CatalogTransaction::Check(Entry& entry, const std::optional<Table>& base) {
  if (!base) return;
  if (entry.was_looked_up && !entry.base) throw StaleRead(*base);
  entry.base = base;
  const auto found = reads_.find(base->metadata->uuid);
  if (found == reads_.end()) return;
  Read& read = found->second;
  const TableMetadata& then = *read.table.metadata;
  const TableMetadata& now = *base->metadata;
  if (then.CurrentSchema().fields != now.CurrentSchema().fields) throw StaleRead(*base);
  // The row ids and sequence numbers of the transaction's own rows go to whoever commits first.
  if (read.saw_own_changes && now.format_version >= 3 &&
      then.last_sequence_number != now.last_sequence_number)
    throw StaleRead(*base);
  if (then.SnapshotIdAt(kMainBranch) == now.SnapshotIdAt(kMainBranch)) return;
  std::vector<table::ScanTask> appended = AppendedSince(read, *base);
  read.table = *base;
  if (appended.empty()) return;
  if (!entry.catch_up || is_explicit || entry.steps != 1) throw StaleRead(*base);
  entry.catch_up(std::move(appended));
}

bool CatalogTransaction::has_changes() const {
  return std::ranges::any_of(entries_, [](const Entry& entry) { return entry.steps > 0; });
}

std::map<std::string, int64_t> CatalogTransaction::SnapshotsRead() const {
  const std::scoped_lock lock(mutex_);
  std::map<std::string, int64_t> snapshots;
  for (const auto& [uuid, read] : reads_)
    snapshots[uuid] = read.table.metadata->SnapshotIdAt(kMainBranch).value_or(-1);
  return snapshots;
}

std::map<std::string, int64_t> CatalogTransaction::BaseSnapshots() const {
  std::map<std::string, int64_t> snapshots;
  for (const Entry& entry : entries_) {
    if (entry.changes && entry.base)
      snapshots[entry.base->metadata->uuid] =
          entry.base->metadata->SnapshotIdAt(kMainBranch).value_or(-1);
  }
  return snapshots;
}

void CatalogTransaction::Commit() {
  is_committing_ = true;
  std::vector<table::Transaction*> all;
  for (Entry& entry : entries_) {
    if (entry.steps == 0) continue;
    // The table may have been read by its directory, at another version.
    Check(entry, entry.base);
    all.push_back(entry.changes.get());
  }
  if (!all.empty()) table::Transaction::CommitAll(std::move(all));
}

void CatalogTransaction::Reset() {
  entries_.clear();
  by_location_.clear();
  reads_.clear();
  is_explicit = is_committing_ = false;
}

}  // namespace calve::sql
