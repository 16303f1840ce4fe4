#include "data/parquet/assemble.h"

#include <algorithm>

#include "base/arrow_status.h"
#include "data/column.h"

namespace calve::pq {
namespace {

bool StartsSlot(const Decoded& leaf, int64_t entry, Nesting nesting) {
  return leaf.repetitions[entry] <= nesting.slot_repetition &&
         leaf.definitions[entry] >= nesting.slot_definition;
}

// For each slot, whether it is not null.
Mask Presence(const Decoded& leaf, Nesting nesting) {
  Mask present(leaf.entries);
  if (leaf.repetitions.empty()) {
    std::ranges::transform(leaf.definitions, present.begin(),
                           [=](Level level) { return level >= nesting.definition; });
    return present;
  }
  size_t slots = 0;
  for (int64_t i = 0; i < leaf.entries; ++i) {
    present[slots] = uint8_t{leaf.definitions[i] >= nesting.definition};
    slots += StartsSlot(leaf, i, nesting) ? 1 : 0;
  }
  present.resize(slots);
  return present;
}

Column WithValidity(const Mask& present, const ArrowType& type) {
  const int64_t nulls = std::ranges::count(present, 0);
  return arrow::ArrayData::Make(type, std::ssize(present),
                                {nulls > 0 ? PackBits(present) : nullptr}, nulls);
}

template <size_t kWidth>
void SpreadInto(const char* dense, const Mask& present, size_t width, char* out) {
  const size_t size = kWidth > 0 ? kWidth : width;
  for (const uint8_t is_present : present) {
    if (is_present != 0) {
      std::memcpy(out, dense, size);
      dense += size;
    } else {
      std::memset(out, 0, size);
    }
    out += size;
  }
}

// Leaves a gap for each null.
BufferPtr Spread(const BufferPtr& dense, const Mask& present, int width) {
  BufferPtr spread = Allocate(std::ssize(present) * width);
  const auto spread_into = width == 4    ? SpreadInto<4>
                           : width == 8  ? SpreadInto<8>
                           : width == 16 ? SpreadInto<16>
                                         : SpreadInto<0>;
  spread_into(dense->data_as<char>(), present, width, spread->mutable_data_as<char>());
  return spread;
}

BufferPtr SpreadOffsets(const BufferPtr& dense, const Mask& present) {
  BufferPtr spread = Allocate((std::ssize(present) + 1) * 4);
  const auto* in = dense->data_as<int32_t>();
  auto* out = spread->mutable_data_as<int32_t>();
  *out++ = 0;
  for (const uint8_t is_present : present) *out++ = *(in += is_present);
  return spread;
}

// Frees what a wrong guess left unused, unless that is little.
BufferPtr Finish(arrow::BufferBuilder& builder) {
  const int64_t size = builder.length();
  if (size < builder.capacity() * 3 / 4) return Unwrap(builder.Finish());
  builder.UnsafeAdvance(builder.capacity() - size);  // Or Finish would clear the rest.
  return arrow::SliceBuffer(Unwrap(builder.Finish(false)), 0, size);
}

}  // namespace

Column AssembleStruct(const Decoded& any_leaf, Nesting nesting, const ArrowType& type) {
  if (any_leaf.definitions.empty())
    return arrow::ArrayData::Make(type, any_leaf.entries, {nullptr}, 0);
  return WithValidity(Presence(any_leaf, nesting), type);
}

Column AssembleList(const Decoded& any_leaf, Nesting nesting, const ArrowType& type) {
  const Column list = AssembleStruct(any_leaf, nesting, type);
  if (any_leaf.entries > INT32_MAX)
    Fail(kUnsupported, "a few of its rows hold more than 2^31 items");
  list->buffers.push_back(Allocate((list->length + 1) * 4));
  auto* offsets = list->buffers[1]->mutable_data_as<int32_t>();
  const Nesting of_items = nesting.Items();
  int32_t items = 0;
  for (int64_t i = 0; i < any_leaf.entries; ++i) {
    *offsets = items;
    offsets += StartsSlot(any_leaf, i, nesting) ? 1 : 0;
    items += StartsSlot(any_leaf, i, of_items) ? 1 : 0;
  }
  *offsets = items;
  return list;
}

Column AssembleLeaf(Decoded& leaf, Nesting nesting, const ArrowType& type, int width) {
  const Mask present = leaf.definitions.empty() ? Mask() : Presence(leaf, nesting);
  const Column column = present.empty() ? arrow::ArrayData::Make(type, leaf.count, {nullptr}, 0)
                                        : WithValidity(present, type);
  const bool has_nulls = column->null_count > 0;
  BufferPtr values = Finish(leaf.values);
  if (width == 0) {
    const BufferPtr offsets = Finish(leaf.offsets);
    column->buffers.push_back(has_nulls ? SpreadOffsets(offsets, present) : offsets);
  } else if (has_nulls) {
    values = Spread(values, present, width);
  }
  column->buffers.push_back(type->id() == arrow::Type::BOOL ? PackBits(values->span_as<uint8_t>())
                                                            : values);
  return column;
}

}  // namespace calve::pq
