#include "data/deletes.h"

#include <roaring/roaring64.h>

#include <unordered_map>

#include "base/cache.h"
#include "base/compression.h"
#include "data/column.h"
#include "data/equality_deletes.h"
#include "data/positions.h"
#include "storage/location.h"

namespace calve {
namespace {

constexpr int64_t kCacheBytes = 64 * kMiB;

// Engines spell the scheme and host of one file in different ways, so paths go without them.
struct PositionsByPath {
  std::unordered_map<std::string, Positions> positions;

  int64_t Memory() const {
    int64_t bytes = 0;
    for (const auto& [path, some] : positions)
      bytes += static_cast<int64_t>(path.size() + some.getSizeInBytes());
    return bytes;
  }
};

// Reading checks only lengths, but each later step relies on the order and counts within.
Positions ParseBitmap(std::string_view bytes) {
  const std::unique_ptr<roaring64_bitmap_t, void (*)(roaring64_bitmap_t*)> bitmap(
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()),
      roaring64_bitmap_free);
  const char* reason = nullptr;
  if (!bitmap || !roaring64_bitmap_internal_validate(bitmap.get(), &reason))
    Fail(kCorrupt, "a deletion vector is no valid bitmap");
  return Positions::readSafe(bytes.data(), bytes.size());
}

Positions ReadDeletionVector(const DataFile& file, Storage& storage) {
  return Parsing(file.path, [&] {
    const std::string blob =
        storage.Open(file.path, file.bytes)
            ->ReadRange(file.content_offset.value_or(0), file.content_size.value_or(0));
    ByteReader in(blob);
    const std::string_view body = in.Take(SwapBytes(in.Fixed<uint32_t>()));
    if (!body.starts_with(kDeletionVectorMagic) || Crc32(body) != SwapBytes(in.Fixed<uint32_t>())) {
      Fail(kCorrupt, "a deletion vector fails its checksum");
    }
    return ParseBitmap(body.substr(kDeletionVectorMagic.size()));
  });
}

PositionsByPath ReadPositionDeletes(const DataFile& file, const ReadContext& context) {
  ReadContext own = context;
  own.mapping = {{.names = {"file_path"}, .id = kDeletedPathColumnId},
                 {.names = {"pos"}, .id = kDeletedPositionColumnId}};
  PositionsByPath deleted;
  FileReader(own, file, 0).ReadAll({.columns = PositionDeleteColumns()}, [&](const Batch& batch) {
    if (batch.columns[0]->GetNullCount() + batch.columns[1]->GetNullCount() > 0)
      Fail(kCorrupt, "a delete has no path or position");
    const ByteStrings paths(*batch.columns[0]);
    const auto* positions = batch.columns[1]->GetValues<uint64_t>(1);
    for (int64_t begin = 0, end = 0; begin < batch.rows; begin = end) {
      while (end < batch.rows && paths[end] == paths[begin]) ++end;
      deleted.positions[std::string(PathPart(paths[begin]))].addMany(end - begin,
                                                                     positions + begin);
    }
  });
  return deleted;
}

}  // namespace

const Fields& PositionDeleteColumns() {
  static const Fields kColumns = {
      {kDeletedPathColumnId, "file_path", Primitive(TypeId::kString), true},
      {kDeletedPositionColumnId, "pos", Primitive(TypeId::kLong), true}};
  return kColumns;
}

void SkipPositions(Positions positions, ReadRequest& request) {
  if (positions.isEmpty()) return;
  request.drop_deleted = [positions = std::move(positions),
                          earlier = std::move(request.drop_deleted)](
                             int64_t first, const ColumnLookup& lookup, Mask& mask) {
    auto position = positions.begin();
    if (position.move_equalorlarger(first)) {
      for (const auto end = positions.end(); position != end && *position - first < mask.size();
           ++position)
        mask[*position - first] = 0;
    }
    if (earlier) earlier(first, lookup, mask);
  };
}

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
      const auto own = all->positions.find(std::string(PathPart(data_file.path)));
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
    if (keys->Memory() > before) caches_->keys.Admit(scope, keys->Memory() - before);
    request.delete_columns.insert(ids.begin(), ids.end());
  }
  request.drop_deleted = [key_sets](int64_t, const ColumnLookup& lookup, Mask& mask) {
    for (const auto& [keys, files] : key_sets) keys->Apply(files, lookup, mask);
  };
  SkipPositions(PositionsOf(data_file, deletes), request);
}

}  // namespace calve
