#pragma once

#include <condition_variable>
#include <span>

#include "ingest/config/config.h"
#include "ingest/spool/dead_letters.h"
#include "ingest/spool/recent_keys.h"

namespace calve::ingest {

// A route's durable queue. Each batch is a file, and only the newest can be open for more messages.
// Any thread may add messages; only one thread takes batches.
class Spool {
 public:
  struct Receipt {
    BatchId batch;
    // Whether the message's Idempotency-Key came before, and if so, whether with another body.
    bool is_repeat = false;
    bool differs = false;
  };

  struct Backlog {
    int64_t batches = 0;
    int64_t rows = 0;
    int64_t bytes = 0;
    int64_t since_ms = 0;  // When the oldest message arrived.
    // Why the spool refuses messages, or empty if it accepts them.
    std::string refusal;
  };

  // Recovers existing batches as closed ones. `count_rows` gets the row count of each sync.
  Spool(std::string directory, const RouteConfig& route, const DeadLetters& dead_letters,
        Runtime& runtime, std::function<void(int64_t)> count_rows = nullptr);

  // Returns once all of the messages are synced, with the last one's receipt. A failure leaves in
  // `messages` those that were not taken. Callers that come during one sync share the next.
  Receipt Add(std::span<const Fragments>& messages);

  // Waits for a closed batch, and returns the oldest. While earlier batches wait to be committed,
  // `max_seconds` does not apply, so a backlog makes fewer and larger batches.
  std::optional<BatchId> Next(int64_t timeout_ms);
  // Waits until one more batch closes, by size or by age. Returns false on a timeout.
  bool AwaitAnother(int64_t timeout_ms);
  // From now on, batches close without waiting for `max_seconds`.
  void Flush();
  std::string PathOf(BatchId batch) const;
  // Deletes the oldest batch.
  void Finish();

  // Returns a number of at least `lowest` that no batch will have, for a dead letter without a
  // batch.
  uint64_t TakeNumber(uint64_t lowest = 0);

  bool Holds(BatchId batch) const;
  Backlog backlog() const;

 private:
  struct Batch {
    BatchId id;
    int64_t rows = 0;
    int64_t bytes = 0;
    int64_t since_ms = 0;
  };
  struct Request {
    std::span<const Fragments>& messages;
    Receipt receipt;
    std::optional<Error> failure;
    bool is_done = false;
  };
  class Turn;

  void Recover();
  void Write(std::span<Request* const> requests);
  void Append(std::string_view records, int64_t rows);
  void CutRefusedTail(std::unique_lock<std::mutex>& lock);
  bool IsFull() const;
  bool CloseIfDue(std::unique_lock<std::mutex>& lock);

  const std::string directory_;
  const RouteConfig& route_;
  const DeadLetters& dead_letters_;
  Runtime& runtime_;
  const std::function<void(int64_t)> count_rows_;

  // Only the thread that holds the Turn may use these members.
  RecentKeys keys_;
  std::optional<File> file_;
  BatchId next_id_;

  mutable std::mutex mutex_;
  std::condition_variable turn_ended_;
  std::condition_variable batches_changed_;
  bool is_taken_ = false;
  std::vector<Request*> waiting_;
  std::deque<Batch> batches_;
  bool is_open_ = false;
  // Whether a write that failed may have left records behind the end of the newest batch.
  bool has_refused_tail_ = false;
  int64_t opened_ms_ = 0;
  int64_t closings_ = 0;
  bool is_flushing_ = false;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
  std::string write_failure_;
  int64_t failed_ms_ = 0;
};

}  // namespace calve::ingest
