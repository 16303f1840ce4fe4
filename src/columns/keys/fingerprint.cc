#include "columns/keys/fingerprint.h"

#include <cmath>

#include "base/runtime.h"
#include "columns/column.h"
#include "columns/encoded_types.h"
#include "columns/variant/variants.h"

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace calve::columns {
namespace {

uint64_t Seed() {
  static const uint64_t kSeed = SystemRuntime().Random();
  return kSeed;
}

uint64_t Fold(uint64_t bits, uint64_t odd) {
  const auto product = static_cast<unsigned __int128>(bits) * odd;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64);
}

class Hashes {
 public:
  explicit Hashes(int64_t rows) : low(rows, Seed()), high(rows, ~Seed()) {}

  void Add(const Column& column) {
    const arrow::Type::type kind = column->type->id();
    if (kind == arrow::Type::NA) return;
    if (kind == arrow::Type::STRUCT) return AddStructs(column);
    if (IsVariant(*column->type)) return AddVariants(*column);
    if (kind == arrow::Type::LIST || kind == arrow::Type::MAP) return AddLists(*column);
    VisitValues(*column, [&](const auto values) {
      ForEachValid(*column, [&](int64_t row) { AddValue(row, values[row]); });
    });
  }

  std::vector<uint64_t> low;
  std::vector<uint64_t> high;

 private:
  // A Feistel network is a permutation, so rows that differ in just one number never collide.
  void Mix(int64_t row, uint64_t first, uint64_t second) {
    uint64_t a = low[row] ^ first;
    uint64_t b = high[row] ^ second;
    b ^= Fold(a, 0x9E3779B97F4A7C15);
    a ^= Fold(b, 0xA0761D6478BD642F);
    low[row] = a;
    high[row] = b ^ Fold(a, 0xE7037ED1A0B428DB);
  }

  template <class Visit>
  void ForEachValid(const arrow::ArrayData& column, const Visit& visit) {
    const bool has_nulls = column.GetNullCount() > 0;
    for (int64_t row = 0; row < column.length; ++row) {
      if (has_nulls && !IsValid(column, row))
        Mix(row, 0, Seed());
      else
        visit(row);
    }
  }

  template <class T>
  void AddValue(int64_t row, T value) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      const XXH128_hash_t hash = XXH3_128bits_withSeed(value.data(), value.size(), Seed());
      Mix(row, hash.low64, hash.high64);
    } else if constexpr (std::is_floating_point_v<T>) {
      Mix(row, std::bit_cast<uint64_t>(std::isnan(value) ? std::nan("") : double{value}), 0);
    } else {
      Mix(row, static_cast<uint64_t>(value), static_cast<uint64_t>(Int128{value} >> 64));
    }
  }

  void AddStructs(const Column& column) {
    for (int i = 0; i < column->type->num_fields(); ++i) Add(Descend(column, {&i, 1}));
    ForEachValid(*column, [&](int64_t row) { Mix(row, 0, 0); });
  }

  // A rewrite may encode a variant in another way.
  void AddVariants(const arrow::ArrayData& column) {
    Variants variants(column);
    ForEachValid(column,
                 [&](int64_t row) { AddValue<std::string_view>(row, variants[row].Canonical()); });
  }

  void AddLists(const arrow::ArrayData& column) {
    if (column.length == 0) return;
    const Numbers<int32_t> offsets(column);
    const int32_t first = offsets[0];
    const Column elements = column.child_data[0]->Slice(first, offsets[column.length] - first);
    Hashes each(elements->length);
    each.Add(elements);
    ForEachValid(column, [&](int64_t row) {
      Mix(row, offsets[row + 1] - offsets[row], 0);
      for (int32_t i = offsets[row] - first; i < offsets[row + 1] - first; ++i)
        Mix(row, each.low[i], each.high[i]);
    });
  }
};

}  // namespace

Batch FingerprintsOf(const Batch& rows) {
  Hashes hashes(rows.rows);
  for (const Column& column : rows.columns) hashes.Add(column);
  Batch halves{.rows = rows.rows};
  for (std::vector<uint64_t>* half : {&hashes.low, &hashes.high}) {
    halves.columns.push_back(arrow::ArrayData::Make(
        arrow::int64(), rows.rows, {nullptr, arrow::Buffer::FromVector(std::move(*half))}, 0));
  }
  return halves;
}

}  // namespace calve::columns
