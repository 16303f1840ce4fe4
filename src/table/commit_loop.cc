#include "table/commit_loop.h"

#include "base/interrupt.h"
#include "table/snapshot_builder.h"

namespace calve {
namespace {

constexpr int64_t kFirstWaitMs = 10;
constexpr int64_t kLongestWaitMs = 500;
constexpr int64_t kRetryMs = int64_t{30} * 60 * 1000;

class CommitLoop {
 public:
  CommitLoop(Catalog& catalog, const TableName& name, const ChangePlanner& plan,
             const CommitOptions& options)
      : catalog_(catalog),
        name_(name),
        plan_(plan),
        options_(options),
        runtime_(*catalog.environment().runtime),
        builder_(runtime_, options.write_key, options.summary) {}

  CommitResult Run() {
    if (options_.write_key.empty())
      options_.write_key = GetText(options_.summary, kWriteKeyProperty);
    Backoff backoff(runtime_, kFirstWaitMs, kLongestWaitMs);
    std::optional<Table> base = catalog_.FindTable(name_);
    while (true) {
      CheckIdentity(base);
      if (const Snapshot* earlier =
              base ? base->metadata->FindWrite(options_.write_key) : nullptr) {
        catalog_.Settle(*base);
        return {.table = *base, .snapshot = earlier, .already_committed = true};
      }
      std::optional<Error> failure;
      try {
        return Attempt(base ? &*base : nullptr);
      } catch (const Error& error) {
        // A catalog that stages new tables may tell of a rival before anything is sent.
        if (!sent_ && creates_ && error.kind() == kTableExists &&
            (base = catalog_.FindTable(name_)))
          continue;
        if (!sent_) throw;
        failure = error;
      }
      if (failure->kind() == kConflict) backoff.Wait();
      base = Reload(*failure);
      if (base && HasLanded(*base)) return Settled(*base);
      if (failure->kind() == kCommitUnknown) FailUnknown(*failure);
      sent_ = false;
      builder_.SetMayHaveLanded(false);
      if (failure->kind() != kConflict || IsOverdue()) throw Error(*failure);
    }
  }

 private:
  CommitResult Attempt(const Table* base) {
    creates_ = base == nullptr;
    change_ = plan_(base);
    Commit commit = change_.definition;
    const TableMetadata& staged = *change_.staged.metadata;
    const Snapshot* parent = staged.CurrentSnapshot();
    has_snapshot_ = !change_.added->empty() || !options_.write_key.empty() ||
                    (change_.replaces_all && parent != nullptr);
    if (has_snapshot_) {
      const std::string main(kMainBranch);
      SnapshotRef ref = parent != nullptr ? staged.refs.at(main) : SnapshotRef{};
      ref.snapshot_id = builder_.snapshot_id();
      if (!creates_)
        commit.requirements.emplace_back(
            AssertRef{main, parent != nullptr ? std::optional(parent->id) : std::nullopt});
      commit.updates.insert(commit.updates.end(),
                            {AddSnapshot{builder_.Build(change_)}, SetSnapshotRef{main, ref}});
    }
    if (commit.updates.empty()) return {.table = change_.staged};
    if (creates_) catalog_.EnsureNamespace(name_.space);
    CheckInterrupt();
    if (!first_sent_ms_) first_sent_ms_ = runtime_.SteadyMs();
    sent_ = true;
    builder_.SetMayHaveLanded(true);
    return Landed(catalog_.CommitTable(name_, base, commit));
  }

  // Remembers the first table that it sees, and refuses any other.
  void CheckIdentity(const std::optional<Table>& base) {
    if (options_.table_uuid && (!base || base->metadata->uuid != options_.table_uuid)) {
      Fail(kNoSuchTable, "table '{}' was dropped{} after it was loaded", name_.ToString(),
           base ? " and created anew" : "");
    }
    if (base) options_.table_uuid = base->metadata->uuid;
  }

  std::optional<Table> Reload(const Error& failure) {
    try {
      return catalog_.FindTable(name_);
    } catch (const Error& error) {
      if (failure.kind() == kConflict) FailUnknown(error);
      if (failure.kind() == kCommitUnknown) FailUnknown(failure);
      throw Error(failure);
    }
  }

  bool HasLanded(const Table& table) const {
    if (has_snapshot_) return table.metadata->FindSnapshot(builder_.snapshot_id()) != nullptr;
    return creates_ && table.metadata->uuid == change_.staged.metadata->uuid;
  }

  CommitResult Settled(const Table& table) const {
    try {
      catalog_.Settle(table);
    } catch (const Error& error) {
      FailUnknown(error);
    }
    return Landed(table);
  }

  CommitResult Landed(const Table& table) const {
    CommitResult result{.table = table,
                        .snapshot = table.metadata->FindSnapshot(builder_.snapshot_id()),
                        .created = creates_};
    for (const DataFile& file : *change_.added) {
      ++result.files;
      result.rows += file.rows;
      result.bytes += file.bytes;
    }
    return result;
  }

  bool IsOverdue() const {
    const int64_t allowed =
        GetInteger(change_.staged.metadata->properties, "commit.retry.total-timeout-ms", kRetryMs);
    return runtime_.SteadyMs() - first_sent_ms_.value_or(0) > allowed;
  }

  [[noreturn]] void FailUnknown(const Error& cause) const {
    Fail(kCommitUnknown, "the commit to '{}' may or may not have landed ({}); {}", name_.ToString(),
         cause.what(),
         options_.write_key.empty() ? "look at the table before you repeat it, or use a write key"
                                    : "repeat it with the same write key");
  }

  Catalog& catalog_;
  const TableName& name_;
  const ChangePlanner& plan_;
  CommitOptions options_;
  Runtime& runtime_;
  SnapshotBuilder builder_;

  Change change_;
  bool creates_ = false;
  bool has_snapshot_ = false;
  bool sent_ = false;
  std::optional<int64_t> first_sent_ms_;
};

}  // namespace

CommitResult CommitChange(Catalog& catalog, const TableName& name, const ChangePlanner& plan,
                          const CommitOptions& options) {
  return CommitLoop(catalog, name, plan, options).Run();
}

}  // namespace calve
