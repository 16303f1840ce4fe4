#include "columns/keys/sorted_rows.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <tuple>

#include "base/overloaded.h"
#include "base/threads/interrupt.h"
#include "base/threads/threads.h"

namespace calve::columns {
namespace {

constexpr int64_t kBufferBytes = 64 * kMiB;
// Each run that is being merged holds a block in memory.
constexpr size_t kMostRuns = 128;
constexpr int64_t kMergedBytes = 8 * kMiB;

template <class T>
void AppendOrdered(std::string& key, T number) {
  key += BytesOf(T{SwapBytes(number) ^ 0x80});
}

void AppendField(std::string& key, const SortField& field, const Value& value) {
  key += static_cast<char>(IsNull(value) != field.nulls_first);
  const size_t first = key.size();
  std::visit(Overloaded{[](std::monostate) {}, [&](bool v) { key += static_cast<char>(v); },
                        [&](double v) {
                          const auto bits =
                              std::bit_cast<int64_t>(std::isnan(v) ? std::nan("") : v);
                          AppendOrdered(key, bits < 0 ? bits ^ INT64_MAX : bits);
                        },
                        [&](const std::string& v) {
                          for (const char c : v) {
                            key += c;
                            if (c == 0) key += '\xFF';
                          }
                          key.append(2, 0);
                        },
                        [&](auto v) { AppendOrdered(key, v); }},
             value);
  for (size_t i = first; field.descending && i < key.size(); ++i)
    key[i] = static_cast<char>(~key[i]);
}

class Merger {
 public:
  Merger(const Sorter& sorter, std::vector<BatchStream> runs) : sorter_(sorter) {
    for (BatchStream& run : runs) cursors_.push_back({.run = std::move(run)});
    for (Cursor& cursor : cursors_) Requeue(cursor);
  }

  std::optional<Batch> Next() {
    CheckInterrupt();
    if (heap_.empty()) return std::nullopt;
    // A piece is the consecutive rows that one block contributes to this batch.
    struct Piece {
      Batch block;
      int64_t first;
      int32_t rows;
    };
    std::vector<Piece> pieces;
    std::vector<int32_t> order;
    for (Cursor& cursor : cursors_) cursor.piece = -1;
    for (int64_t bytes = 0; bytes < kMergedBytes && !heap_.empty();) {
      std::ranges::pop_heap(heap_, After);
      Cursor& cursor = *heap_.back();
      heap_.pop_back();
      if (cursor.piece < 0) {
        cursor.piece = static_cast<int32_t>(pieces.size());
        pieces.push_back({.block = cursor.block, .first = cursor.row, .rows = 0});
      }
      order.push_back(cursor.piece);
      ++pieces[cursor.piece].rows;
      bytes += cursor.row_bytes;
      ++cursor.row;
      Requeue(cursor);
    }
    Batches slices;
    std::vector<int32_t> next_row = {0};
    for (const Piece& piece : pieces) {
      slices.push_back(piece.block.Slice(piece.first, piece.rows));
      next_row.push_back(next_row.back() + piece.rows);
    }
    for (int32_t& entry : order) entry = next_row[entry]++;
    return Gather(slices, order);
  }

 private:
  struct Cursor {
    BatchStream run;
    Batch block;
    RowKeys keys;
    int64_t row = 0;
    int64_t row_bytes = 0;
    int32_t piece = -1;
  };

  static bool After(const Cursor* a, const Cursor* b) {
    const int order = a->keys[a->row].compare(b->keys[b->row]);
    return order != 0 ? order > 0 : a > b;
  }

  void Requeue(Cursor& cursor) {
    if (cursor.row == cursor.block.rows) {
      std::optional<Batch> block = cursor.run();
      if (!block) return;
      cursor.block = std::move(*block);
      cursor.keys = sorter_.KeysOf({&cursor.block, 1});
      cursor.row = 0;
      cursor.row_bytes = 1 + (cursor.block.Bytes() / cursor.block.rows);
      cursor.piece = -1;
    }
    heap_.push_back(&cursor);
    std::ranges::push_heap(heap_, After);
  }

  const Sorter& sorter_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> heap_;
};

BatchStream MergeStreams(const Sorter& sorter, std::vector<BatchStream> runs) {
  if (runs.size() == 1) return runs[0];
  return [merger = std::make_shared<Merger>(sorter, std::move(runs))] { return merger->Next(); };
}

}  // namespace

void SortRows(std::span<int32_t> rows, const RowKeys& keys) {
  // Most comparisons end within a key's first 16 bytes, so these are stored in the entry.
  struct [[gnu::packed, gnu::aligned(4)]] Entry {
    unsigned __int128 head;
    int32_t row;
  };
  std::vector<Entry> entries;
  entries.reserve(rows.size());
  for (const int32_t row : rows) {
    std::array<uint64_t, 2> head{};
    keys[row].copy(reinterpret_cast<char*>(head.data()), sizeof head);
    const unsigned __int128 high = __builtin_bswap64(head[0]);
    entries.push_back({.head = (high << 64) | __builtin_bswap64(head[1]), .row = row});
  }
  const auto sort = [&](std::span<Entry> some) {
    std::ranges::sort(some, [&](const Entry& a, const Entry& b) {
      if (a.head != b.head) return a.head < b.head;
      return std::tuple(keys[a.row], a.row) < std::tuple(keys[b.row], b.row);
    });
  };
  constexpr size_t kBuckets = 4096;
  if (entries.size() < 16 * kBuckets) {
    sort(entries);
  } else {
    // Buckets by the heads' range fit the cache, and are sorted side by side in half the time.
    const auto [lowest, highest] =
        std::ranges::minmax(entries, {}, [](const Entry& entry) { return entry.head; });
    int shift = 0;
    while ((highest.head - lowest.head) >> shift >= kBuckets) ++shift;
    const auto bucket_of = [&](const Entry& entry) {
      return static_cast<size_t>((entry.head - lowest.head) >> shift);
    };
    std::vector<size_t> starts(kBuckets + 1);
    for (const Entry& entry : entries) ++starts[bucket_of(entry) + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    std::vector<Entry> spread(entries.size());
    for (std::vector<size_t> next = starts; const Entry& entry : entries)
      spread[next[bucket_of(entry)]++] = entry;
    entries = std::move(spread);
    ParallelFor(kBuckets, [&](size_t i) {
      sort({entries.data() + starts[i], entries.data() + starts[i + 1]});
    });
  }
  std::ranges::transform(entries, rows.begin(), [](const Entry& entry) { return entry.row; });
}

RowKeys Sorter::KeysOf(std::span<const Batch> batches) const {
  RowKeys keys;
  for (const Batch& batch : batches) {
    const Batch sources = sources_.Of(batch);
    for (int64_t row = 0; row < batch.rows; ++row) {
      for (size_t f = 0; f < fields_.size(); ++f) {
        Value value = ValueAt(*sources.columns[f], row);
        if (fields_[f].transform.kind != Transform::kIdentity)
          value = fields_[f].transform.Apply(value, sources_.types()[f]);
        AppendField(keys.bytes, fields_[f], value);
      }
      keys.ends.push_back(keys.bytes.size());
    }
  }
  return keys;
}

BatchStream Sorter::Merge(std::vector<Spill::Run> runs, Batch last, Spill& spill) const {
  std::vector<BatchStream> streams;
  for (Spill::Run& run : runs) streams.push_back(spill.Read(std::move(run)));
  if (last.rows > 0) streams.push_back(SplitBatches(StreamOf({std::move(last)}), kMergedBytes));
  while (streams.size() > kMostRuns) {
    std::vector<BatchStream> fewer;
    for (size_t first = 0; first < streams.size(); first += kMostRuns) {
      const auto some =
          std::span(streams).subspan(first, std::min(kMostRuns, streams.size() - first));
      const BatchStream merged = MergeStreams(*this, {some.begin(), some.end()});
      Spill::Run run;
      while (const std::optional<Batch> batch = merged()) spill.Write(*batch, run);
      fewer.push_back(spill.Read(std::move(run)));
    }
    streams = std::move(fewer);
  }
  return MergeStreams(*this, std::move(streams));
}

SortedRows::SortedRows(const BatchStream& rows, const SortOrder& order, const Fields& columns)
    : sorter_(order, columns) {
  const Batches rest = BufferBatches(
      rows, kBufferBytes, RowKeys::kBytesEach,
      [&](const Batches& buffered) { spill_.Write(Sort(buffered), runs_.emplace_back()); });
  if (!rest.empty()) last_ = Sort(rest);
}

Batch SortedRows::Sort(const Batches& buffered) {
  const RowKeys keys = sorter_.KeysOf(buffered);
  std::vector<int32_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  SortRows(order, keys);
  size_ += std::ssize(order);
  return Gather(buffered, order);
}

}  // namespace calve::columns
