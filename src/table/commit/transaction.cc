#include "table/commit/transaction.h"

#include <algorithm>

#include "base/threads/interrupt.h"
#include "catalog/recent_writes.h"
#include "table/define/definition.h"

namespace calve::table {
namespace {

constexpr int64_t kFirstWaitMs = 10;
constexpr int64_t kLongestWaitMs = 500;
constexpr int64_t kRetryMs = int64_t{30} * 60 * 1000;
constexpr int64_t kFirstReportMs = 10'000;
constexpr int64_t kReportIntervalMs = 60'000;
// This many unexplained conflicts, over at least this long, mean that the catalog is refusing.
constexpr int kMostUnexplainedConflicts = 10;
constexpr int64_t kUnexplainedConflictsMs = 3000;

// Drops the properties in which Nessie names its newest commit, which may be to any table.
Properties OwnProperties(Properties properties) {
  std::erase_if(properties, [](const auto& each) { return each.first.starts_with("nessie."); });
  return properties;
}

// Whether two versions agree in everything that a commit without a snapshot can change.
bool LookAlike(const TableMetadata& a, const TableMetadata& b) {
  const auto looks = [](const TableMetadata& table) {
    return std::tuple(table.uuid, table.format_version, table.location,
                      table.CurrentSchema().fields, table.CurrentSchema().identifier_field_ids,
                      table.DefaultSpec(), table.DefaultOrder(), OwnProperties(table.properties),
                      table.refs, table.snapshots.size());
  };
  return looks(a) == looks(b);
}

bool HasWrite(const TableMetadata& table, const SnapshotOptions& write) {
  return catalog::FindWrite(table, write.write_key) ||
         (write.progress && write.progress->IsIn(table.properties));
}

}  // namespace

Transaction::Transaction(Catalog& catalog, TableName name, std::optional<std::string> table_uuid)
    : catalog_(catalog),
      name_(std::move(name)),
      table_uuid_(std::move(table_uuid)),
      may_create_(!table_uuid_),
      runtime_(*catalog.environment().runtime) {
  Rebase(catalog_.FindTable(name_));
}

Transaction::Transaction(Catalog& catalog, TableName name, std::optional<Table> base, Check check)
    : catalog_(catalog),
      name_(std::move(name)),
      may_create_(true),
      runtime_(*catalog.environment().runtime) {
  Rebase(std::move(base));
  check_ = std::move(check);
}

// Starts an attempt on a new base. Once it has seen a table, it refuses one with another UUID.
void Transaction::Rebase(std::optional<Table> base) {
  if (table_uuid_ && (!base || base->metadata->uuid != table_uuid_)) {
    Fail(kNoSuchTable, "table '{}' was dropped{} after it was loaded", name_.ToString(),
         base ? " and created anew" : "");
  }
  if (check_) check_(base);
  if (base) table_uuid_ = base->metadata->uuid;
  staged_ = base_ = std::move(base);
  if (staged_) staged_->storage = files_.Track(staged_->storage);
  planned_ = 0;
  commit_ = {};
  if (!base_) commit_.requirements.emplace_back(AssertCreate{});
}

const Change& Transaction::Add(ChangePlanner plan, SnapshotOptions options) {
  steps_.push_back({.plan = std::move(plan), .builder = {runtime_, std::move(options)}});
  try {
    PlanAll();
  } catch (...) {
    steps_.pop_back();
    throw;
  }
  return steps_.back().change;
}

void Transaction::PlanAll() {
  while (planned_ < steps_.size()) {
    try {
      Plan(steps_[planned_]);
      ++planned_;
    } catch (const Error& error) {
      // Planning can fail because the base is out of date: another writer has created the table, or
      // maintenance has deleted the files of an old snapshot. If so, start again on the new base.
      const ErrorKind kind = error.kind();
      if (base_ ? kind != kNoSuchFile : kind != kTableExists && kind != kConflict) throw;
      std::optional<Table> now = catalog_.FindTable(name_);
      if (!now || IsBase(now)) throw;
      Rebase(std::move(now));
    }
  }
}

void Transaction::Plan(Step& step) {
  step.snapshots.clear();
  step.staged_builders.clear();
  // The key is looked up in the base, not in `staged_`, because several steps may share one key.
  step.is_committed = base_ && HasWrite(*base_->metadata, step.builder.options());
  if (step.is_committed) {
    step.change = {};
    return;
  }
  std::vector<calve::Commit> parts;
  const auto build = [&](SnapshotBuilder& builder, const Change& change) {
    parts.push_back(change.metadata_update);
    if (!builder.IsNeededFor(change)) return change.staged;
    parts.push_back(builder.Build(change));
    step.snapshots.push_back(&builder);
    return TableAfter(parts.back(), change.staged);
  };
  StepContext context{files_,
                      [&](const Change& change, const std::string& branch) {
                        const SnapshotOptions options{.branch = branch};
                        return build(step.staged_builders.emplace_back(runtime_, options), change);
                      },
                      may_create_, base_ ? &*base_ : nullptr};
  step.change = step.plan(staged_ ? &*staged_ : nullptr, context);
  staged_ = build(step.builder, step.change);
  for (const calve::Commit& part : parts) AddToCommit(part);
}

// A step's requirements describe the staged table, but the catalog checks them against the base. So
// each is restated with the base's value.
void Transaction::AddToCommit(const calve::Commit& part) {
  std::ranges::copy(part.updates, std::back_inserter(commit_.updates));
  if (!base_) return;
  const TableMetadata& table = *base_->metadata;
  for (Requirement requirement : part.requirements) {
    if (std::holds_alternative<AssertCreate>(requirement)) continue;
    if (auto* id = std::get_if<AssertId>(&requirement)) id->value = table.*(id->member);
    if (auto* ref = std::get_if<AssertRef>(&requirement))
      ref->snapshot_id = table.SnapshotIdAt(ref->name);
    if (std::ranges::count(commit_.requirements, requirement) == 0)
      commit_.requirements.push_back(std::move(requirement));
  }
}

CommitResult Transaction::Commit(const std::function<void()>& on_conflict) {
  return CommitAll({this}, on_conflict);
}

CommitResult Transaction::CommitAll(std::vector<Transaction*> all,
                                    const std::function<void()>& on_conflict) {
  Runtime& runtime = all.at(0)->runtime_;
  Backoff backoff(runtime, kFirstWaitMs, kLongestWaitMs);
  const int64_t start_ms = runtime.SteadyMs();
  int unexplained = 0;
  int64_t report_ms = kFirstReportMs;
  for (int attempts = 1;; ++attempts) {
    std::vector<Transaction*> sent;
    std::optional<CommitResult> unchanged;
    for (Transaction* each : all) {
      each->PlanAll();
      unchanged = each->ResultIfNoCommit();
      if (!unchanged) sent.push_back(each);
    }
    if (sent.empty()) return std::move(unchanged).value();
    // A step that found nothing to change in its table must still find nothing.
    for (Transaction* each : all) {
      if (each->commit_.updates.empty() && each->base_) sent.push_back(each);
    }
    // All land together, so one tells the outcome. A snapshot's id tells it best.
    const auto with_snapshots = std::ranges::find_if(sent, &Transaction::HasSnapshots);
    if (with_snapshots != sent.end()) std::iter_swap(sent.begin(), with_snapshots);
    Transaction& first = *sent[0];
    for (Transaction* each : sent) each->PrepareToSend();
    CheckInterrupt();
    // From here on the commit may land, so its files stay until it is known not to have.
    for (Transaction* each : sent) each->files_.KeepOnly(each->FilesInUse());
    std::optional<Error> failure;
    try {
      return first.Result(Send(sent));
    } catch (const Error& error) {
      failure = error;
    }
    if (failure->kind() == kConflict && on_conflict) on_conflict();
    if (failure->kind() == kConflict) backoff.Wait();
    std::optional<Table> now = first.Reload(*failure);
    if (now && first.HasLanded(*now, failure->kind())) return first.DurableResult(*now);
    if (failure->kind() == kCommitUnknown) first.FailUnknown(*failure);
    for (Transaction* each : sent) each->files_.KeepOnly({});
    const int64_t allowed_ms = RetryTimeoutMs(*first.staged_.value().metadata);
    const int64_t spent_ms = runtime.SteadyMs() - start_ms;
    // Servers have many ways to turn away the second creator of a table.
    const bool lost_race = failure->kind() == kConflict || (!first.base_ && now);
    if (!lost_race || spent_ms > allowed_ms) throw Error(*failure);
    bool is_explained = false;  // Whether a table has changed, so that a rival was the cause.
    for (Transaction* each : all) {
      std::optional<Table> base = each == &first ? now : each->catalog_.FindTable(each->name_);
      is_explained = is_explained || !each->IsBase(base);
      each->Rebase(std::move(base));
    }
    unexplained = std::max(0, unexplained + (is_explained ? -1 : 1));
    if (unexplained >= kMostUnexplainedConflicts && spent_ms > kUnexplainedConflictsMs &&
        first.catalog_.Supports(catalog::Capability::kConsistentReads))
      Fail(kDenied, "{}, although no other writer has changed the table", failure->what());
    if (spent_ms >= report_ms) {
      report_ms = spent_ms + kReportIntervalMs;
      runtime.Warn(
          Format("other writers have committed to '{}' first {} times in {} s; still trying",
                 first.name_.ToString(), attempts, spent_ms / 1000));
    }
  }
}

void Transaction::PrepareToSend() {
  if (!base_) catalog_.EnsureNamespace(name_.space);
  // Without this, a REST catalog would not tell `check_` of a rival's rows.
  if (check_ && !HasSnapshots())
    AddToCommit({.requirements = {AssertRef{std::string(kMainBranch)}}});
  // Any commit finishes an unfinished table, so that no later write treats it as missing.
  if (base_ && base_->metadata->properties.contains(kUnfinishedProperty))
    commit_.updates.emplace_back(RemoveProperties{{kUnfinishedProperty}});
}

// Returns the first table. A commit of several gives none back, so that one is as it was staged.
Table Transaction::Send(const std::vector<Transaction*>& all) {
  const Transaction& first = *all[0];
  if (all.size() == 1)
    return first.catalog_.CommitTable(first.name_, first.base_ ? &*first.base_ : nullptr,
                                      first.commit_);
  std::vector<catalog::TableCommit> commits;
  commits.reserve(all.size());
  for (const Transaction* each : all) commits.push_back({each->name_, each->base_, each->commit_});
  first.catalog_.CommitTables(commits);
  return first.staged_.value();
}

// If every step with a write key has been committed before, so has the whole transaction.
std::optional<CommitResult> Transaction::ResultIfNoCommit() {
  const auto is_new_write = [](const Step& step) {
    return !step.is_committed && !step.builder.options().write_key.empty();
  };
  const auto earlier = std::ranges::find_if(steps_, &Step::is_committed);
  if (base_ && earlier != steps_.end() && std::ranges::none_of(steps_, is_new_write)) {
    catalog_.MakeDurable(*base_);
    return CommitResult{
        .table = *base_,
        .snapshot = catalog::FindWrite(*base_->metadata, earlier->builder.options().write_key),
        .already_committed = true};
  }
  if (!commit_.updates.empty()) return std::nullopt;
  // There may be nothing to do because of a commit that a power cut could still undo.
  if (base_ && !steps_.empty()) catalog_.MakeDurable(*base_);
  return Result(base_ ? *base_ : catalog_.LoadTable(name_));
}

bool Transaction::HasSnapshots() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return !step.snapshots.empty(); });
}

FileSets Transaction::FilesInUse() const {
  FileSets files;
  for (const Step& step : steps_) {
    for (const SnapshotBuilder* builder : step.snapshots) builder->ListFiles(files);
  }
  return files;
}

// Even a conflict may hide a commit that landed, so without the table the outcome is unknown.
std::optional<Table> Transaction::Reload(const Error& failure) {
  try {
    return catalog_.FindTable(name_);
  } catch (const std::exception& error) {
    if (failure.kind() == kConflict) FailUnknown({kUnavailable, UnexpectedFault(error)});
    if (failure.kind() == kCommitUnknown) FailUnknown(failure);
    throw Error(failure);
  }
}

bool Transaction::IsBase(const std::optional<Table>& table) const {
  if (!table || !base_) return !table && !base_;
  return table->metadata_location == base_->metadata_location &&
         table->metadata->last_updated_ms == base_->metadata->last_updated_ms;
}

// Whether a commit that reported a failure has landed after all. Its snapshot ids tell; without a
// snapshot, the UUID of a new table does, or else whether the table looks like the staged one.
bool Transaction::HasLanded(const Table& table, ErrorKind failure) const {
  const TableMetadata& now = *table.metadata;
  if (HasSnapshots()) {
    return std::ranges::any_of(steps_, [&](const Step& step) {
      return !step.snapshots.empty() &&
             catalog::HasCommitted(now, step.snapshots.back()->snapshot_id());
    });
  }
  const TableMetadata& wanted = *staged_.value().metadata;
  return base_ ? failure == kCommitUnknown && LookAlike(now, wanted) : now.uuid == wanted.uuid;
}

CommitResult Transaction::DurableResult(const Table& table) const {
  try {
    catalog_.MakeDurable(table);
  } catch (const Error& error) {
    FailUnknown(error);
  }
  return Result(table);
}

CommitResult Transaction::Result(const Table& table) const {
  CommitResult result{
      .table = table,
      .created = !base_ || (IsUnfinished(*base_->metadata) && !IsUnfinished(*table.metadata))};
  if (steps_.empty()) return result;
  const Step& last = steps_.back();
  // The snapshot comes from `staged_`, since the catalog may show only another writer's newer one.
  if (const Snapshot* own = staged_.value().metadata->FindSnapshot(last.builder.snapshot_id()))
    result.snapshot = *own;
  result.counts = last.change.counts;
  for (const DataFile& file : *last.change.added) {
    if (file.content != Content::kData) continue;
    ++result.files;
    result.rows += file.rows;
    result.bytes += file.bytes;
  }
  return result;
}

void Transaction::FailUnknown(const Error& cause) const {
  Fail(kCommitUnknown, "the commit to '{}' may or may not have landed ({}); {}", name_.ToString(),
       cause.what(),
       steps_.back().builder.options().write_key.empty()
           ? "look at the table before you repeat it, or give a write of rows a write key"
           : "repeat it with the same write key");
}

int64_t RetryTimeoutMs(const TableMetadata& table) {
  return GetInteger(table.properties, "commit.retry.total-timeout-ms", kRetryMs);
}

CommitResult CommitChange(Catalog& catalog, const TableName& name, ChangePlanner plan,
                          const SnapshotOptions& options) {
  Transaction transaction(catalog, name, std::nullopt);
  transaction.Add(std::move(plan), options);
  return transaction.Commit();
}

CommitResult CommitChange(Catalog& catalog, const Table& table,
                          std::function<Change(const Table&)> plan,
                          const std::function<void()>& on_conflict) {
  Transaction transaction(catalog, table.name, table.metadata->uuid);
  transaction.Add(OnExisting(catalog, table.name, std::move(plan)));
  return transaction.Commit(on_conflict);
}

const Table& RequireWritable(Catalog& catalog, const TableName& name, const Table* base) {
  if (base == nullptr) {
    catalog.LoadTable(name);  // This fails with the catalog's message for a missing table.
    Fail(kConflict, "table '{}' was created meanwhile", name.ToString());
  }
  if (base->metadata->properties.contains("encryption.key-id"))
    Fail(kUnsupported, "table '{}' is encrypted, which is not supported", base->name.ToString());
  catalog.CheckWritable(*base);
  return *base;
}

ChangePlanner OnExisting(Catalog& catalog, TableName name,
                         std::function<Change(const Table&)> plan) {
  return [&catalog, name = std::move(name), plan = std::move(plan)](const Table* base, auto&) {
    return plan(RequireWritable(catalog, name, base));
  };
}

}  // namespace calve::table
