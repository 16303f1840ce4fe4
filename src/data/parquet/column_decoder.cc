#include "data/parquet/column_decoder.h"

#include <algorithm>
#include <bit>

#include "base/arrow_status.h"
#include "data/parquet/rle.h"

namespace calve::pq {
namespace {

// Room for `size` more bytes, and for a copy that overshoots them.
char* Extend(arrow::BufferBuilder& buffer, int64_t size) {
  Check(buffer.Reserve(size + int64_t{kPadding}));
  char* end = buffer.mutable_data_as<char>() + buffer.length();
  buffer.UnsafeAdvance(size);
  return end;
}

// A copy of a constant size needs no call. Both sides are padded.
void CopyShort(std::string_view value, char* out) {
  if (value.size() <= kPadding) {
    std::memcpy(out, value.data(), kPadding);
  } else {
    std::memcpy(out, value.data(), value.size());
  }
}

template <size_t kWidth>
void GatherFixed(const char* dictionary, const uint32_t* indices, int64_t count, char* out) {
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(out + (i * kWidth), dictionary + (indices[i] * kWidth), kWidth);
}

int32_t ToOffset(int64_t bytes) {
  if (bytes > INT32_MAX) Fail(kUnsupported, "a few of its rows hold more than 2 GiB in one column");
  return static_cast<int32_t>(bytes);
}

template <class Next>
void AppendBytes(int64_t count, Decoded& out, Next next) {
  auto* offsets = reinterpret_cast<int32_t*>(Extend(out.offsets, count * 4));
  int64_t end = out.values.length();
  int64_t room = out.values.capacity() - int64_t{kPadding};
  char* bytes = out.values.mutable_data_as<char>();
  for (int64_t i = 0; i < count; ++i) {
    const std::string_view value = next();
    if (end + std::ssize(value) > room) [[unlikely]] {
      out.values.UnsafeAdvance(ToOffset(end) - out.values.length());
      Check(out.values.Reserve(std::ssize(value) + int64_t{kPadding}));
      room = out.values.capacity() - int64_t{kPadding};
      bytes = out.values.mutable_data_as<char>();
    }
    CopyShort(value, bytes + end);
    offsets[i] = static_cast<int32_t>(end += std::ssize(value));
  }
  out.values.UnsafeAdvance(ToOffset(end) - out.values.length());
}

// The bytes of one kind of level, from the front of a page.
std::string_view LevelBytes(ByteReader& in, const PageHeader& header, Level most, Encoding encoding,
                            int64_t v2_bytes) {
  if (header.type == PageType::kDataV2) return in.Take(v2_bytes);
  if (most == 0) return {};
  if (encoding != Encoding::kRle)
    Fail(kUnsupported, "levels in the obsolete BIT_PACKED encoding are not supported");
  return in.Take(in.Fixed<uint32_t>());
}

void DecodeLevels(std::string_view bytes, Level most, int64_t count, std::vector<Level>& levels) {
  levels.resize(count);
  DecodeRle(bytes, std::bit_width(most), levels);
  if (count > 0 && std::ranges::max(levels) > most)
    Fail(kCorrupt, "a page has a level beyond its schema");
}

}  // namespace

ColumnDecoder::ColumnDecoder(InputFile& file, const Footer& footer, int row_group, int column,
                             const Field& field)
    : footer_(footer),
      column_(column),
      stored_(footer.column(column)),
      chunk_(footer.ChunkOf(row_group, column)),
      rows_(footer.Rows(row_group)),
      plain_(stored_, field),
      pages_(file, chunk_),
      entries_unread_(chunk_.values) {
  if (stored_.max_repetition == 0 ? chunk_.values != rows_ : chunk_.values < rows_) {
    Fail(kCorrupt, "column '{}' has {} values for {} rows", field.name, chunk_.values, rows_);
  }
}

int64_t ColumnDecoder::BytesPerRow() {
  const int64_t values_per_row = chunk_.values / std::max<int64_t>(rows_, 1);
  if (width() > 0) return values_per_row * width();
  if (peeked_ == nullptr && entries_unread_ == chunk_.values && chunk_.values > 0)
    peeked_ = &NextDataPage();
  return std::max(chunk_.raw_bytes / std::max<int64_t>(rows_, 1),
                  values_per_row * static_cast<int64_t>(longest_entry_ + 4));
}

Decoded ColumnDecoder::Read(int64_t first_row, int64_t rows) {
  Advance(first_row - next_row_, nullptr);
  Decoded out;
  if (width() > 0) {
    Check(out.values.Reserve((rows * width()) + int64_t{kPadding}));
  } else {
    Check(out.offsets.Reserve(((rows + 1) * 4) + int64_t{kPadding}));
    out.offsets.UnsafeAppend(4, 0);
    const int64_t usual_bytes =
        std::max(std::min(chunk_.raw_bytes / rows_, kKiB),
                 static_cast<int64_t>(
                     std::min(longest_entry_, dictionary_.view().size() / (dictionary_size_ + 1))));
    Check(out.values.Reserve((rows * usual_bytes) + int64_t{kPadding}));
  }
  Advance(rows, &out);
  next_row_ = first_row + rows;
  return out;
}

void ColumnDecoder::Advance(int64_t rows, Decoded* out) {
  const bool repeats = stored_.max_repetition > 0;
  // A repeated row is known to be over only when the next begins, perhaps on another page.
  for (bool in_row = false; rows > 0 || in_row;) {
    if (next_entry_ == page_entries_) {
      if (rows == 0 && entries_unread_ == 0) return;
      const PageHeader& header = NextDataPage();
      if (out == nullptr && !repeats && header.values <= rows) {
        rows -= header.values;
        continue;
      }
      LoadPage(header);
    }
    TakeEntries(EntriesOfRows(rows), out);
    in_row = repeats && next_entry_ == page_entries_;
  }
}

int64_t ColumnDecoder::EntriesOfRows(int64_t& rows) const {
  int64_t end = next_entry_;
  if (repetitions_.empty()) {
    end = std::min(page_entries_, end + rows);
    rows -= end - next_entry_;
  } else {
    for (; end < page_entries_ && (repetitions_[end] != 0 || rows > 0); ++end)
      rows -= repetitions_[end] == 0 ? 1 : 0;
  }
  return end - next_entry_;
}

void ColumnDecoder::TakeEntries(int64_t entries, Decoded* out) {
  const auto part = [&](const std::vector<Level>& levels) {
    return levels.empty() ? std::span<const Level>()
                          : std::span(levels).subspan(next_entry_, entries);
  };
  const std::span<const Level> definitions = part(definitions_);
  const std::span<const Level> repetitions = part(repetitions_);
  const int64_t count =
      definitions.empty() ? entries : std::ranges::count(definitions, stored_.max_definition);
  next_entry_ += entries;
  if (out == nullptr) return SkipValues(count);

  if (!definitions.empty() || !out->definitions.empty()) {
    out->definitions.resize(out->entries, stored_.max_definition);
    out->definitions.insert(out->definitions.end(), definitions.begin(), definitions.end());
    out->definitions.resize(out->entries + entries, stored_.max_definition);
    out->repetitions.insert(out->repetitions.end(), repetitions.begin(), repetitions.end());
  }
  out->entries += entries;
  out->count += count;
  if (width() > 0) return TakeFixed(count, *out);
  return indexed_ ? TakeIndexedBytes(count, *out) : TakePlainBytes(count, *out);
}

void ColumnDecoder::TakeFixed(int64_t count, Decoded& out) {
  char* values = Extend(out.values, count * width());
  if (!indexed_) return plain_.Read(values_, count, values);
  const char* dictionary = dictionary_.view().data();
  const uint32_t* indices = std::exchange(next_index_, next_index_ + count);
  switch (const size_t size = width()) {
    case 4:
      return GatherFixed<4>(dictionary, indices, count, values);
    case 8:
      return GatherFixed<8>(dictionary, indices, count, values);
    case 16:
      return GatherFixed<16>(dictionary, indices, count, values);
    default:
      for (int64_t i = 0; i < count; ++i)
        std::memcpy(values + (i * size), dictionary + (indices[i] * size), size);
  }
}

void ColumnDecoder::TakeIndexedBytes(int64_t count, Decoded& out) {
  AppendBytes(count, out, [entries = dictionary_entries_.data(), index = next_index_]() mutable {
    return entries[*index++];
  });
  next_index_ += count;
}

void ColumnDecoder::TakePlainBytes(int64_t count, Decoded& out) {
  ByteReader in = values_;
  AppendBytes(count, out, [&] { return plain_.Next(in); });
  values_ = in;
}

void ColumnDecoder::SkipValues(int64_t count) {
  if (indexed_) {
    next_index_ += count;
  } else if (stored_.physical >= Physical::kByteArray) {
    while (count-- > 0) plain_.Next(values_);
  } else {
    constexpr std::array<int, 6> kStoredWidths = {1, 4, 8, 12, 4, 8};
    values_.Take(count * kStoredWidths[static_cast<int>(stored_.physical)]);
  }
}

const PageHeader& ColumnDecoder::NextDataPage() {
  if (peeked_ != nullptr) return *std::exchange(peeked_, nullptr);
  while (entries_unread_ > 0) {
    const PageHeader& header = pages_.Next();
    // Writers have got the chunk's size wrong, so it counts only before a large allocation.
    if (header.raw_bytes > std::max(chunk_.raw_bytes, 256 * kMiB))
      Fail(kCorrupt, "a page says that it is larger than its column");
    if (header.type == PageType::kDictionary) LoadDictionary(header);
    if (header.type == PageType::kData || header.type == PageType::kDataV2) {
      entries_unread_ -= header.values;
      if (entries_unread_ >= 0) return header;
    } else if (header.bytes == 0 && header.type != PageType::kDictionary) {
      break;
    }
  }
  Fail(kCorrupt, "the pages of a column do not add up to its rows");
}

void ColumnDecoder::LoadDictionary(const PageHeader& header) {
  const std::string_view body = pages_.Body();
  if (header.values > std::ssize(body)) Fail(kCorrupt, "a dictionary is shorter than it says");
  dictionary_size_ = header.values;
  if (width() > 0) {
    ByteReader in(body);
    return plain_.Read(in, header.values, dictionary_.Resize(dictionary_size_ * width()).data());
  }
  body.copy(dictionary_.Resize(body.size()).data(), body.size());
  ByteReader in(dictionary_.view());
  dictionary_entries_.resize(dictionary_size_);
  for (std::string_view& entry : dictionary_entries_) {
    entry = plain_.Next(in);
    longest_entry_ = std::max(longest_entry_, entry.size());
  }
}

void ColumnDecoder::LoadPage(const PageHeader& header) {
  page_entries_ = header.values;
  next_entry_ = 0;
  definitions_.clear();
  repetitions_.clear();
  if (page_entries_ == 0) return;
  ByteReader in(pages_.Body());
  const auto repetitions = LevelBytes(in, header, stored_.max_repetition,
                                      header.repetition_encoding, header.repetition_bytes);
  const auto definitions = LevelBytes(in, header, stored_.max_definition,
                                      header.definition_encoding, header.definition_bytes);
  int64_t count = page_entries_;
  if (stored_.max_repetition > 0)
    DecodeLevels(repetitions, stored_.max_repetition, count, repetitions_);
  if (stored_.max_repetition > 0 ||
      (stored_.max_definition > 0 && !IsRun(definitions, stored_.max_definition, count))) {
    DecodeLevels(definitions, stored_.max_definition, count, definitions_);
    count = std::ranges::count(definitions_, stored_.max_definition);
  }
  LoadValues(count == 0 ? Encoding::kPlain : header.encoding, in.rest(), count);
}

void ColumnDecoder::LoadValues(Encoding encoding, std::string_view bytes, int64_t count) {
  indexed_ = encoding == Encoding::kRleDictionary || encoding == Encoding::kPlainDictionary;
  ByteReader in(bytes);
  if (indexed_) {
    const std::span indices(reinterpret_cast<uint32_t*>(indices_.Resize(count * 4).data()), count);
    const int bit_width = in.Fixed<uint8_t>();
    DecodeRle(in.rest(), bit_width, indices);
    // A dictionary has fewer than 2^31 entries, so the sign tells, and that needs no comparison.
    const auto last = static_cast<uint32_t>(dictionary_size_ - 1);
    uint32_t signs = 0;
    for (const uint32_t index : indices) signs |= index | (last - index);
    if (signs >> 31 != 0) Fail(kCorrupt, "a page points beyond its dictionary");
    next_index_ = indices.data();
    return;
  }
  if (stored_.physical == Physical::kBoolean) {
    const std::span flags(reinterpret_cast<uint8_t*>(transcoded_.Resize(count).data()), count);
    if (encoding == Encoding::kRle) {
      DecodeRle(in.Take(in.Fixed<uint32_t>()), 1, flags);
      for (uint8_t& flag : flags) flag &= 1;
    } else {
      const std::string_view bits = in.Take((count + 7) / 8);
      for (int64_t i = 0; i < count; ++i) flags[i] = (bits[i / 8] >> (i % 8)) & 1;
    }
    bytes = transcoded_.view();
  } else if (encoding != Encoding::kPlain) {
    const std::string plain = footer_.ToPlain(column_, encoding, bytes, static_cast<int>(count));
    plain.copy(transcoded_.Resize(plain.size()).data(), plain.size());
    bytes = transcoded_.view();
  }
  values_ = ByteReader(bytes);
}

}  // namespace calve::pq
