#include "sql/duckdb/collector.h"

#include <duckdb/execution/operator/helper/physical_result_collector.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/main/materialized_query_result.hpp>
#include <duckdb/main/prepared_statement_data.hpp>
#include <duckdb/parallel/pipeline.hpp>
#include <map>
#include <thread>

#include "base/bytes.h"
#include "base/threads/threads.h"
#include "sql/duckdb/result.h"

namespace calve::sql {
namespace {

// The batches between DuckDB's threads and the one that drives the query. DuckDB numbers the
// stretches of an ordered result, here called runs, and tells the lowest that is still open.
class ResultQueue {
 public:
  // DuckDB waits for an abandoned query's tasks on a counter, which the thread sanitizer cannot
  // see.
  ~ResultQueue() { const std::scoped_lock lock(mutex_); }

  // Returns false if there is no room for the run. Its task must then wait to be woken.
  bool Admit(duck::idx_t run, const duck::InterruptState& task) {
    const std::scoped_lock lock(mutex_);
    const bool has_room = run <= first_open_ ? ready_.bytes < kReadyBytes
                                             : ahead_bytes_ < most_ahead_ || run <= last_stranded_;
    if (has_room || !streams) return true;
    waiting_.push_back(task);
    return false;
  }

  void Add(duck::idx_t run, Batch batch) {
    const int64_t bytes = batch.Bytes() + (std::ssize(batch.columns) * 512);
    const std::scoped_lock lock(mutex_);
    Run& target = run <= first_open_ ? ready_ : ahead_[run];
    if (&target != &ready_) ahead_bytes_ += bytes;
    target.bytes += bytes;
    target.batches.push_back(std::move(batch));
  }

  // Says that no run before this one will get more rows.
  void Advance(duck::idx_t first_open) {
    const std::scoped_lock lock(mutex_);
    if (first_open <= first_open_) return;
    first_open_ = first_open;
    has_advanced_ = true;
    for (; !ahead_.empty() && ahead_.begin()->first <= first_open; ahead_.erase(ahead_.begin())) {
      Run& run = ahead_.begin()->second;
      ahead_bytes_ -= run.bytes;
      ready_.bytes += run.bytes;
      std::ranges::move(run.batches, std::back_inserter(ready_.batches));
    }
  }

  // A task that a LIMIT ends never closes its run, so the later runs of its pipeline cannot wait
  // for their turn. They have little left to give.
  void Strand(duck::idx_t last_run) {
    const std::scoped_lock lock(mutex_);
    last_stranded_ = last_run;
    has_advanced_ = true;
  }

  // Returns the batches that are next in order. The first are held back until they fill their room,
  // so that a short query fails before it has given any row.
  Batches Take(bool has_ended) {
    if (has_ended) Advance(UINT64_MAX);
    std::unique_lock lock(mutex_);
    has_begun_ = has_begun_ || has_ended || (streams && ready_.bytes >= kReadyBytes);
    Batches taken = has_begun_ ? std::exchange(ready_, {}).batches : Batches();
    if (!std::exchange(has_advanced_, false) && taken.empty()) return taken;
    const std::vector<duck::InterruptState> woken = std::exchange(waiting_, {});
    lock.unlock();
    for (const duck::InterruptState& task : woken) task.Callback();
    return taken;
  }

  // These are set before the query starts. A statement that changes something does not stream, so
  // that its rows come only once it has succeeded.
  bool streams = false;
  std::optional<ChunkExporter> exporter;

  std::atomic<bool> has_failed_to_export = false;

 private:
  struct Run {
    Batches batches;
    int64_t bytes = 0;
  };

  static constexpr int64_t kReadyBytes = 2 * kMiB;

  const int64_t most_ahead_ = std::min(Cores(), 16) * 4 * kMiB;
  std::mutex mutex_;
  Run ready_;
  std::map<duck::idx_t, Run> ahead_;
  int64_t ahead_bytes_ = 0;
  duck::idx_t first_open_ = 0;
  duck::idx_t last_stranded_ = 0;
  bool has_advanced_ = false;
  bool has_begun_ = false;
  std::vector<duck::InterruptState> waiting_;
};

class BatchCollector : public duck::PhysicalResultCollector {
 public:
  BatchCollector(duck::PhysicalPlan& physical, duck::PreparedStatementData& data,
                 Database& database, std::shared_ptr<ResultQueue> queue)
      : PhysicalResultCollector(physical, data),
        database_(database),
        queue_(std::move(queue)),
        keeps_order_(duck::PhysicalPlanGenerator::PreserveInsertionOrder(database.context(), plan)),
        has_runs_(keeps_order_ &&
                  duck::PhysicalPlanGenerator::UseBatchIndex(database.context(), plan)) {}

  bool ParallelSink() const override { return has_runs_ || !keeps_order_; }
  bool SinkOrderDependent() const override { return true; }
  duck::OperatorPartitionInfo RequiredPartitionInfo() const override {
    return has_runs_ ? duck::OperatorPartitionInfo::BatchIndex()
                     : duck::OperatorPartitionInfo::NoPartitionInfo();
  }

  duck::SinkResultType Sink(duck::ExecutionContext&, duck::DataChunk& chunk,
                            duck::OperatorSinkInput& input) const override {
    if (properties.return_type != duck::StatementReturnType::QUERY_RESULT)
      return duck::SinkResultType::NEED_MORE_INPUT;
    Advance(input.local_state);
    const duck::idx_t run = RunOf(input.local_state);
    if (!queue_->Admit(run, input.interrupt_state)) return duck::SinkResultType::BLOCKED;
    try {
      queue_->Add(run, database_.Guard([&] { return queue_->exporter->Export(chunk); }));
    } catch (const Error&) {
      queue_->has_failed_to_export = true;
      throw;
    }
    return duck::SinkResultType::NEED_MORE_INPUT;
  }

  duck::SinkNextBatchType NextBatch(duck::ExecutionContext&,
                                    duck::OperatorSinkNextBatchInput& input) const override {
    Advance(input.local_state);
    return duck::SinkNextBatchType::READY;
  }

  duck::SinkCombineResultType Combine(duck::ExecutionContext&,
                                      duck::OperatorSinkCombineInput& input) const override {
    Advance(input.local_state);
    // Each pipeline has a range of runs, and a task that has read all moves to the last of those.
    constexpr duck::idx_t kRuns = duck::PipelineBuildState::BATCH_INCREMENT;
    const duck::idx_t run = RunOf(input.local_state);
    if (const duck::idx_t last = (run / kRuns * kRuns) + kRuns - 1; run != last)
      queue_->Strand(last);
    return duck::SinkCombineResultType::FINISHED;
  }

  duck::unique_ptr<duck::QueryResult> GetResult(duck::GlobalSinkState&) const override {
    return duck::make_uniq<duck::MaterializedQueryResult>(
        statement_type, properties, names, CreateCollection(database_.context()),
        database_.context().GetClientProperties());
  }

 private:
  duck::idx_t RunOf(const duck::LocalSinkState& thread) const {
    return has_runs_ ? thread.partition_info.batch_index.GetIndex() : 0;
  }

  void Advance(const duck::LocalSinkState& thread) const {
    if (has_runs_) queue_->Advance(thread.partition_info.min_batch_index.GetIndex());
  }

  Database& database_;
  std::shared_ptr<ResultQueue> queue_;
  bool keeps_order_;
  bool has_runs_;
};

duck::unique_ptr<duck::PendingQueryResult> StartInto(const std::shared_ptr<ResultQueue>& queue,
                                                     Database& database,
                                                     const duck::SQLStatement& statement,
                                                     bool is_for_display) {
  duck::get_result_collector_t& hook = database.context().config.get_result_collector;
  const Cleanup restore([&] { hook = nullptr; });
  hook = [&](duck::ClientContext& context,
             duck::PreparedStatementData& data) -> duck::PhysicalOperator& {
    const bool is_query = data.properties.return_type == duck::StatementReturnType::QUERY_RESULT;
    queue->streams = data.properties.output_type == duck::QueryResultOutputType::ALLOW_STREAMING;
    database.Guard([&] {
      queue->exporter.emplace(context, is_query ? data.types : Types(), data.names, is_for_display);
    });
    return data.physical_plan->Make<BatchCollector>(data, database, queue);
  };
  return database.Start(statement);
}

}  // namespace

void Collect(Database& database, const duck::SQLStatement& statement, bool is_for_display,
             const std::function<void(ArrowSchemaPtr)>& start,
             const std::function<void(Batch)>& emit) {
  using enum duck::PendingExecutionResult;
  const auto queue = std::make_shared<ResultQueue>();
  const auto pending = StartInto(queue, database, statement, is_for_display);
  for (bool has_ended = false, has_started = false; !has_ended;) {
    CheckInterrupt();
    const duck::PendingExecutionResult state = pending->ExecuteTask();
    if (state == EXECUTION_ERROR) {
      // If a column's type is the cause, the schema lets the reader say that more plainly.
      if (queue->has_failed_to_export && !has_started) start(queue->exporter->schema());
      database.Throw(pending->GetErrorObject());
    }
    has_ended = state == EXECUTION_FINISHED;
    if (has_ended) database.Finish(*pending);
    Batches batches = queue->Take(has_ended);
    if ((has_ended || !batches.empty()) && !std::exchange(has_started, true))
      start(queue->exporter->schema());
    for (Batch& batch : batches) emit(std::move(batch));
    // DuckDB gives no signal when there is a task again.
    if (!has_ended && state != RESULT_NOT_READY && batches.empty())
      std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
}

}  // namespace calve::sql
