#include "storage/source_files.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "base/bytes.h"
#include "base/file.h"
#include "base/threads/interrupt.h"
#include "storage/location.h"

namespace calve::storage {
namespace {

constexpr const char* kWildcards = "*?[";

class MemoryInput : public InputFile {
 public:
  MemoryInput(std::string_view text, std::shared_ptr<const void> owner)
      : text_(text), owner_(std::move(owner)) {}

  int64_t Size() override { return std::ssize(text_); }
  void ReadAt(int64_t offset, std::span<char> out) override {
    if (offset < 0 || offset + std::ssize(out) > Size()) Fail(kCorrupt, "it is cut short");
    text_.copy(out.data(), out.size(), offset);
  }

 private:
  std::string_view text_;
  std::shared_ptr<const void> owner_;
};

SourceFile CopyPipe(const File& pipe, const std::shared_ptr<Storage>& storage) {
  const auto head = std::make_shared<std::string>(512 * kKiB, 0);
  const size_t size = pipe.Read(*head);
  if (size < head->size()) return FileInMemory(pipe.path(), {head->data(), size}, head);
  const auto copy = std::make_shared<const File>(pipe.CopyRestToTemporary(*head));
  return {pipe.path(), copy->Size(),
          [copy, storage] { return storage->Open(copy->ProcPath(), 0); }};
}

std::string WithLowerEnding(const std::string& name) {
  const size_t dot = std::min(name.rfind('.'), name.size());
  return name.substr(0, dot) + Lower(name.substr(dot));
}

// `directory` is empty, or ends in a slash. `parts` are the rest of the pattern.
void Match(const std::string& directory, std::span<const std::string> parts,
           const std::shared_ptr<Storage>& storage, SourceFiles& found) {
  CheckInterrupt();
  const std::string& part = parts[0];
  const size_t wildcard = part.find_first_of(kWildcards);
  if (wildcard == std::string::npos && parts.size() > 1)
    return Match(directory + part + "/", parts.subspan(1), storage, found);
  const bool descends = part == "**";
  if (descends && parts.size() > 1) Match(directory, parts.subspan(1), storage, found);
  for (const DirectoryEntry& entry :
       storage->List(directory.empty() ? "." : directory, part.substr(0, wildcard))) {
    // As in a shell, a wildcard leaves out hidden files.
    const auto matches = [&](const std::string& pattern, const std::string& name) {
      return fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD | FNM_NOESCAPE) == 0;
    };
    // A load of *.csv must not silently miss B.CSV.
    const bool ends_alike = wildcard != std::string::npos && !entry.is_directory &&
                            matches(WithLowerEnding(part), WithLowerEnding(entry.name));
    if (entry.name != part && !matches(part, entry.name) && !ends_alike) continue;
    const std::string location = directory + entry.name;
    if (!entry.is_directory && parts.size() == 1)
      found.push_back(StoredSource(location, entry.bytes, storage));
    if (entry.is_directory && (descends ? !entry.is_link : parts.size() > 1))
      Match(location + "/", parts.subspan(descends ? 0 : 1), storage, found);
  }
}

}  // namespace

SourceFile StoredSource(const std::string& location, int64_t size,
                        const std::shared_ptr<Storage>& storage) {
  return {location, size, [=] { return storage->Open(location, size); }};
}

SourceFile FileInMemory(std::string name, std::string_view text,
                        std::shared_ptr<const void> owner) {
  return {std::move(name), std::ssize(text),
          [text, owner = std::move(owner)] { return std::make_shared<MemoryInput>(text, owner); }};
}

SourceFiles FindFiles(const std::string& pattern, const std::shared_ptr<Storage>& storage) {
  if (pattern.starts_with("~/"))
    return FindFiles(Child(GetVariable("HOME"), pattern.substr(2)), storage);
  const size_t wildcard = pattern.find_first_of(kWildcards);
  std::error_code ignored;
  if (wildcard == std::string::npos || std::filesystem::exists(pattern, ignored)) {
    if (!SchemeOf(pattern).empty())
      return {StoredSource(pattern, storage->Open(pattern, 0)->Size(), storage)};
    if (std::filesystem::is_directory(pattern, ignored))
      Fail(kInvalid, "{} is a directory; name its files by a pattern, such as {}", pattern,
           Child(pattern, "*.parquet"));
    const File file = File::ForReading(pattern);
    return {pattern != "-" && file.IsRegular() ? StoredSource(pattern, file.Size(), storage)
                                               : CopyPipe(file, storage)};
  }
  const size_t start = pattern.rfind('/', wildcard) + 1;
  SourceFiles found;
  Match(pattern.substr(0, start), Split(pattern.substr(start), '/'), storage, found);
  if (found.empty()) Fail(kNoSuchFile, "no file matches {}", pattern);
  std::ranges::sort(found, {}, &SourceFile::name);
  // A pattern with two ** can match one file twice.
  found.erase(std::ranges::unique(found, {}, &SourceFile::name).begin(), found.end());
  return found;
}

}  // namespace calve::storage
