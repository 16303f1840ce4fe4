#include "input/parquet/folder.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "base/threads/threads.h"
#include "input/file_table.h"
#include "parquet/format.h"
#include "storage/location.h"

namespace calve::input {
namespace {

void RefuseTableFormats(const std::string& directory, const std::string& name) {
  static const Properties kLogs = {
      {"_delta_log", "Delta Lake"}, {".hoodie", "Hudi"}, {"_spark_metadata", "Spark's streaming"}};
  if (kLogs.contains(name)) {
    Fail(kInvalid,
         "{} is a table of {}, so some of its files may hold deleted or repeated rows; export its "
         "rows instead",
         directory, kLogs.at(name));
  }
  if (name.ends_with(".metadata.json"))
    Fail(kInvalid, "{} has the metadata of an Iceberg table; use calve register", directory);
}

bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && !Contains(name, '='));
}

void RefuseTableAt(const std::string& directory, Storage& storage) {
  for (const char* prefix : {"_", "."}) {
    for (const storage::DirectoryEntry& entry :
         storage.List(directory.empty() ? "." : directory, prefix))
      RefuseTableFormats(directory, entry.name);
  }
}

// A partition's directory is part of whatever table lies above it.
void RefuseTableAbove(std::string directory, Storage& storage) {
  while (directory.ends_with('/')) directory.pop_back();
  bool is_partition = false;
  for (; Contains(storage::BaseName(directory), '='); is_partition = true)
    directory.resize(Contains(directory, '/') ? directory.rfind('/') : 0);
  try {
    if (is_partition) RefuseTableAt(directory, storage);
  } catch (const Error& error) {
    if (error.kind() != kDenied) throw;
  }
}

// Treats what the wildcards of a pattern pass through as a folder's listing would.
storage::SourceFiles MatchPattern(const std::string& pattern,
                                  const std::shared_ptr<Storage>& storage) {
  storage::SourceFiles files = storage::FindFiles(pattern, storage);
  if (files[0].name == pattern) return files;
  const size_t fixed = pattern.rfind('/', pattern.find_first_of("*?[")) + 1;
  std::set<std::string> directories = {pattern.substr(0, fixed)};
  std::erase_if(files, [&](const storage::SourceFile& file) {
    if (std::ranges::any_of(Split(file.name.substr(fixed), '/'), IsHidden)) return true;
    for (size_t end = fixed; (end = file.name.find('/', end)) != std::string::npos; ++end)
      directories.insert(file.name.substr(0, end));
    return false;
  });
  if (files.empty()) Fail(kNoSuchFile, "only hidden files match {}", pattern);
  RefuseTableAbove(pattern.substr(0, fixed), *storage);
  const Strings all(directories.begin(), directories.end());
  ConcurrentFor(all.size(), storage::ThreadsFor(pattern),
                [&](size_t i) { RefuseTableAt(all[i], *storage); });
  return files;
}

storage::SourceFiles ListFolder(const std::string& folder,
                                const std::shared_ptr<Storage>& storage) {
  constexpr int kMostLevels = 32;  // Links between directories can form a circle.
  storage::SourceFiles files;
  std::mutex mutex;
  Strings level = {folder};
  for (int depth = 0; !level.empty(); ++depth) {
    if (depth == kMostLevels) Fail(kInvalid, "{} is over {} levels deep", folder, kMostLevels);
    const Strings directories = std::exchange(level, {});
    ConcurrentFor(directories.size(), storage::ThreadsFor(folder), [&](size_t i) {
      const std::vector<storage::DirectoryEntry> entries = storage->List(directories[i], "");
      const std::scoped_lock lock(mutex);
      for (const storage::DirectoryEntry& entry : entries) {
        const std::string& name = entry.name;
        RefuseTableFormats(directories[i], name);
        if (IsHidden(name)) continue;
        const std::string location = storage::Child(directories[i], name);
        if (entry.is_directory)
          level.push_back(location);
        else
          files.push_back(storage::StoredSource(location, entry.bytes, storage));
      }
    });
  }
  std::ranges::sort(files, {}, &storage::SourceFile::name);
  return files;
}

// Hive and Trino give their files no ending, so those are known by their first bytes.
bool IsParquet(const storage::SourceFile& file) {
  const int64_t bytes = std::ssize(parquet::kMagic);
  return FormatOfName(storage::BaseName(file.name)) == FileFormat::kParquet ||
         (file.size >= bytes && file.open()->ReadRange(0, bytes) == parquet::kMagic);
}

}  // namespace

storage::SourceFiles FindParquetFiles(const std::string& location,
                                      const std::shared_ptr<Storage>& storage, Runtime& runtime) {
  if (location.starts_with("~/"))
    return FindParquetFiles(storage::Child(GetVariable("HOME"), location.substr(2)), storage,
                            runtime);
  std::error_code ignored;
  const bool may_be_folder = !storage::IsLocal(location) ||
                             std::filesystem::is_directory(storage::PathPart(location), ignored);
  storage::SourceFiles all = may_be_folder ? ListFolder(location, storage) : storage::SourceFiles();
  if (all.empty() && !(may_be_folder && (storage::IsLocal(location) || location.ends_with('/'))))
    return MatchPattern(location, storage);
  RefuseTableAbove(location, *storage);
  std::vector<uint8_t> is_parquet(all.size());
  ConcurrentFor(all.size(), storage::ThreadsFor(location),
                [&](size_t i) { is_parquet[i] = uint8_t{IsParquet(all[i])}; });
  storage::SourceFiles files;
  Strings others;
  for (size_t i = 0; i < all.size(); ++i) {
    if (is_parquet[i] != 0)
      files.push_back(std::move(all[i]));
    else if (all[i].size > 0)
      others.push_back(all[i].name);
  }
  if (files.empty()) Fail(kNoSuchFile, "there is no Parquet file in {}", location);
  if (!others.empty()) {
    runtime.Warn(Format("{}{} not Parquet, and left out", others[0],
                        others.size() > 1 ? Format(" and {} more are", others.size() - 1) : " is"));
  }
  return files;
}

}  // namespace calve::input
