#include "files/deletes.h"

#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "base/threads/cache.h"
#include "columns/keys/key_set.h"
#include "files/positions.h"
#include "storage/location.h"

namespace calve::files {
namespace {

constexpr int64_t kCacheBytes = 64 * kMiB;

// The keys of the equality delete files that share a partition and equality columns. Each data file
// selects those that apply to it, but each delete file is read once. Threads may share it.
class EqualityDeletes {
 public:
  // For each file that has been loaded, whether it applies.
  using Selection = std::vector<bool>;

  explicit EqualityDeletes(const std::vector<int64_t>& field_ids)
      : ids_(field_ids.begin(), field_ids.end()), keys_(field_ids.size()) {}

  Selection Load(const DeleteFiles& files, const ReadContext& context) {
    const std::scoped_lock lock(*mutex_);
    Selection selected;
    for (const auto& file : files) {
      auto known = numbers_.find(file->path);
      if (known == numbers_.end()) known = numbers_.emplace(file->path, Read(*file, context)).first;
      selected.resize(next_number_);
      selected[known->second] = true;
    }
    return selected;
  }

  // Clears the mask for each row whose key is in a selected file.
  void Apply(const Selection& files, const columns::ColumnLookup& lookup, Mask& mask) const {
    const Batch columns = ColumnsOf(lookup, std::ssize(mask));
    const std::shared_lock lock(*mutex_);
    for (const auto& [row, key] : keys_.Find(columns, mask))
      mask[row] = uint8_t{!Deletes(key, files)};
  }

  int64_t Memory() const {
    const std::shared_lock lock(*mutex_);
    return keys_.Memory() + (entries_.capacity() * sizeof(Entry));
  }

 private:
  static constexpr uint32_t kNone = ~0U;

  // A node in the linked list of the files that contain a key.
  struct Entry {
    uint32_t file;
    uint32_t next;
  };

  Batch ColumnsOf(const columns::ColumnLookup& lookup, int64_t rows) const {
    Batch columns{.rows = rows};
    for (const int id : ids_) columns.columns.push_back(lookup(id));
    return columns;
  }

  // Reads a file's keys, and returns its number. The number of a failed read is never selected.
  uint32_t Read(const DataFile& file, const ReadContext& context) {
    if (ids_.empty()) Fail(kCorrupt, "the equality deletes in {} name no column", file.path);
    const uint32_t number = next_number_++;
    // The row count comes from a manifest and may be wrong, so the reservation is capped.
    keys_.Reserve(std::clamp<int64_t>(file.rows, 0, 4'000'000));
    ReadRequest request;
    request.delete_columns.insert(ids_.begin(), ids_.end());
    request.drop_deleted = [&](int64_t, const columns::ColumnLookup& lookup, const Mask& mask) {
      for (const uint32_t key : keys_.Insert(ColumnsOf(lookup, std::ssize(mask)))) {
        if (key == first_entries_.size()) first_entries_.push_back(kNone);
        entries_.push_back(
            {.file = number, .next = std::exchange(first_entries_[key], entries_.size())});
      }
    };
    FileReader(context, file, 0).ReadAll(request, [](const Batch&) {});
    return number;
  }

  bool Deletes(uint32_t key, const Selection& selected) const {
    for (uint32_t at = first_entries_[key]; at != kNone; at = entries_[at].next) {
      if (entries_[at].file < selected.size() && selected[entries_[at].file]) return true;
    }
    return false;
  }

  std::vector<int> ids_;
  std::unique_ptr<std::shared_mutex> mutex_ = std::make_unique<std::shared_mutex>();
  std::unordered_map<std::string, uint32_t> numbers_;  // Of the files, by their paths.
  uint32_t next_number_ = 0;
  columns::KeySet keys_;
  std::vector<uint32_t> first_entries_;  // The head of each key's list in `entries_`.
  std::vector<Entry> entries_;
};

}  // namespace

struct DeleteLoader::Caches {
  Cache<PositionsByPath> positions{kCacheBytes};
  Cache<EqualityDeletes> keys{kCacheBytes};
};

DeleteLoader::DeleteLoader(const ReadContext& context)
    : context_(context), caches_(std::make_unique<Caches>()) {}

DeleteLoader::~DeleteLoader() = default;

Positions DeleteLoader::PositionsOf(const DataFile& data_file, const DeleteFiles& deletes) {
  Positions positions;
  for (const auto& file : deletes) {
    if (file->IsDeletionVector()) {
      positions |= ReadDeletionVector(*file, *context_.storage);
    } else if (file->content == Content::kPositionDeletes) {
      const auto all =
          caches_->positions.Get(file->path, [&] { return ReadPositionDeletes(*file, context_); });
      const auto own = all->positions.find(std::string(storage::PathPart(data_file.path)));
      if (own != all->positions.end()) positions |= own->second;
    }
  }
  return positions;
}

void DeleteLoader::AddDeletes(const DataFile& data_file, const DeleteFiles& deletes,
                              ReadRequest& request) {
  if (deletes.empty()) return;
  std::map<std::string, DeleteFiles> by_scope;
  for (const auto& file : deletes) {
    if (file->content != Content::kEqualityDeletes) continue;
    Values scope = file->partition;
    scope.insert(scope.end(), file->equality_ids.begin(), file->equality_ids.end());
    by_scope[Format("{}:{}", file->spec_id, KeyOf(scope))].push_back(file);
  }
  std::vector<std::pair<std::shared_ptr<EqualityDeletes>, EqualityDeletes::Selection>> key_sets;
  for (const auto& [scope, files] : by_scope) {
    const std::vector<int64_t>& ids = files[0]->equality_ids;
    const auto keys = caches_->keys.Get(scope, [&] { return EqualityDeletes(ids); });
    const int64_t before = keys->Memory();
    key_sets.emplace_back(keys, keys->Load(files, context_));
    if (keys->Memory() > before) caches_->keys.Charge(scope, keys->Memory() - before);
    request.delete_columns.insert(ids.begin(), ids.end());
  }
  request.drop_deleted = [key_sets](int64_t, const columns::ColumnLookup& lookup, Mask& mask) {
    for (const auto& [keys, files] : key_sets) keys->Apply(files, lookup, mask);
  };
  SkipPositions(PositionsOf(data_file, deletes), request);
}

}  // namespace calve::files
