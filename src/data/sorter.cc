#include "data/sorter.h"

#include <algorithm>
#include <array>
#include <memory>
#include <tuple>

#include "base/bytes.h"
#include "base/interrupt.h"
#include "data/gather.h"

namespace calve {
namespace {

// Each run that is being merged holds a block in memory.
constexpr size_t kMostRuns = 128;
constexpr int64_t kMergedBytes = 8 * kMiB;

class Merger {
 public:
  Merger(const Sorter& sorter, std::vector<BatchStream> runs) : sorter_(sorter) {
    for (BatchStream& run : runs) cursors_.push_back({.run = std::move(run)});
    for (Cursor& cursor : cursors_) Requeue(cursor);
  }

  std::optional<Batch> Next() {
    CheckInterrupt();
    if (heap_.empty()) return std::nullopt;
    // Each piece is the rows that one block gives to this batch; they are next to each other.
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

RowKeys Sorter::KeysOf(std::span<const Batch> batches) const {
  RowKeys keys;
  for (const Batch& batch : batches) keys.Add(fields_, sources_.types(), sources_.Of(batch));
  return keys;
}

BatchStream Sorter::Merge(std::vector<Spill::Run> runs, Batch last, Spill& spill) const {
  std::vector<BatchStream> streams;
  for (Spill::Run& run : runs) streams.push_back(spill.Read(std::move(run)));
  if (last.rows > 0) streams.push_back(Chopped(StreamOf({std::move(last)}), kMergedBytes));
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

void SortRows(std::span<int32_t> rows, const RowKeys& keys) {
  // Most comparisons end within the first bytes, which are kept at hand.
  struct Entry {
    std::array<uint64_t, 2> head;
    int32_t row;
  };
  std::vector<Entry> entries;
  entries.reserve(rows.size());
  for (const int32_t row : rows) {
    std::array<uint64_t, 2> head{};
    keys[row].copy(reinterpret_cast<char*>(head.data()), sizeof head);
    entries.push_back(
        {.head = {__builtin_bswap64(head[0]), __builtin_bswap64(head[1])}, .row = row});
  }
  std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
    if (a.head[0] != b.head[0]) return a.head[0] < b.head[0];
    if (a.head[1] != b.head[1]) return a.head[1] < b.head[1];
    return std::tuple(keys[a.row], a.row) < std::tuple(keys[b.row], b.row);
  });
  std::ranges::transform(entries, rows.begin(), &Entry::row);
}

}  // namespace calve
