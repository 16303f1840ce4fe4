#include "table/read/task_reader.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/threads/cache.h"
#include "base/threads/pipeline.h"
#include "columns/arrow_types.h"
#include "storage/location.h"

namespace calve::table {
namespace {

// Each thread holds a batch and a few pages, so a stream that keeps to its budget cannot use all
// the cores of a large machine.
constexpr int kMostStreamingThreads = 12;
// Each slice of a row group decodes its dictionaries again, which pays only for so many rows.
constexpr int64_t kFewestSliceRows = 64 * kKiB;

// Splits tasks into parts: one for each row group, if the manifest lists those.
class TaskReader : public std::enable_shared_from_this<TaskReader> {
 public:
  // `balanced_threads` is the number of threads that should finish at about the same time.
  TaskReader(const Table& table, const Fields& schema, Fields columns, TaskStream tasks, int cores,
             int balanced_threads)
      : is_remote_(!storage::IsLocal(table.metadata_location)),
        balanced_threads_(balanced_threads),
        fetched_(std::max(cores, 4) * 48 * kMiB),
        context_(table.metadata, schema, table.storage),
        deletes_(context_),
        columns_(std::move(columns)),
        tasks_(std::move(tasks)) {}

  BatchStream NextPart() {
    if ((!current_ || next_part_ == current_->Parts()) && !OpenNextTask()) return nullptr;
    const ScanTask& task = current_->task;
    if (IsCounted(task)) {
      const Batch all{.rows = task.file.rows};
      current_ = nullptr;
      return columns::StreamOf(Batches(all.rows > 0 ? 1 : 0, all));
    }
    // Memory is reserved in the parts' order, so the one that the consumer waits for is never
    // starved.
    const int64_t stored = std::max<int64_t>(task.file.bytes / current_->groups, 0);
    const Budget::Reservation memory =
        is_remote_ ? fetched_.Take(stored + (std::min(stored, 4 * kMiB) * 8)) : nullptr;
    return [part = std::make_shared<Part>(shared_from_this(), memory, current_, next_part_++)] {
      return WithRepairHint([&] { return part->Next(); });
    };
  }

 private:
  struct OpenTask {
    ScanTask task;
    int64_t groups = 1;  // Runs of row groups.
    // The last runs of a scan are read in slices, so that no thread is left to finish alone.
    int64_t sliced_groups = 0;
    int slices = 1;
    Lazy<std::unique_ptr<files::FileReader>> file;
    Lazy<files::ReadRequest> request;

    int64_t whole_groups() const { return groups - sliced_groups; }
    int64_t Parts() const { return whole_groups() + (sliced_groups * slices); }
  };

  struct Part {
    std::shared_ptr<TaskReader> reader;
    Budget::Reservation memory;
    std::shared_ptr<OpenTask> open;
    int64_t number;
    int groups_read = 0;
    BatchStream rows;

    std::optional<Batch> Next() {
      while (true) {
        if (std::optional<Batch> batch = rows ? rows() : std::nullopt) return batch;
        rows = nullptr;
        const files::FileReader& file = reader->FileOf(*open);
        const files::ReadRequest& request = reader->RequestOf(*open);
        const int64_t sliced = std::max<int64_t>(number - open->whole_groups(), 0);
        const int slices = number < open->whole_groups() ? 1 : open->slices;
        const int64_t run = number - sliced + (sliced / slices);
        const int64_t group = (run * file.row_groups() / open->groups) + groups_read++;
        if (group >= (run + 1) * file.row_groups() / open->groups) return std::nullopt;
        rows =
            file.Read(static_cast<int>(group), request, static_cast<int>(sliced % slices), slices);
      }
    }
  };

  bool OpenNextTask() {
    std::optional<ScanTask> task = next_task_ ? std::exchange(next_task_, std::nullopt) : tasks_();
    if (!task) return false;
    current_ = std::make_shared<OpenTask>();
    const DataFile& file = task->file;
    current_->groups = file.split_offsets.empty()
                           ? std::clamp<int64_t>(file.bytes / (4 * kMiB), 1, 1024)
                           : std::ssize(file.split_offsets);
    if (balanced_threads_ > 1) next_task_ = tasks_();
    if (balanced_threads_ > 1 && !next_task_) {
      tasks_ = StreamOf({});
      current_->sliced_groups = std::min(current_->groups, balanced_threads_);
      current_->slices = static_cast<int>(std::clamp<int64_t>(
          file.rows / current_->groups / kFewestSliceRows, 1, balanced_threads_));
    }
    current_->task = std::move(*task);
    next_part_ = 0;
    return true;
  }

  // Whether the manifest tells all that is wanted of the file, which is how many rows it has.
  bool IsCounted(const ScanTask& task) const {
    return columns_.empty() && task.residual.op == expr::Op::kTrue && task.deletes.empty() &&
           !task.narrow && task.file.rows >= 0;
  }

  const files::FileReader& FileOf(OpenTask& open) const {
    return *open.file.Get([&] {
      return std::make_unique<files::FileReader>(context_, open.task.file,
                                                 open.task.sequence_number);
    });
  }

  const files::ReadRequest& RequestOf(OpenTask& open) {
    return open.request.Get([&] {
      const ScanTask& task = open.task;
      files::ReadRequest made{.columns = columns_, .filter = task.residual};
      deletes_.AddDeletes(task.file, task.deletes, made);
      if (task.narrow) task.narrow(task.file, made);
      return made;
    });
  }

  // A part on an object store holds its row group as it is stored, and a batch or two.
  const bool is_remote_;
  const int64_t balanced_threads_;
  Budget fetched_;
  files::ReadContext context_;
  files::DeleteLoader deletes_;
  Fields columns_;
  TaskStream tasks_;
  std::optional<ScanTask> next_task_;
  std::shared_ptr<OpenTask> current_;
  int64_t next_part_ = 0;
};

}  // namespace

RowStream ReadTasks(const Table& table, const Fields& schema, const Fields& columns,
                    TaskStream tasks, int64_t read_ahead_bytes) {
  const int cores =
      read_ahead_bytes > kReadAheadBytes ? Cores() : std::min(Cores(), kMostStreamingThreads);
  const auto reader =
      std::make_shared<TaskReader>(table, schema, columns, std::move(tasks), cores, 1);
  const auto next_job = [reader]() -> Pipeline<Batch>::Job {
    BatchStream part = reader->NextPart();
    if (!part) return nullptr;
    return [part = std::move(part)](const Pipeline<Batch>::Emit& emit) {
      while (std::optional<Batch> batch = part()) {
        const int64_t bytes = batch->Bytes() + (std::ssize(batch->columns) * 512);
        emit(std::move(*batch), bytes);
      }
    };
  };
  const int threads = storage::IsLocal(table.metadata_location)
                          ? cores
                          : storage::ThreadsFor(table.metadata_location);
  const auto pipeline = std::make_shared<Pipeline<Batch>>(next_job, threads, read_ahead_bytes);
  return {.schema = columns::ToArrowSchema(columns),
          .next = [pipeline] { return pipeline->Next(); }};
}

Parts SplitTasks(const Table& table, const Fields& schema, const Fields& columns, TaskStream tasks,
                 int threads) {
  columns::ToArrowSchema(columns);  // This refuses a type that cannot be read.
  return std::bind_front(
      &TaskReader::NextPart,
      std::make_shared<TaskReader>(table, schema, columns, std::move(tasks), threads, threads));
}

}  // namespace calve::table
