#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/threads/pipeline.h"
#include "columns/batch.h"
#include "format/schema/value.h"
#include "input/csv/options.h"
#include "storage/source_files.h"

// Turns rows from outside Iceberg into Arrow batches, choosing types that hold every value
// unchanged. OpenFiles presents CSV, JSON or Parquet files as one FileTable: opening reads as much
// as it takes to choose the types, and the rows can then be read any number of times. AppendRows
// (json/append.h) appends JSON to a table, and OpenSource (database/source.h) queries another
// database. csv/, json/, parquet/ and database/ each hold one kind of input.
//
// A column's type is *declared* by the user or *inferred* from its values. A *survey* is a pass
// over all values before a type is chosen. A column's *destination* is the table column that it
// will be written to, and a *misfit* is a value that a type cannot hold. A *reject* is a JSON row
// that lost a value or a field, and is kept whole elsewhere (rejects.h).
//
// To add a file format, write a function that returns a FormatTable, and add it to FileFormat,
// FormatOfName and OpenFiles, which supplies the columns from paths and the parallel reading.
namespace calve::input {

enum class FileFormat { kCsv, kJson, kParquet };

// Goes by the file's extension, ignoring a final .gz or .zst.
std::optional<FileFormat> FormatOfName(std::string_view name);

// A directory such as year=2026, which gives a column one value in all the files below it.
struct HiveDirectory {
  std::string name;
  std::optional<std::string> text;  // Unescaped. It is nullopt for null.
};
std::vector<HiveDirectory> HiveDirectoriesOf(std::string_view location);
// Returns nullopt if a directory's text is no value of the type.
std::optional<Value> ValueOfDirectory(const std::optional<std::string>& text, const Type& type);

struct FileOptions {
  FileFormat format = FileFormat::kCsv;
  CsvOptions csv;
  // Types that the user gave. With `only_declared`, these are all the columns.
  Fields declared;
  bool only_declared = false;
  // Returns the destination of a file's column, or nullptr. The column gets its destination's type
  // if all its values fit that type.
  std::function<const Field*(const std::string& name)> destination;
  std::string filename_column;
  bool hive_partitioning = true;
  bool binary_as_string = false;
  // Whether a timestamptz_ns column with no digits below a microsecond becomes a timestamptz.
  bool prefers_micros = false;

  const Field* DestinationOf(const std::string& name) const {
    return destination ? destination(name) : nullptr;
  }
};

struct FileColumn {
  Field field;  // Its type is `unknown` if it has only nulls.
  bool is_inferred = false;
  // If not empty, a message that names a value that the destination cannot hold, and its line.
  std::string misfit;
};
using FileColumns = std::vector<FileColumn>;

inline Fields FieldsOf(const FileColumns& columns) {
  Fields fields;
  for (const FileColumn& column : columns) fields.push_back(column.field);
  return fields;
}
using Selection = std::vector<size_t>;  // Positions of columns.

struct FormatTable {
  FileColumns columns;
  // Returns the jobs that read the selected columns of one file.
  std::function<Pipeline<Batch>::Jobs(size_t file, const Selection&)> read;
};

FormatTable OpenCsv(const storage::SourceFiles& files, const FileOptions& options,
                    Runtime& runtime);
FormatTable OpenJson(const storage::SourceFiles& files, const FileOptions& options);
FormatTable OpenParquet(const storage::SourceFiles& files, const FileOptions& options);

struct FileTable {
  FileColumns columns;
  // Reads the rows in the files' order. Fields carry kInferredKey and kConversionErrorKey as they
  // apply.
  std::function<RowStream(const Selection&)> read;
};

FileTable OpenFiles(const storage::SourceFiles& files, const FileOptions& options,
                    Runtime& runtime);

std::shared_ptr<arrow::Field> ToArrowField(const FileColumn& column);

// Makes a job of each chunk that `next` gives. The job calls work(chunk, emit).
template <class Item, class Next, class Work>
Pipeline<Item>::Jobs JobPerChunk(Next next, const Work& work) {
  return [next = std::move(next), work]() -> Pipeline<Item>::Job {
    auto chunk = next();
    if (!chunk) return nullptr;
    return [work, chunk = std::move(*chunk)](const auto& emit) mutable { work(chunk, emit); };
  };
}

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
