#include "files/data_writer.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>
#include <unordered_map>

#include "base/threads/threads.h"
#include "columns/keys/partitioner.h"
#include "columns/keys/sorted_rows.h"
#include "columns/typing/conform.h"
#include "files/metrics.h"
#include "files/write_properties.h"
#include "storage/location.h"

// Rows are buffered, and each full buffer is grouped by partition. A partition with a large share
// of the buffer streams to an open file, up to kMostOpenFiles. The rows of the other partitions,
// and all rows that must be sorted, are spilled and then written partition by partition at the end.
namespace calve::files {
namespace {

constexpr int kMostOpenFiles = 200;
// This many files may still be uploading their last bytes while the next are encoded.
constexpr size_t kMostClosingFiles = 32;
constexpr int64_t kWrittenBatchBytes = 4 * kMiB;

// Another engine's order may use a transform that is unknown here; then files are left unsorted.
SortOrder UsableOrder(const TableMetadata& table) {
  const bool usable = std::ranges::all_of(table.DefaultOrder().fields, [&](const SortField& field) {
    const Field* source = FindField(table.CurrentSchema().fields, field.source_id);
    return source != nullptr && field.transform.Accepts(source->type);
  });
  return usable ? table.DefaultOrder() : SortOrder{};
}

class DataWriter {
 public:
  DataWriter(const TableMetadata& table, Storage& storage, Runtime& runtime,
             const DataWriterOptions& options)
      : storage_(storage),
        properties_(Overlay(table.properties, options.properties)),
        partition_of_(options.partition_of),
        spec_(table.SpecById(partition_of_ != nullptr ? partition_of_->spec_id
                                                      : table.default_spec_id)),
        partition_type_(table.PartitionType(spec_)),
        order_(UsableOrder(table)),
        sorts_(!options.is_sorted && !order_.fields.empty()),
        layout_(LayoutFor(options.columns.value_or(table.CurrentSchema().fields), properties_)),
        metrics_(layout_.leaves, properties_),
        sorter_(sorts_ ? order_ : SortOrder{}, layout_.fields),
        directory_(DataDirectory(table)),
        write_id_(options.name_prefix + runtime.NewUuid()),
        file_bytes_(std::max<int64_t>(
            1, GetInteger(properties_, "write.target-file-size-bytes", 512 * kMiB))),
        buffer_bytes_(options.memory_bytes / 6),
        encoder_bytes_(std::max(options.memory_bytes / 2,
                                properties_.contains("write.parquet.row-group-size-bytes")
                                    ? layout_.row_group_bytes * 5 / 4
                                    : 0)) {
    for (const PartitionField& field : spec_.fields) {
      if (field.transform.kind == Transform::kUnknown && partition_of_ == nullptr)
        Fail(kUnsupported, "the table is partitioned by the unknown transform {}",
             field.transform.name);
    }
    if (IsPassThrough()) buffer_bytes_ = std::min(buffer_bytes_, 2 * Cores() * kWrittenBatchBytes);
  }

  DataFiles Write(const BatchStream& next) {
    Batches rest =
        columns::BufferBatches(next, buffer_bytes_, sorts_ ? columns::RowKeys::kBytesEach : 8,
                               [this](Batches buffered) { Flush(std::move(buffered)); });
    if (!rest.empty()) Distribute(std::move(rest));
    const int64_t memory_each =
        encoder_bytes_ / std::clamp<int64_t>(std::ssize(partitions_), 1, Cores());
    ParallelFor(partitions_.size(), [&](size_t i) {
      Drain(partitions_[i], memory_each);
      CloseFile(partitions_[i]);
    });
    for (const std::unique_ptr<storage::OutputFile>& file : closing_) file->Close();
    DataFiles files;
    for (Partition& partition : partitions_)
      std::ranges::move(partition.files, std::back_inserter(files));
    return files;
  }

  void DeleteFiles() {
    closing_.clear();
    Strings paths;
    for (Partition& partition : partitions_) {
      partition.open.reset();
      for (const DataFile& file : partition.files) paths.push_back(file.path);
    }
    storage_.TryDelete(paths);
  }

 private:
  struct Partition {
    Values tuple;
    Batches waiting;  // Its share of the buffered rows.
    std::vector<columns::Spill::Run> spilled;
    bool streams = false;
    std::unique_ptr<parquet::FileWriter> open;  // Writes the last of `files`.
    DataFiles files;
  };

  bool IsPassThrough() const {
    return !sorts_ && (partition_of_ != nullptr || spec_.IsUnpartitioned());
  }

  Partition& PartitionOf(const Values& tuple) {
    Partition*& partition = by_key_[KeyOf(tuple)];
    if (partition == nullptr) partition = &partitions_.emplace_back(Partition{.tuple = tuple});
    return *partition;
  }

  // Hands each partition its rows, and returns those that got any.
  std::vector<Partition*> Distribute(Batches buffered) {
    columns::Grouping grouping{.groups = {{.tuple = Values(spec_.fields.size())}}};
    if (!IsPassThrough())
      grouping = columns::GroupByPartition(
          buffered, partition_of_ != nullptr ? PartitionSpec{} : spec_, layout_.fields);
    if (partition_of_ != nullptr) grouping.groups[0].tuple = partition_of_->partition;
    if (grouping.groups.size() == 1 && !sorts_) {
      Partition& only = PartitionOf(grouping.groups[0].tuple);
      only.waiting = std::move(buffered);
      return {&only};
    }
    if (sorts_) {
      const columns::RowKeys keys = sorter_.KeysOf(buffered);
      ParallelFor(grouping.groups.size(), [&](size_t g) {
        const columns::Grouping::Group& group = grouping.groups[g];
        columns::SortRows(std::span(grouping.order).subspan(group.first, group.rows), keys);
      });
    }
    const Batch grouped = columns::Gather(buffered, grouping.order);
    std::vector<Partition*> touched;
    for (const columns::Grouping::Group& group : grouping.groups) {
      touched.push_back(&PartitionOf(group.tuple));
      touched.back()->waiting = {grouped.Slice(group.first, group.rows)};
    }
    return touched;
  }

  void Flush(Batches buffered) {
    const std::vector<Partition*> touched = Distribute(std::move(buffered));
    for (Partition* partition : touched) {
      if (sorts_ || partition->streams || std::ssize(streaming_) == kMostOpenFiles) continue;
      partition->streams = touched.size() == 1 ||
                           partition->waiting[0].Bytes() >= buffer_bytes_ / (2L * kMostOpenFiles);
      if (partition->streams) streaming_.push_back(partition);
    }
    ParallelFor(touched.size(), [&](size_t i) {
      Partition& partition = *touched[i];
      if (partition.streams) return Drain(partition, encoder_bytes_);
      if (sorts_ || partition.spilled.empty()) partition.spilled.emplace_back();
      for (const Batch& batch : std::exchange(partition.waiting, {}))
        spill_.Write(batch, partition.spilled.back());
    });
    KeepToBudget();
  }

  void KeepToBudget() {
    const auto memory_of = [](const Partition* partition) {
      return partition->open ? partition->open->Memory() : 0;
    };
    int64_t total = 0;
    for (const Partition* partition : streaming_) total += memory_of(partition);
    std::vector<Partition*> largest = streaming_;
    if (total > encoder_bytes_) std::ranges::sort(largest, std::greater(), memory_of);
    size_t count = 0;
    while (total > encoder_bytes_) total -= memory_of(largest[count++]);
    ParallelFor(count, [&](size_t i) { largest[i]->open->EndRowGroup(); });
  }

  // Encodes all that the partition holds, spilled or waiting.
  void Drain(Partition& partition, int64_t memory_bytes) {
    Batches waiting = std::exchange(partition.waiting, {});
    if (!partition.spilled.empty() || sorts_) {
      const Batch sorted_rest =
          sorts_ && !waiting.empty() ? std::exchange(waiting, {})[0] : Batch{};
      const BatchStream rows =
          sorter_.Merge(std::exchange(partition.spilled, {}), sorted_rest, spill_);
      while (std::optional<Batch> batch = rows()) Encode(partition, {&*batch, 1}, memory_bytes);
    }
    Encode(partition, waiting, memory_bytes);
  }

  void Encode(Partition& partition, std::span<Batch> batches, int64_t memory_bytes) {
    while (!batches.empty()) {
      if (!partition.open) OpenFile(partition);
      if (!partition.open->Write(batches, file_bytes_)) CloseFile(partition);
    }
    if (partition.open && partition.open->Memory() > memory_bytes) partition.open->EndRowGroup();
  }

  void OpenFile(Partition& partition) {
    Strings parts;
    if (!spec_.IsUnpartitioned()) {
      for (const auto& part : Split(PartitionPath(spec_, partition_type_, partition.tuple), '/'))
        parts.push_back(storage::PathSegment(part));
    }
    const std::string name = Format("{}-{:05}.parquet", write_id_, file_count_++);
    partition.files.push_back(
        {.path = DataLocation(directory_, properties_, Join(parts, "/"), name),
         .spec_id = spec_.id,
         .partition = partition.tuple,
         .sort_order_id = order_.id});
    partition.open = std::make_unique<parquet::FileWriter>(
        layout_, storage_.Create(partition.files.back().path));
  }

  void CloseFile(Partition& partition) {
    if (!partition.open) return;
    std::unique_ptr<storage::OutputFile> file = partition.open->Finish();
    metrics_.Describe(*partition.open, partition.files.back());
    partition.open.reset();
    file->StartClosing();
    std::unique_lock lock(closing_mutex_);
    closing_.push_back(std::move(file));
    if (closing_.size() <= kMostClosingFiles) return;
    file = std::move(closing_.front());
    closing_.pop_front();
    lock.unlock();
    file->Close();
  }

  Storage& storage_;
  const Properties properties_;
  const DataFile* const partition_of_;
  const PartitionSpec& spec_;
  const Fields partition_type_;
  const SortOrder order_;
  const bool sorts_;
  const parquet::FileLayout layout_;
  const Metrics metrics_;
  const columns::Sorter sorter_;
  const std::string directory_;
  const std::string write_id_;
  const int64_t file_bytes_;
  int64_t buffer_bytes_;
  const int64_t encoder_bytes_;

  columns::Spill spill_;
  std::deque<Partition> partitions_;
  std::unordered_map<std::string, Partition*> by_key_;
  std::vector<Partition*> streaming_;
  std::atomic<int> file_count_ = 0;
  std::mutex closing_mutex_;
  std::deque<std::unique_ptr<storage::OutputFile>> closing_;
};

}  // namespace

std::string DataDirectory(const TableMetadata& table) {
  return storage::DirectoryFor("data", table.location, table.properties);
}

std::string DataLocation(const std::string& directory, const Properties& properties,
                         const std::string& partition, const std::string& name) {
  const std::string path = partition.empty() ? name : Format("{}/{}", partition, name);
  if (!GetFlag(properties, "write.object-storage.enabled", false))
    return storage::Child(directory, path);
  const bool shows_partition = GetFlag(properties, "write.object-storage.partitioned-paths", true);
  const std::string& rest = shows_partition ? path : name;
  const int32_t hash = HashOf(rest, Primitive(TypeId::kString));
  return storage::Child(
      directory, Format("{:04b}/{:04b}/{:04b}/{:08b}{}{}", (hash >> 16) & 15, (hash >> 12) & 15,
                        (hash >> 8) & 15, hash & 255, shows_partition ? '/' : '-', rest));
}

bool FilesFit(const TableMetadata& written, const TableMetadata& now) {
  return written.location == now.location && written.format_version == now.format_version &&
         written.CurrentSchema().fields == now.CurrentSchema().fields &&
         written.DefaultSpec() == now.DefaultSpec() && written.DefaultOrder() == now.DefaultOrder();
}

DataFiles WriteDataFiles(const RowStream& rows, const TableMetadata& table, Storage& storage,
                         Runtime& runtime, const DataWriterOptions& options) {
  const BatchStream chopped = columns::SplitBatches(
      [&] { return rows.next(); }, std::min(kWrittenBatchBytes, options.memory_bytes / 16));
  const BatchStream conformed = columns::Conformed(
      {rows.schema, chopped}, options.columns.value_or(table.CurrentSchema().fields));
  WarnOfIgnoredProperties(table, runtime);
  DataWriter writer(table, storage, runtime, options);
  try {
    return writer.Write(conformed);
  } catch (...) {
    writer.DeleteFiles();
    throw;
  }
}

}  // namespace calve::files
