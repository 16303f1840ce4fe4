#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/threads/pipeline.h"
#include "columns/batch.h"
#include "format/schema/schema.h"
#include "input/csv/options.h"
#include "storage/source_files.h"

// CSV, JSON and Parquet files as one table. Opening it reads as much of every file as it takes to
// choose types that hold all values; the rows are then read any number of times.
//
// A format is a function that gives a FormatTable. OpenFiles adds what all share: the columns that
// come from a file's path, and reading on all cores.
namespace calve::input {

enum class FileFormat { kCsv, kJson, kParquet };

// By the ending of a name, before any .gz or .zst.
std::optional<FileFormat> FormatOfName(std::string_view name);

struct FileOptions {
  FileFormat format = FileFormat::kCsv;
  CsvOptions csv;
  // Types that the user gave. With `only_declared`, these are all the columns.
  Fields declared;
  bool only_declared = false;
  // The table's column that a file's column will be added to, or nullptr. The file's gets that type
  // if all its values fit.
  std::function<const Field*(const std::string& name)> destination;
  std::string filename_column;
  bool hive_partitioning = true;
  bool binary_as_string = false;
  // Whether a timestamptz_ns without such digits is to be a timestamptz.
  bool prefers_micros = false;

  const Field* DestinationOf(const std::string& name) const {
    return destination ? destination(name) : nullptr;
  }
};

struct FileColumn {
  Field field;  // Its type is `unknown` if it has only nulls.
  bool is_inferred = false;
  // Names a value that its destination cannot hold, and where that is.
  std::string misfit;
};
using FileColumns = std::vector<FileColumn>;
using Selection = std::vector<size_t>;  // Positions of columns.

struct FormatTable {
  FileColumns columns;
  // The jobs that read these columns of one file.
  std::function<Pipeline<Batch>::Jobs(size_t file, const Selection&)> read;
};

FormatTable OpenCsv(const storage::SourceFiles& files, const FileOptions& options,
                    Runtime& runtime);
FormatTable OpenJson(const storage::SourceFiles& files, const FileOptions& options);
FormatTable OpenParquet(const storage::SourceFiles& files, const FileOptions& options);

struct FileTable {
  FileColumns columns;
  // The rows in the files' order. The schema has the notes of arrow_types.h.
  std::function<RowStream(const Selection&)> read;
};

FileTable OpenFiles(const storage::SourceFiles& files, const FileOptions& options,
                    Runtime& runtime);

std::shared_ptr<arrow::Field> ToArrowField(const FileColumn& column);

// Runs the jobs of each file in turn, on all cores.
template <class Item>
std::shared_ptr<Pipeline<Item>> OverFiles(
    size_t files, std::function<typename Pipeline<Item>::Jobs(size_t file)> jobs_of) {
  constexpr int kMostThreads = 12;
  constexpr int64_t kBudgetBytes = int64_t{48} << 20;
  auto jobs = [files, jobs_of = std::move(jobs_of), next = size_t{0},
               current = typename Pipeline<Item>::Jobs()]() mutable -> Pipeline<Item>::Job {
    while (true) {
      if (auto job = current ? current() : nullptr) return job;
      if (next == files) return nullptr;
      current = jobs_of(next++);
    }
  };
  return std::make_shared<Pipeline<Item>>(jobs, std::min(Cores(), kMostThreads), kBudgetBytes);
}

}  // namespace calve::input
