#include "data/equality_deletes.h"

#include <mutex>
#include <shared_mutex>
#include <unordered_map>

#include "data/dictionary.h"
#include "data/key_sieve.h"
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
  // Spares most rows that stay the exact lookup. It is made anew whenever the keys have doubled.
  KeySieve sieve{0};
  size_t sieve_room = 0;
  std::vector<uint64_t> hashes;

  Batch ColumnsOf(const ColumnLookup& lookup, int64_t rows) const {
    Batch columns{.rows = rows};
    for (const SortField& field : fields) columns.columns.push_back(lookup(field.source_id));
    return columns;
  }

  RowKeys KeysOf(const Batch& columns) const {
    RowKeys row_keys;
    row_keys.Add(fields, {}, columns);
    return row_keys;
  }

  // Many keys outgrow the processor's caches, so this also prepares the lookup of a later one.
  std::string_view Approach(const RowKeys& row_keys, size_t row) const {
    keys.Prefetch(row_keys[std::min(row + 16, row_keys.size() - 1)]);
    return row_keys[row];
  }

  // Returns the file's number.
  uint32_t Read(const DataFile& file, const ReadContext& context) {
    if (fields.empty()) Fail(kCorrupt, "the equality deletes in {} name no column", file.path);
    const uint32_t number = next_file++;
    ReadRequest request;
    for (const SortField& field : fields) request.delete_columns.insert(field.source_id);
    request.drop_deleted = [&](int64_t, const ColumnLookup& lookup, const Mask& mask) {
      Add(ColumnsOf(lookup, std::ssize(mask)), number);
    };
    FileReader(context, file, 0).ReadAll(request, [](const Batch&) {});
    return number;
  }

  void Add(const Batch& columns, uint32_t file) {
    const RowKeys read = KeysOf(columns);
    const std::vector<uint64_t> new_hashes = HashesOf(columns);
    for (size_t row = 0; row < read.size(); ++row) {
      const uint32_t key = keys.Insert(Approach(read, row));
      if (key == first_entries.size()) {
        first_entries.push_back(kNone);
        hashes.push_back(new_hashes[row]);
      }
      entries.push_back({.file = file, .next = std::exchange(first_entries[key], entries.size())});
    }
    if (hashes.size() <= sieve_room) return sieve.Add(new_hashes);
    sieve_room = std::bit_ceil(hashes.size());
    sieve = KeySieve(static_cast<int64_t>(sieve_room));
    sieve.Add(hashes);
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
  Batch columns = index_->ColumnsOf(lookup, std::ssize(mask));
  const std::vector<uint64_t> hashes = HashesOf(columns);
  const std::shared_lock lock(index_->mutex);
  Mask suspected = mask;
  index_->sieve.Apply(hashes, suspected);
  std::vector<int32_t> rows(mask.size() + 1);
  columns.rows = 0;
  for (int32_t row = 0; row < std::ssize(mask); columns.rows += suspected[row++])
    rows[columns.rows] = row;
  for (Column& column : columns.columns) column = Take(column, std::span(rows).first(columns.rows));
  const RowKeys keys = index_->KeysOf(columns);
  for (size_t i = 0; i < keys.size(); ++i)
    mask[rows[i]] = uint8_t{!index_->Deletes(index_->Approach(keys, i), files)};
}

int64_t EqualityDeletes::Memory() const {
  const std::shared_lock lock(index_->mutex);
  return index_->keys.Memory() + (index_->entries.capacity() * sizeof(Index::Entry)) +
         (index_->hashes.capacity() * sizeof(uint64_t));
}

}  // namespace calve
