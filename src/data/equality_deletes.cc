#include "data/equality_deletes.h"

#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "data/dictionary.h"
#include "data/row_keys.h"

namespace calve {

struct EqualityDeletes::Index {
  static constexpr uint32_t kNone = ~0U;

  // One of the files that have a key, and the entry for another.
  struct Entry {
    uint32_t file;
    uint32_t next;
  };

  std::vector<SortField> fields;
  std::shared_mutex mutex;
  std::unordered_map<std::string, uint32_t> files;
  uint32_t next_file = 0;
  Dictionary<std::string_view> keys;
  std::vector<uint32_t> first_entries;  // For each key.
  std::vector<Entry> entries;

  RowKeys KeysOf(const ColumnLookup& lookup, int64_t rows) const {
    Batch columns{.rows = rows};
    for (const SortField& field : fields) columns.columns.push_back(lookup(field.source_id));
    RowKeys row_keys;
    row_keys.Add(fields, {}, columns);
    return row_keys;
  }

  // Returns the file's number.
  uint32_t Read(const DataFile& file, const ReadContext& context) {
    if (fields.empty()) Fail(kCorrupt, "the equality deletes in {} name no column", file.path);
    const uint32_t number = next_file++;
    ReadRequest request;
    for (const SortField& field : fields) request.delete_columns.insert(field.source_id);
    request.drop_deleted = [&](int64_t, const ColumnLookup& lookup, const Mask& mask) {
      const RowKeys read = KeysOf(lookup, std::ssize(mask));
      for (size_t row = 0; row < read.size(); ++row) {
        const uint32_t key = keys.Insert(read[row]);
        first_entries.resize(keys.size(), kNone);
        entries.push_back(
            {.file = number, .next = std::exchange(first_entries[key], entries.size())});
      }
    };
    FileReader(context, file, 0).ReadAll(request, [](const Batch&) {});
    return number;
  }

  bool Deletes(std::string_view key, const Selection& selected) const {
    const std::optional<uint32_t> id = keys.Find(key);
    for (uint32_t at = id ? first_entries[*id] : kNone; at != kNone; at = entries[at].next) {
      if (entries[at].file < selected.size() && selected[entries[at].file]) return true;
    }
    return false;
  }
};

EqualityDeletes::EqualityDeletes(const std::vector<int64_t>& field_ids)
    : index_(std::make_unique<Index>()) {
  for (const int64_t id : field_ids) index_->fields.push_back({.source_id = static_cast<int>(id)});
}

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
  const RowKeys keys = index_->KeysOf(lookup, std::ssize(mask));
  const std::shared_lock lock(index_->mutex);
  for (size_t row = 0; row < mask.size(); ++row)
    mask[row] = uint8_t{mask[row] != 0 && !index_->Deletes(keys[row], files)};
}

int64_t EqualityDeletes::Memory() const {
  const std::shared_lock lock(index_->mutex);
  return index_->keys.Memory() + (index_->entries.capacity() * sizeof(Index::Entry));
}

}  // namespace calve
