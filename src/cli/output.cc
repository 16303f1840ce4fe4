#include "cli/output.h"

#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <filesystem>

#include "base/arrow_status.h"
#include "base/file.h"
#include "base/properties.h"
#include "cli/text_formats.h"
#include "columns/arrow_types.h"
#include "parquet/write/file_writer.h"

namespace calve::cli {
namespace {

// Where a result goes. A regular file is written under a temporary name, and renamed by Close.
class ResultFile : public storage::OutputFile {
 public:
  explicit ResultFile(const std::string& path)
      : path_(ResolveLinks(path)),
        temporary_(IsReplaceable(path_) ? Format("{}.{}.tmp", path_, getpid()) : ""),
        file_(temporary_.empty() ? File::ForWriting(path)
                                 : File(temporary_, O_WRONLY | O_CREAT | O_EXCL)) {
    std::error_code ignored;
    if (const auto old = std::filesystem::status(path_, ignored);
        !temporary_.empty() && exists(old))
      std::filesystem::permissions(temporary_, old.permissions(), ignored);
  }
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;

  ~ResultFile() override {
    if (!temporary_.empty()) unlink(temporary_.c_str());
  }

  void Write(std::string_view bytes) override { file_.Write(bytes); }

  void Close() override {
    if (temporary_.empty()) return;
    file_.Sync();
    if (rename(temporary_.c_str(), path_.c_str()) != 0) FailWithErrno("write", path_);
  }

 private:
  // Paths such as /dev/stdout stand for an open file, so they are not resolved.
  static std::string ResolveLinks(const std::string& path) {
    if (path == "-" || path.starts_with("/dev/") || path.starts_with("/proc/")) return path;
    std::error_code missing;
    const std::string target = std::filesystem::canonical(path, missing);
    return missing ? path : target;
  }

  // Whether the path is free or a regular file, as opposed to a pipe, a device or a link.
  static bool IsReplaceable(const std::string& path) {
    std::error_code missing;
    const auto status = std::filesystem::symlink_status(path, missing);
    return path != "-" && (!exists(status) || is_regular_file(status));
  }

  std::string path_;
  std::string temporary_;
  File file_;
};

class ArrowSink : public arrow::io::OutputStream {
 public:
  explicit ArrowSink(storage::OutputFile& file) : file_(file) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return position_; }

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    file_.Write({static_cast<const char*>(data), static_cast<size_t>(size)});
    position_ += size;
    return arrow::Status::OK();
  }

 private:
  storage::OutputFile& file_;
  int64_t position_ = 0;
};

// A pipe gets Arrow's stream format, and a file the one that allows random access.
void WriteArrow(const TypedRows& rows, bool as_stream, storage::OutputFile& file) {
  ArrowSink sink(file);
  const ArrowSchemaPtr schema = columns::ToArrowSchema(rows.columns);
  const auto writer = Unwrap(as_stream ? arrow::ipc::MakeStreamWriter(&sink, schema)
                                       : arrow::ipc::MakeFileWriter(&sink, schema));
  while (const std::optional<Batch> batch = rows.next())
    Check(writer->WriteRecordBatch(*columns::ToRecordBatch(*batch, schema)));
  Check(writer->Close());
}

void WriteParquet(const TypedRows& rows, std::unique_ptr<storage::OutputFile> file) {
  const parquet::FileLayout layout(rows.columns);
  parquet::FileWriter writer(layout, std::move(file));
  while (std::optional<Batch> batch = rows.next()) {
    std::span<Batch> rest(&*batch, 1);
    writer.Write(rest, INT64_MAX / 2);
  }
  writer.Finish()->Close();
}

void WriteTable(const TypedRows& rows, const OutputOptions& options, storage::OutputFile& file) {
  if (NamesOf(rows.columns) == Strings{"explain_key", "explain_value"})
    return WritePlans(rows, file);
  winsize screen{};
  if (options.fits_screen && ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen) == 0 && screen.ws_col > 0)
    return WriteFitted(rows, screen.ws_col, screen.ws_row, file);
  (options.has_sections ? WriteSections : WriteAligned)(rows, file);
}

std::string FormatOf(const OutputOptions& options) {
  if (!options.format.empty()) return options.format;
  if (options.file.empty() || options.file == "-") return "table";
  static const Properties kExtensions = {
      {".csv", "csv"},     {".jsonl", "jsonl"},  {".ndjson", "jsonl"},
      {".json", "jsonl"},  {".txt", "table"},    {".parquet", "parquet"},
      {".arrow", "arrow"}, {".arrows", "arrow"}, {".feather", "arrow"}};
  const auto found =
      kExtensions.find(Lower(std::filesystem::path(options.file).extension().native()));
  if (found == kExtensions.end())
    Fail(kUsage, "the ending of {} names no format; add --format", options.file);
  return found->second;
}

}  // namespace

void Print(const TypedRows& rows, const OutputOptions& options) {
  const std::string format = FormatOf(options);
  const std::string path = options.file.empty() ? "-" : options.file;
  if (path == "-" && (format == "parquet" || format == "arrow") && isatty(STDOUT_FILENO) != 0)
    Fail(kUsage, "{} is not for a terminal; add -o FILE, or use a pipe", format);
  auto file = std::make_unique<ResultFile>(path);
  if (format == "parquet") return WriteParquet(rows, std::move(file));
  if (format == "arrow") WriteArrow(rows, path == "-" || path.ends_with(".arrows"), *file);
  if (format == "table") WriteTable(rows, options, *file);
  if (format == "csv") WriteCsv(rows, *file);
  if (format == "jsonl") WriteJsonLines(rows, *file);
  file->Close();
}

}  // namespace calve::cli
