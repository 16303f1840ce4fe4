#include "parquet/write/column_encoder.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <optional>

#include "columns/column.h"
#include "columns/keys/dictionary.h"
#include "parquet/rle.h"
#include "parquet/thrift.h"
#include "parquet/write/packed_numbers.h"

namespace calve::parquet {
namespace {

using Bytes = std::string_view;

// Rows are encoded this many at a time, so that they stay in the cache between passes.
constexpr int64_t kStepRows = 4096;
constexpr int64_t kMostPageBytes = (int64_t{1} << 31) - (64 * kMiB);

// Truncates a page's bounds, which would otherwise hold two long values until the row group ends.
// They stay longer than the footer's bounds, so the footer still marks those as inexact.
void ShortenBounds(Statistics& statistics, const Type& type) {
  constexpr size_t kLength = 1024;
  const bool is_text = type.id == TypeId::kString;
  if ((!is_text && type.id != TypeId::kBinary) || IsNull(statistics.lower)) return;
  auto& lower = std::get<std::string>(statistics.lower);
  auto& upper = std::get<std::string>(statistics.upper);
  LowerBound(lower, is_text, kLength).swap(lower);
  if (auto cut = UpperBound(upper, is_text, kLength); cut && cut->size() >= kLength / 2)
    cut->swap(upper);
}

// Booleans are held as bytes.
template <class T>
class TypedEncoder final : public ColumnEncoder {
 public:
  TypedEncoder(const Leaf& leaf, PageLimits limits)
      : leaf_(leaf),
        limits_(limits),
        fixed_bytes_(leaf.type.id == TypeId::kDecimal ? DecimalBytes(leaf.type.precision)
                                                      : leaf.type.length) {
    if (!kIsBoolean && limits.dictionary_bytes > 0) dictionary_.emplace();
    dictionary_open_ = dictionary_.has_value();
    if (!kIsBoolean && limits.bloom_filter.most_bytes > 0)
      bloom_filter.emplace(limits.bloom_filter);
  }

  void Append(const arrow::ArrayData& column) override {
    for (int64_t offset = 0; offset < column.length;) {
      int64_t rows = std::min({column.length - offset, limits_.rows - page_.rows, kStepRows});
      while (rows > 1 && columns::BytesOfColumn(column, offset, rows) > limits_.bytes) rows /= 2;
      const Shredded shredded = Shred(leaf_, column, offset, rows);
      const std::span<const T> values = Collect(shredded);
      AddLevels(shredded);
      AddValues(values);
      if (bloom_filter) AddTo(*bloom_filter, values);
      page_.rows += rows;
      page_.statistics.values += shredded.count;
      page_.statistics.nulls += shredded.count - std::ssize(values);
      offset += rows;
      if (page_.rows >= limits_.rows || PageBytes() >= limits_.bytes || DictionaryIsFull())
        EndPage();
    }
  }

  void Finish() override {
    EndPage();
    if (!dictionary_) return;
    std::vector<T> entries;
    for (uint32_t id = 0; id < dictionary_->size(); ++id) entries.push_back(Entry(id));
    Page page{.type = PageType::kDictionary, .statistics = {.values = std::ssize(entries)}};
    AppendPlain(entries, page.body);
    pages.insert(pages.begin(), std::move(page));
    dictionary_.reset();
  }

  int64_t OpenBytes() const override {
    return PageBytes() + (dictionary_ ? dictionary_->PlainBytes() : 0);
  }

  int64_t OpenMemory() const override {
    return plain_.capacity() + (indices_.capacity() * sizeof(uint32_t)) + definitions_.capacity() +
           repetitions_.capacity() + (dictionary_ ? dictionary_->Memory() : 0) +
           (bloom_filter ? bloom_filter->Memory() : 0);
  }

 private:
  static constexpr bool kIsBoolean = std::is_same_v<T, uint8_t>;
  static constexpr bool kIsBytes = std::is_same_v<T, Bytes>;
  // A page's bounds can come from the dictionary entries that it uses, unless NaNs must be counted.
  static constexpr bool kBoundsByEntries = !std::is_floating_point_v<T>;
  using Key = std::conditional_t<kIsBoolean, uint32_t, T>;

  T Entry(uint32_t id) const { return static_cast<T>((*dictionary_)[id]); }
  int IndexWidth() const {
    return std::max<int>(1, std::bit_width(std::max(dictionary_->size(), 1U) - 1));
  }
  bool DictionaryIsFull() const {
    return dictionary_open_ && dictionary_->PlainBytes() > limits_.dictionary_bytes;
  }

  int64_t PageBytes() const {
    return std::ssize(definitions_) / 4 +
           (dictionary_open_ ? std::ssize(indices_) * IndexWidth() / 8 : std::ssize(plain_));
  }

  // Returns the column's own values, if they need no conversion.
  static const T* InPlace(const arrow::ArrayData& column) {
    return columns::VisitValues(column, [](auto view) -> const T* {
      if constexpr (std::is_same_v<decltype(view), columns::Numbers<T>>) {
        if (reinterpret_cast<uintptr_t>(view.data) % alignof(T) == 0)
          return reinterpret_cast<const T*>(view.data);
      }
      return nullptr;
    });
  }

  // Returns the non-null values contiguously. They are valid until the next call on this thread.
  static std::span<const T> Collect(const Shredded& shredded) {
    thread_local std::vector<T> values;
    const bool dense = shredded.definitions.empty();
    const size_t count = dense ? shredded.count : shredded.rows.size();
    if constexpr (std::is_arithmetic_v<T> && !kIsBoolean) {
      if (const T* own = dense ? InPlace(*shredded.values) : nullptr)
        return {own + shredded.first, count};
    }
    if (values.size() < count) values.resize(count);
    T* out = values.data();
    columns::VisitValues(*shredded.values, [&](auto view) {
      using In = decltype(view[0]);
      if constexpr (std::is_same_v<In, T> ||
                    (columns::kIsWholeNumber<In> && columns::kIsWholeNumber<T>) ||
                    (kIsBoolean && std::is_same_v<In, bool>)) {
        for (size_t i = 0, first = shredded.first; dense && i < count; ++i)
          out[i] = static_cast<T>(view[first + i]);
        for (const int64_t row : shredded.rows) *out++ = static_cast<T>(view[row]);
      } else {
        Fail(kInvalid, "a column does not have its field's type");
      }
    });
    return {values.data(), count};
  }

  // Definition levels are kept only from the first null of a page on.
  void AddLevels(const Shredded& shredded) {
    if (shredded.definitions.empty() && definitions_.empty()) return;
    definitions_.resize(page_.statistics.values, leaf_.max_definition);
    definitions_.insert(definitions_.end(), shredded.definitions.begin(),
                        shredded.definitions.end());
    definitions_.resize(page_.statistics.values + shredded.count, leaf_.max_definition);
    repetitions_.insert(repetitions_.end(), shredded.repetitions.begin(),
                        shredded.repetitions.end());
  }

  void AddValues(std::span<const T> values) {
    if (!dictionary_open_ || !kBoundsByEntries) AddBounds(values);
    if (!dictionary_open_) return AppendPlain(values, plain_);
    const size_t before = indices_.size();
    indices_.resize(before + values.size());
    columns::Dictionary<Key>& dictionary = *dictionary_;
    dictionary.Insert(values, indices_.data() + before);
    if (!dictionary_used_ && before < kStepRows && indices_.size() >= kStepRows &&
        DictionaryIsUseless())
      DropDictionary();
  }

  void AddTo(BloomFilterWriter& filter, std::span<const T> values) const {
    for (const T value : values) {
      if constexpr (kIsBytes) {
        filter.Add(value);
      } else if constexpr (std::is_same_v<T, Int128>) {
        filter.Add(BigEndianBytes(value, fixed_bytes_));
      } else {
        filter.Add(BytesOf(value));
      }
    }
  }

  // A dictionary is useless if nearly all values are distinct, or if they are keys that come in
  // short runs and never recur, which a codec compresses far better without one.
  bool DictionaryIsUseless() const {
    const size_t distinct = dictionary_->size();
    return distinct > indices_.size() * 97 / 100 ||
           (distinct > indices_.size() / 8 && std::ranges::is_sorted(indices_));
  }

  void AddBounds(std::span<const T> values) {
    if (values.empty()) return;
    if constexpr (kIsBytes) {
      if (leaf_.type.IsSpatial()) return AddExtent(values);
    }
    T lowest = values[0];
    T highest = values[0];
    Statistics found;
    if constexpr (std::is_floating_point_v<T>) {
      lowest = std::numeric_limits<T>::infinity();
      highest = -lowest;
      found.nans = std::ranges::count_if(values, [](T value) { return std::isnan(value); });
    }
    for (const T value : values) {
      if constexpr (kIsBytes) {
        if (Below(value, lowest)) lowest = value;
        if (Below(highest, value)) highest = value;
      } else {
        lowest = value < lowest ? value : lowest;
        highest = highest < value ? value : highest;
      }
    }
    if constexpr (std::is_floating_point_v<T>) {
      // The two zeros compare equal, so a bound at zero must cover both.
      if (lowest == 0) lowest = -0.0;
      if (highest == 0) highest = 0.0;
    }
    if (found.nans < std::ssize(values)) {
      using Logical = std::conditional_t<kIsBoolean, bool, T>;
      found.lower = columns::ToValue<Logical>(lowest, leaf_.type.id == TypeId::kDecimal);
      found.upper = columns::ToValue<Logical>(highest, leaf_.type.id == TypeId::kDecimal);
    }
    page_.statistics.Add(found);
  }

  void AddExtent(std::span<const Bytes> shapes) {
    try {
      for (const Bytes shape : shapes) page_.statistics.extent.Add(ParseWkb(shape), leaf_.type);
    } catch (const Error& error) {
      Fail(kInvalid, "column '{}': {}", leaf_.name, error.what());
    }
  }

  static bool Below(Bytes a, Bytes b) {
    if (a.size() < 8 || b.size() < 8 || Load<uint64_t>(a.data()) == Load<uint64_t>(b.data()))
      return a < b;
    return __builtin_bswap64(Load<uint64_t>(a.data())) <
           __builtin_bswap64(Load<uint64_t>(b.data()));
  }

  void AddBoundsOfIndices() {
    if constexpr (kBoundsByEntries) {
      std::string used(dictionary_->size(), 0);
      char* flags = used.data();
      for (const uint32_t id : indices_) flags[id] = 1;
      std::vector<T> entries;
      for (size_t id = used.find('\1'); id != std::string::npos; id = used.find('\1', id + 1))
        entries.push_back(Entry(id));
      AddBounds(entries);
    }
  }

  void AppendPlain(std::span<const T> values, std::string& out) const {
    if constexpr (kIsBytes) {
      const size_t prefix = fixed_bytes_ == 0 ? sizeof(uint32_t) : 0;
      const size_t at = out.size();
      size_t size = at + (values.size() * prefix);
      for (const Bytes value : values) size += value.size();
      out.resize(size);
      char* next = &out[at];
      for (const Bytes value : values) {
        const auto length = static_cast<uint32_t>(value.size());
        if (prefix > 0) std::memcpy(next, &length, sizeof length);
        columns::CopyText(value, next + prefix);
        next += prefix + length;
      }
    } else if constexpr (std::is_same_v<T, Int128>) {
      for (const Int128 value : values)
        out += BytesOf(SwapBytes(value)).substr(sizeof value - fixed_bytes_);
    } else {
      out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
    }
  }

  void DropDictionary() {
    AddBoundsOfIndices();
    std::vector<T> values;
    for (const uint32_t id : indices_) values.push_back(Entry(id));
    AppendPlain(values, plain_);
    indices_ = std::vector<uint32_t>();
    dictionary_.reset();
    dictionary_open_ = false;
  }

  bool DictionaryPays() const {
    const int64_t entry_bytes = dictionary_->PlainBytes() / std::max(dictionary_->size(), 1U);
    return dictionary_->PlainBytes() + (std::ssize(indices_) * IndexWidth() / 8) <
           std::ssize(indices_) * entry_bytes;
  }

  void AppendLevels(const std::vector<Level>& levels, Level most) {
    if (most == 0) return;
    std::string runs;
    if (levels.empty()) EncodeRun(most, page_.statistics.values, std::bit_width(most), runs);
    EncodeRle<Level>(levels, std::bit_width(most), runs);
    page_.body.append(BytesOf(static_cast<uint32_t>(runs.size()))).append(runs);
  }

  void EndPage() {
    if (page_.rows == 0) return;
    if (dictionary_open_ && !dictionary_used_ && !DictionaryPays()) DropDictionary();
    AppendLevels(repetitions_, leaf_.max_repetition);
    AppendLevels(definitions_, leaf_.max_definition);
    if (dictionary_open_) {
      AddBoundsOfIndices();
      page_.encoding = Encoding::kRleDictionary;
      page_.body += static_cast<char>(IndexWidth());
      EncodeRle<uint32_t>(indices_, IndexWidth(), page_.body);
      dictionary_used_ = true;
      dictionary_open_ = !DictionaryIsFull();
    } else if (kIsBoolean) {
      page_.body += Bytes(
          *columns::PackBits({reinterpret_cast<const uint8_t*>(plain_.data()), plain_.size()}));
    } else {
      page_.body += plain_;
      if (std::is_same_v<T, int64_t>) page_.plain_longs = std::ssize(plain_) / 8;
    }
    if (std::ssize(page_.body) > kMostPageBytes)
      Fail(kInvalid, "a row has nearly 2 GiB or more in column '{}'", leaf_.name);
    ShortenBounds(page_.statistics, leaf_.type);
    pages.push_back(std::exchange(page_, {}));
    plain_.clear();
    indices_.clear();
    definitions_.clear();
    repetitions_.clear();
  }

  const Leaf& leaf_;
  PageLimits limits_;
  int fixed_bytes_;
  std::optional<columns::Dictionary<Key>> dictionary_;
  bool dictionary_open_;          // New values go into the dictionary.
  bool dictionary_used_ = false;  // A finished page refers to the dictionary.

  Page page_;
  std::string plain_;
  std::vector<uint32_t> indices_;
  std::vector<Level> definitions_;
  std::vector<Level> repetitions_;
};

}  // namespace

void Statistics::Add(const Statistics& other) {
  values += other.values;
  nulls += other.nulls;
  nans += other.nans;
  extent.Add(other.extent);
  if (IsNull(other.lower)) return;
  if (IsNull(lower) || other.lower < lower) lower = other.lower;
  if (IsNull(upper) || upper < other.upper) upper = other.upper;
}

void Page::Seal(Compression compression, const Page* earlier) {
  raw_bytes = std::ssize(body);
  std::optional<std::string> packed;
  if (compression.codec == Codec::kZstd && earlier != nullptr && earlier->plain_longs > 0)
    packed = PackNumbers(body, plain_longs,
                         body.size() * earlier->body.size() / earlier->raw_bytes * 9 / 8);
  // Swapping frees the raw bytes, which assigning a short string would not.
  (packed ? std::move(*packed) : Compress(compression, body)).swap(body);
  ThriftWriter out;
  out.Field(1, type)
      .Field(2, static_cast<int32_t>(raw_bytes))
      .Field(3, static_cast<int32_t>(body.size()));
  out.Field(4, static_cast<int32_t>(Crc32(body)));
  out.Field(type == PageType::kData ? 5 : 7, [&] {
    out.Field(1, static_cast<int32_t>(statistics.values)).Field(2, encoding);
    if (type == PageType::kData) out.Field(3, Encoding::kRle).Field(4, Encoding::kRle);
  });
  header = out.Finish();
}

std::unique_ptr<ColumnEncoder> ColumnEncoder::Make(const Leaf& leaf, PageLimits limits) {
  switch (PhysicalOf(leaf.type)) {
    case Physical::kBoolean:
      return std::make_unique<TypedEncoder<uint8_t>>(leaf, limits);
    case Physical::kInt32:
      return std::make_unique<TypedEncoder<int32_t>>(leaf, limits);
    case Physical::kInt64:
      return std::make_unique<TypedEncoder<int64_t>>(leaf, limits);
    case Physical::kFloat:
      return std::make_unique<TypedEncoder<float>>(leaf, limits);
    case Physical::kDouble:
      return std::make_unique<TypedEncoder<double>>(leaf, limits);
    default:
      if (leaf.type.id == TypeId::kDecimal)
        return std::make_unique<TypedEncoder<Int128>>(leaf, limits);
      return std::make_unique<TypedEncoder<Bytes>>(leaf, limits);
  }
}

}  // namespace calve::parquet
