#include "columns/batch.h"

#include <numeric>

#include "base/threads/threads.h"
#include "columns/column.h"

// Flat columns are read in order and scattered to their new places. This avoids concatenating the
// batches first, and when rows are being grouped it writes to only a few places at a time.
namespace calve::columns {
namespace {

using Pieces = std::vector<Column>;

// Calls move(value, place) for each row.
template <class View, class Move>
void ForEachRow(const Pieces& pieces, const int32_t* places, const Move& move) {
  for (const Column& piece : pieces) {
    const View values{*piece};
    for (int64_t row = 0, rows = piece->length; row < rows; ++row) move(values[row], *places++);
  }
}

struct Validity {
  const arrow::ArrayData& column;

  bool operator[](int64_t row) const { return IsValid(column, row); }
};

template <class View>
BufferPtr MoveBits(const Pieces& pieces, std::span<const int32_t> places) {
  Mask flags(places.size());
  ForEachRow<View>(pieces, places.data(),
                   [out = flags.data()](bool flag, int32_t place) { out[place] = uint8_t{flag}; });
  return PackBits(flags);
}

template <class T>
arrow::BufferVector Move(Numbers<T>, const Pieces& pieces, std::span<const int32_t> places) {
  const BufferPtr values = Allocate(std::ssize(places) * int64_t{sizeof(T)});
  ForEachRow<Numbers<T>>(
      pieces, places.data(),
      [out = values->mutable_data_as<T>()](T value, int32_t place) { out[place] = value; });
  return {values};
}

arrow::BufferVector Move(Booleans, const Pieces& pieces, std::span<const int32_t> places) {
  return {MoveBits<Booleans>(pieces, places)};
}

void CopyBytes(std::string_view value, char* out) {
  const char* in = value.data();
  const size_t size = value.size();
  const auto copy_both_ends = [&]<class Word>() {
    std::memcpy(out, in, sizeof(Word));
    std::memcpy(out + size - sizeof(Word), in + size - sizeof(Word), sizeof(Word));
  };
  if (size == 1) {
    *out = *in;
  } else if (size >= 4 && size <= 8) {
    copy_both_ends.operator()<uint32_t>();
  } else {
    CopyText(value, out);
  }
}

arrow::BufferVector Move(const ByteStrings& first, const Pieces& pieces,
                         std::span<const int32_t> places) {
  const BufferPtr offsets = Allocate((std::ssize(places) + 1) * 4);
  auto* ends = offsets->mutable_data_as<int32_t>();
  int64_t size = 0;
  ForEachRow<ByteStrings>(pieces, places.data(),
                          [&size, ends](std::string_view value, int32_t place) {
                            size += ends[place + 1] = static_cast<int32_t>(value.size());
                          });
  if (size > INT32_MAX) Fail(kInvalid, "a few rows hold more than 2 GiB in one column");
  ends[0] = 0;
  std::partial_sum(ends, ends + places.size() + 1, ends);
  const BufferPtr bytes = Allocate(size);
  ForEachRow<ByteStrings>(
      pieces, places.data(),
      [ends, out = bytes->mutable_data_as<char>()](std::string_view value, int32_t place) {
        CopyBytes(value, out + ends[place]);
      });
  return first.offsets != nullptr ? arrow::BufferVector{offsets, bytes}
                                  : arrow::BufferVector{bytes};
}

Column MoveFlat(const Pieces& pieces, std::span<const int32_t> places) {
  int64_t nulls = 0;
  for (const Column& piece : pieces) nulls += piece->GetNullCount();
  arrow::BufferVector buffers =
      VisitValues(*pieces[0], [&](auto view) { return Move(view, pieces, places); });
  buffers.insert(buffers.begin(), nulls > 0 ? MoveBits<Validity>(pieces, places) : nullptr);
  return arrow::ArrayData::Make(pieces[0]->type, std::ssize(places), std::move(buffers), nulls);
}

}  // namespace

Batch Gather(const Batches& batches, std::span<const int32_t> order) {
  std::vector<int32_t> places(order.size());
  for (int32_t place = 0; place < std::ssize(order); ++place) places[order[place]] = place;
  Batch gathered{.rows = std::ssize(order), .columns = batches[0].columns};
  ParallelForIf(order.size() > 4096, gathered.columns.size(), [&](size_t c) {
    Pieces pieces;
    for (const Batch& batch : batches) pieces.push_back(batch.columns[c]);
    const bool is_flat = pieces[0]->child_data.empty() && pieces[0]->type->id() != arrow::Type::NA;
    gathered.columns[c] = is_flat ? MoveFlat(pieces, places) : Take(Concatenate(pieces), order);
  });
  return gathered;
}

}  // namespace calve::columns
