#include "ingest/spool/spool.h"

#include <fcntl.h>

#include <algorithm>

#include "base/failure.h"
#include "base/threads/interrupt.h"
#include "ingest/spool/spool_directory.h"
#include "storage/location.h"

namespace calve::ingest {
namespace {

using Lock = std::unique_lock<std::mutex>;
using std::chrono::milliseconds;

std::string MadeDirectory(std::string path) {
  MakeDirectory(path);
  return path;
}

}  // namespace

// Exclusive access to the spool's files, so that the mutex can be released during I/O.
class Spool::Turn {
 public:
  Turn(Spool& spool, Lock& lock) : spool_(spool), lock_(lock) {
    spool_.turn_ended_.wait(lock_, [&] { return !spool_.is_taken_; });
    spool_.is_taken_ = true;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    if (!lock_) lock_.lock();
    spool_.is_taken_ = false;
    spool_.turn_ended_.notify_all();
  }

 private:
  Spool& spool_;
  Lock& lock_;
};

Spool::Spool(std::string directory, const RouteConfig& route, const DeadLetters& dead_letters,
             Runtime& runtime, std::function<void(int64_t)> count_rows)
    : directory_(MadeDirectory(std::move(directory))),
      route_(route),
      dead_letters_(dead_letters),
      runtime_(runtime),
      count_rows_(std::move(count_rows)),
      keys_(storage::Child(directory_, "keys")),
      next_id_{.number = keys_.newest_batch() + 1, .epoch = runtime.Random()} {
  for (const DeadLetterId& id : dead_letters_.All())
    next_id_.number = std::max(next_id_.number, id.number + 1);
  Recover();
}

void Spool::Recover() {
  const std::vector<BatchId> found = BatchesIn(directory_);
  for (const BatchId& id : found) {
    Records records = ReadRecords(PathOf(id));
    const File file(PathOf(id), O_WRONLY);
    // Only the newest batch can be torn, since each is synced before the next one starts.
    if (records.torn_from && id == found.back()) {
      runtime_.Warn(
          Format("{} ends in {} bytes of a write that was never finished, which are cut off",
                 PathOf(id), file.Size() - *records.torn_from));
      file.Truncate(*records.torn_from);
      records.fragments.pop_back();
    }
    if (id == found.back()) file.Sync();
    if (!batches_.empty() && id.epoch == batches_.back().id.epoch &&
        id.number != batches_.back().id.number + 1)
      runtime_.Warn(Format("the spool has lost the batch before {}", PathOf(id)));
    Batch& batch = batches_.emplace_back(Batch{.id = id,
                                               .rows = RowsIn(records.fragments),
                                               .bytes = file.Size(),
                                               .since_ms = runtime_.NowMs()});
    for (const Fragment& fragment : records.fragments) {
      if (!fragment.is_damaged) batch.since_ms = std::min(batch.since_ms, fragment.arrived_ms);
      if (fragment.is_key) keys_.Add(fragment, id);
    }
    rows_ += batch.rows;
    bytes_ += batch.bytes;
    next_id_.number = std::max(next_id_.number, id.number + 1);
  }
  SyncDirectory(directory_);
}

std::string Spool::PathOf(BatchId batch) const {
  return storage::Child(directory_, FileNameOf(batch));
}

bool Spool::IsFull() const { return bytes_ + dead_letters_.Bytes() >= route_.max_spool_bytes; }

Spool::Receipt Spool::Add(std::span<const Fragments>& messages) {
  Request request{.messages = messages};
  Lock lock(mutex_);
  waiting_.push_back(&request);
  turn_ended_.wait(lock, [&] { return request.is_done || !is_taken_; });
  if (!request.is_done) {
    const Turn turn(*this, lock);
    const std::vector<Request*> requests = std::exchange(waiting_, {});
    lock.unlock();
    Write(requests);
    lock.lock();
    for (Request* written : requests) written->is_done = true;
  }
  if (request.failure) throw Error(*request.failure);
  return request.receipt;
}

// One sync serves as many messages as fit into the open batch.
void Spool::Write(std::span<Request* const> requests) {
  std::vector<Request*> unsynced;  // Once for each message.
  std::string records;
  int64_t rows = 0;
  std::map<std::string_view, const Fragment*> keyed;
  Batch batch;
  const auto sync = [&] {
    keys_.Reserve(std::ssize(keyed));
    if (!records.empty()) Append(records, std::exchange(rows, 0));
    records.clear();
    for (const auto& [tag, fragment] : std::exchange(keyed, {})) keys_.Add(*fragment, batch.id);
    for (Request* request : std::exchange(unsynced, {}))
      request->messages = request->messages.subspan(1);
    const Lock lock(mutex_);
    batch = is_open_ ? batches_.back() : Batch{.id = next_id_};
  };
  try {
    records.reserve(kMiB);
    sync();
    for (Request* request : requests) {
      for (const Fragments& message : std::span(request->messages)) {
        const Fragment* key = !message.empty() && message[0].is_key ? message.data() : nullptr;
        if ((key != nullptr && keyed.contains(key->tag)) ||
            batch.rows + rows >= route_.buffer.rows ||
            batch.bytes + std::ssize(records) >= route_.buffer.bytes)
          sync();
        unsynced.push_back(request);
        request->receipt = {.batch = batch.id};
        if (const RecentKeys::Slot* known = key != nullptr ? keys_.Find(key->tag) : nullptr) {
          request->receipt = {known->batch, true, known->checksum != key->checksum};
        } else if (!message.empty()) {
          AppendRecord(message, FileNameOf(batch.id), records);
          if (key != nullptr) keyed[key->tag] = key;
          rows += RowsIn(message);
        }
      }
    }
    sync();
  } catch (const std::exception& error) {
    for (Request* request : requests) {
      if (!request->messages.empty()) request->failure = AsError(error);
    }
  }
}

void Spool::Append(std::string_view records, int64_t rows) {
  Lock lock(mutex_);
  CutRefusedTail(lock);
  if (IsFull()) {
    // Close the open batch, which would otherwise wait for rows that cannot be accepted.
    if (std::exchange(is_open_, false)) ++closings_;
    batches_changed_.notify_all();
    Fail(kNoSpace, "the spool of route '{}' is full: it has reached its max_spool_bytes",
         route_.name);
  }
  const bool is_new = !is_open_;
  const int64_t end = is_new ? 0 : batches_.back().bytes;
  lock.unlock();
  try {
    if (is_new) file_.emplace(PathOf(next_id_), O_WRONLY | O_CREAT | O_TRUNC, File::kPrivate);
    file_->WriteAt(end, records);
    file_->Sync();
    if (is_new) SyncDirectory(directory_);
  } catch (const Error& error) {
    // Remove the refused records so that they are never committed, and write no more to this file.
    if (is_new) TryToCleanUp([&] { RemoveFile(PathOf(next_id_)); });
    lock.lock();
    has_refused_tail_ = !is_new;
    write_failure_ = error.what();
    failed_ms_ = runtime_.SteadyMs();
    is_open_ = false;
    batches_changed_.notify_all();
    TryToCleanUp([&] { CutRefusedTail(lock); });
    throw;
  }
  if (count_rows_) count_rows_(rows);
  lock.lock();
  write_failure_.clear();
  if (is_new) {
    batches_.push_back({.id = next_id_, .since_ms = runtime_.NowMs()});
    ++next_id_.number;
    opened_ms_ = runtime_.SteadyMs();
  }
  Batch& batch = batches_.back();
  batch.rows += rows;
  batch.bytes += std::ssize(records);
  rows_ += rows;
  bytes_ += std::ssize(records);
  is_open_ = batch.rows < route_.buffer.rows && batch.bytes < route_.buffer.bytes && !IsFull();
  if (!is_open_) ++closings_;
  if (is_new || !is_open_) batches_changed_.notify_all();
}

// Truncates the records of a failed write. Until that succeeds, the batch is not delivered and no
// other batch is started, since the sender may repeat the refused messages.
void Spool::CutRefusedTail(Lock& lock) {
  if (!has_refused_tail_) return;
  const int64_t end = batches_.back().bytes;
  lock.unlock();
  file_->Truncate(end);
  file_->Sync();
  lock.lock();
  has_refused_tail_ = false;
}

bool Spool::CloseIfDue(Lock& lock) {
  const auto is_due = [&] {
    return is_open_ && (is_flushing_ || runtime_.SteadyMs() - opened_ms_ >= route_.buffer.age_ms);
  };
  if (!is_due()) return false;
  const Turn turn(*this, lock);
  if (is_due()) is_open_ = false;
  return true;
}

std::optional<BatchId> Spool::Next(int64_t timeout_ms) {
  Lock lock(mutex_);
  const auto has_closed = [&] { return std::ssize(batches_) > (is_open_ ? 1 : 0); };
  if (!has_closed() && !(is_open_ && is_flushing_)) {
    const int64_t left_ms =
        is_open_ ? route_.buffer.age_ms - (runtime_.SteadyMs() - opened_ms_) : timeout_ms;
    batches_changed_.wait_for(lock, milliseconds(std::min(left_ms, timeout_ms)));
  }
  if (!has_closed()) CloseIfDue(lock);
  if (has_refused_tail_ && batches_.size() == 1) {
    const Turn turn(*this, lock);
    CutRefusedTail(lock);
  }
  return has_closed() ? std::optional(batches_.front().id) : std::nullopt;
}

bool Spool::AwaitAnother(int64_t timeout_ms) {
  Lock lock(mutex_);
  batches_changed_.wait_for(lock, milliseconds(timeout_ms), [&] { return closings_ > 0; });
  return std::exchange(closings_, 0) > 0 || CloseIfDue(lock);
}

void Spool::Flush() {
  const Lock lock(mutex_);
  is_flushing_ = true;
  batches_changed_.notify_all();
}

void Spool::Finish() {
  Lock lock(mutex_);
  const Batch batch = batches_.front();
  {
    const Turn turn(*this, lock);
    if (!is_open_ && !has_refused_tail_) file_.reset();
    lock.unlock();
    keys_.Save();
  }
  lock.unlock();
  RemoveFile(PathOf(batch.id));
  lock.lock();
  batches_.pop_front();
  rows_ -= batch.rows;
  bytes_ -= batch.bytes;
  closings_ = 0;
}

uint64_t Spool::TakeNumber(uint64_t lowest) {
  Lock lock(mutex_);
  const Turn turn(*this, lock);
  const uint64_t number = std::max(next_id_.number, lowest);
  // Within one epoch, a gap would look like a lost batch.
  next_id_ = {.number = number + 1, .epoch = runtime_.Random()};
  return number;
}

bool Spool::Holds(BatchId batch) const {
  const Lock lock(mutex_);
  return std::ranges::binary_search(batches_, batch, {}, &Batch::id);
}

Spool::Backlog Spool::backlog() const {
  const Lock lock(mutex_);
  // The failure expires, as only a write can clear it and clients may avoid an unhealthy service.
  const std::string failure = runtime_.SteadyMs() - failed_ms_ < 10'000 ? write_failure_ : "";
  return {.batches = std::ssize(batches_),
          .rows = rows_,
          .bytes = bytes_,
          .since_ms = batches_.empty() ? 0 : batches_.front().since_ms,
          .refusal = IsFull() ? "the spool has reached its max_spool_bytes" : failure};
}

}  // namespace calve::ingest
