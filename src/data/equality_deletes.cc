#include "data/equality_deletes.h"

#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "data/key_set.h"

namespace calve {

struct EqualityDeletes::Index {
  static constexpr uint32_t kNone = ~0U;

  // One of the files that have a key, and the entry for another.
  struct Entry {
    uint32_t file;
    uint32_t next;
  };

  explicit Index(const std::vector<int64_t>& ids) : ids(ids.begin(), ids.end()), keys(ids.size()) {}

  const std::vector<int> ids;
  std::shared_mutex mutex;
  std::unordered_map<std::string, uint32_t> files;
  uint32_t next_file = 0;
  KeySet keys;
  std::vector<uint32_t> first_entries;  // For each key.
  std::vector<Entry> entries;

  Batch ColumnsOf(const ColumnLookup& lookup, int64_t rows) const {
    Batch columns{.rows = rows};
    for (const int id : ids) columns.columns.push_back(lookup(id));
    return columns;
  }

  // Returns the file's number.
  uint32_t Read(const DataFile& file, const ReadContext& context) {
    if (ids.empty()) Fail(kCorrupt, "the equality deletes in {} name no column", file.path);
    const uint32_t number = next_file++;
    // The count is only a manifest's word.
    keys.Reserve(std::clamp<int64_t>(file.rows, 0, 4'000'000));
    ReadRequest request;
    request.delete_columns.insert(ids.begin(), ids.end());
    request.drop_deleted = [&](int64_t, const ColumnLookup& lookup, const Mask& mask) {
      Add(ColumnsOf(lookup, std::ssize(mask)), number);
    };
    FileReader(context, file, 0).ReadAll(request, [](const Batch&) {});
    return number;
  }

  void Add(const Batch& columns, uint32_t file) {
    for (const uint32_t key : keys.Insert(columns)) {
      if (key == first_entries.size()) first_entries.push_back(kNone);
      entries.push_back({.file = file, .next = std::exchange(first_entries[key], entries.size())});
    }
  }

  bool Deletes(uint32_t key, const Selection& selected) const {
    for (uint32_t at = first_entries[key]; at != kNone; at = entries[at].next) {
      if (entries[at].file < selected.size() && selected[entries[at].file]) return true;
    }
    return false;
  }
};

EqualityDeletes::EqualityDeletes(const std::vector<int64_t>& field_ids)
    : index_(std::make_unique<Index>(field_ids)) {}

EqualityDeletes::EqualityDeletes(EqualityDeletes&&) noexcept = default;

EqualityDeletes::~EqualityDeletes() = default;

EqualityDeletes::Selection EqualityDeletes::Load(const DeleteFiles& files,
                                                 const ReadContext& context) {
  const std::scoped_lock lock(index_->mutex);
  Selection selected;
  for (const auto& file : files) {
    auto known = index_->files.find(file->path);
    if (known == index_->files.end())
      known = index_->files.emplace(file->path, index_->Read(*file, context)).first;
    selected.resize(index_->next_file);
    selected[known->second] = true;
  }
  return selected;
}

void EqualityDeletes::Apply(const Selection& files, const ColumnLookup& lookup, Mask& mask) const {
  const Batch columns = index_->ColumnsOf(lookup, std::ssize(mask));
  const std::shared_lock lock(index_->mutex);
  for (const auto& [row, key] : index_->keys.Find(columns, mask))
    mask[row] = uint8_t{!index_->Deletes(key, files)};
}

int64_t EqualityDeletes::Memory() const {
  const std::shared_lock lock(index_->mutex);
  return index_->keys.Memory() + (index_->entries.capacity() * sizeof(Index::Entry));
}

}  // namespace calve
