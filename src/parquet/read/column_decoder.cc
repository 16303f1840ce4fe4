#include "parquet/read/column_decoder.h"

#include <arrow/array/data.h>
#include <arrow/type.h>

#include <algorithm>
#include <bit>

#include "base/arrow_status.h"

namespace calve::parquet {
namespace {

// The most entries that are decoded at once. Usual pages have fewer.
constexpr int64_t kStepEntries = 32 * kKiB;
// The most entries in a page or a row. A few bytes of run-length encoding can claim any number.
constexpr int64_t kMostEntries = int64_t{1} << 28;

// Appends `size` bytes and returns their start. kPadding more are reserved for CopyShort.
char* Extend(arrow::BufferBuilder& buffer, int64_t size) {
  Check(buffer.Reserve(size + int64_t{kPadding}));
  char* end = buffer.mutable_data_as<char>() + buffer.length();
  buffer.UnsafeAdvance(size);
  return end;
}

// A copy of a constant size needs no call to memcpy. The value and `out` must both be padded.
void CopyShort(std::string_view value, char* out) {
  if (value.size() <= kPadding) {
    std::memcpy(out, value.data(), kPadding);
  } else {
    std::memcpy(out, value.data(), value.size());
  }
}

// A `kWidth` of 0 stands for any `width`.
template <size_t kWidth>
void GatherFixed(const char* values, std::span<const uint32_t> indices, size_t width, char* out) {
  const size_t size = kWidth > 0 ? kWidth : width;
  const size_t count = indices.size();
#pragma GCC unroll 8
  for (size_t i = 0; i < count; ++i)
    std::memcpy(out + (i * size), values + (indices[i] * size), size);
}

void Gather(const char* values, std::span<const uint32_t> indices, int width, Decoded& out) {
  const auto gather = width == 4    ? GatherFixed<4>
                      : width == 8  ? GatherFixed<8>
                      : width == 16 ? GatherFixed<16>
                                    : GatherFixed<0>;
  gather(values, indices, width, Extend(out.values, std::ssize(indices) * width));
}

int64_t CheckedSize(int64_t bytes) {
  if (bytes > INT32_MAX) Fail(kUnsupported, "a few of its rows hold more than 2 GiB in one column");
  return bytes;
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
      out.values.UnsafeAdvance(CheckedSize(end) - out.values.length());
      Check(out.values.Reserve(std::ssize(value) + int64_t{kPadding}));
      room = out.values.capacity() - int64_t{kPadding};
      bytes = out.values.mutable_data_as<char>();
    }
    CopyShort(value, bytes + end);
    offsets[i] = static_cast<int32_t>(end += std::ssize(value));
  }
  out.values.UnsafeAdvance(CheckedSize(end) - out.values.length());
}

// Takes the repetition or definition levels off the front of a page.
std::string_view LevelBytes(ByteReader& in, const PageHeader& header, Level most, Encoding encoding,
                            int64_t v2_bytes) {
  if (header.type == PageType::kDataV2) return in.Take(v2_bytes);
  if (most == 0) return {};
  if (encoding != Encoding::kRle)
    Fail(kUnsupported, "levels in the obsolete BIT_PACKED encoding are not supported");
  return in.Take(in.Fixed<uint32_t>());
}

void ReadLevels(RleDecoder<Level>& decoder, Level most, std::span<Level> levels) {
  decoder.Read(levels);
  if (!levels.empty() && std::ranges::max(levels) > most)
    Fail(kCorrupt, "a page has a level beyond its schema");
}

bool UsesDictionary(Encoding encoding) {
  return encoding == Encoding::kRleDictionary || encoding == Encoding::kPlainDictionary;
}

// Decodes each boolean to one byte.
Transcoder BooleanTranscoder(Encoding encoding, ByteReader in) {
  auto flags = encoding == Encoding::kRle ? RleDecoder<uint8_t>(in.Take(in.Fixed<uint32_t>()), 1)
                                          : RleDecoder<uint8_t>::Packed(in.rest(), 1);
  return [flags](int count, std::string& plain) mutable {
    plain.resize(count);
    flags.Read({reinterpret_cast<uint8_t*>(plain.data()), plain.size()});
    for (char& flag : plain) flag &= 1;
  };
}

}  // namespace

ColumnDecoder::ColumnDecoder(storage::InputFile& file, const Footer& footer, int row_group,
                             int column, const Field& field, bool is_compact)
    : file_(file),
      footer_(footer),
      column_(column),
      stored_(footer.column(column)),
      chunk_(footer.ChunkOf(row_group, column)),
      rows_(footer.Rows(row_group)),
      plain_(stored_, field, is_compact),
      pages_(file, chunk_),
      entries_unread_(chunk_.values),
      keeps_indices_(is_compact && field.type.id == TypeId::kString) {
  if (stored_.max_repetition == 0 ? chunk_.values != rows_ : chunk_.values < rows_) {
    Fail(kCorrupt, "column '{}' has {} values for {} rows", field.name, chunk_.values, rows_);
  }
  if (chunk_.values / std::max<int64_t>(rows_, 1) > kMostEntries)
    Fail(kUnsupported, "column '{}' has more than {} values in a row", field.name, kMostEntries);
}

int64_t ColumnDecoder::BytesPerRow(int64_t first_row) {
  const int64_t values_per_row = CheckedSize(chunk_.values / std::max<int64_t>(rows_, 1));
  const int64_t least_bytes = CheckedSize(values_per_row * BytesPerEntry());
  if (width() > 0) return least_bytes;
  if (peeked_ == nullptr && entries_unread_ == chunk_.values && chunk_.values > 0) {
    const PageHeader* header = &NextDataPage();
    for (; stored_.max_repetition == 0 && next_row_ + header->values <= first_row;
         header = &NextDataPage())
      next_row_ += header->values;
    peeked_ = header;
    // No writer goes back to a dictionary that it has outgrown.
    if (header->values == 0 || UsesDictionary(header->encoding)) LoadDictionary();
  }
  return std::max(chunk_.raw_bytes / std::max<int64_t>(rows_, 1),
                  values_per_row * static_cast<int64_t>(longest_entry_ + 4));
}

Decoded ColumnDecoder::MakeRoomFor(int64_t rows) const {
  Decoded out;
  if (width() == 0) Check(out.offsets.Append(4, 0));
  if (width() > 0 || keeps_indices_) {
    Check(out.values.Reserve((rows * BytesPerEntry()) + int64_t{kPadding}));
  } else {
    Check(out.offsets.Reserve((rows * 4) + int64_t{kPadding}));
    // Room to spare is not free, as the kernel clears it. So it follows the rows before, if any.
    const auto entry_bytes = static_cast<int64_t>(
        std::min(longest_entry_, dictionary_.view().size() / (dictionary_size_ + 1)));
    const double row_bytes = text_bytes_per_row_.value_or(
        std::max(std::min(chunk_.raw_bytes / rows_, kKiB), entry_bytes));
    Check(out.values.Reserve(static_cast<int64_t>(row_bytes * static_cast<double>(rows)) +
                             int64_t{kPadding}));
  }
  return out;
}

Decoded ColumnDecoder::Read(int64_t first_row, int64_t rows) {
  Advance(first_row - next_row_, nullptr);
  Decoded out = MakeRoomFor(rows);
  Advance(rows, &out);
  if (width() == 0 && rows >= 4 * kKiB && !keeps_indices_)
    text_bytes_per_row_ =
        1.02 * static_cast<double>(out.values.length()) / static_cast<double>(rows);
  if (keeps_indices_ && out.values.length() > 0) out.dictionary = dictionary_column_;
  next_row_ = first_row + rows;
  return out;
}

Decoded ColumnDecoder::Pick(int64_t first_row, std::span<const int32_t> rows) {
  Decoded out = MakeRoomFor(std::ssize(rows));
  while (!rows.empty()) {
    // Each step starts at a picked row, and keeps to its page.
    const int32_t begin = rows[0];
    Advance(first_row + begin - next_row_, nullptr);
    while (page_.entries == 0) {
      if (const PageHeader& header = NextDataPage(); header.values > 0) LoadPage(header);
    }
    Decoded step;
    int64_t spanned = rows.back() + 1 - begin;
    const int64_t count = TakeLevels(spanned, step);
    next_row_ = first_row + begin + step.entries;
    const auto own =
        rows.first(std::ranges::lower_bound(rows, begin + step.entries) - rows.begin());
    rows = rows.subspan(own.size());

    auto* wanted = reinterpret_cast<uint32_t*>(wanted_.Resize(own.size() * 4).data());
    size_t found = 0;
    if (step.definitions.empty()) {
      for (const int32_t row : own) wanted[found++] = row - begin;
    } else {
      out.definitions.resize(out.entries, stored_.max_definition);
      uint32_t value = 0;
      for (int32_t at = 0; const int32_t row : own) {
        for (; at < row - begin; ++at)
          value += step.definitions[at] == stored_.max_definition ? 1 : 0;
        out.definitions.push_back(step.definitions[at]);
        wanted[found] = value;
        found += step.definitions[at] == stored_.max_definition ? 1 : 0;
      }
    }
    out.entries += std::ssize(own);
    if (!out.definitions.empty()) out.definitions.resize(out.entries, stored_.max_definition);
    if (count > 0) TakeValues(count, found > 0 ? &out : nullptr, {wanted, found});
  }
  if (keeps_indices_ && out.values.length() > 0) out.dictionary = dictionary_column_;
  return out;
}

void ColumnDecoder::Advance(int64_t rows, Decoded* out) {
  const bool repeats = stored_.max_repetition > 0;
  // A repeated row is known to be over only when the next begins, perhaps on another page.
  for (bool in_row = false; rows > 0 || in_row;) {
    if (page_.entries == 0) {
      if (rows == 0 && entries_unread_ == 0) return;
      const PageHeader& header = NextDataPage();
      if (header.values == 0 || (out == nullptr && !repeats && header.values <= rows)) {
        rows -= header.values;
        continue;
      }
      LoadPage(header);
    }
    Decoded skipped;
    const int64_t count = TakeLevels(rows, out != nullptr ? *out : skipped);
    if (out != nullptr) CheckedSize(out->entries * BytesPerEntry());
    if (count > 0) TakeValues(count, out);
    in_row = repeats && page_.repetitions_ahead.empty();
  }
}

int64_t ColumnDecoder::TakeLevels(int64_t& rows, Decoded& out) {
  int64_t entries = std::min({rows, page_.entries, kStepEntries});
  if (page_.repetitions) {
    entries = TakeRepetitions(rows, out);
  } else {
    rows -= entries;
  }
  page_.entries -= entries;
  out.entries += entries;
  if (page_.definitions || !out.definitions.empty())
    out.definitions.resize(out.entries, stored_.max_definition);
  if (!page_.definitions) return entries;
  const std::span<Level> definitions = std::span(out.definitions).last(entries);
  ReadLevels(*page_.definitions, stored_.max_definition, definitions);
  return std::ranges::count(definitions, stored_.max_definition);
}

int64_t ColumnDecoder::TakeRepetitions(int64_t& rows, Decoded& out) {
  if (page_.repetitions_ahead.empty()) {
    repetitions_.resize(std::min(page_.entries, kStepEntries));
    ReadLevels(*page_.repetitions, stored_.max_repetition, repetitions_);
    page_.repetitions_ahead = repetitions_;
  }
  const std::span<const Level> ahead = page_.repetitions_ahead;
  int64_t end = 0;
  for (; end < std::ssize(ahead) && (ahead[end] != 0 || rows > 0); ++end)
    rows -= ahead[end] == 0 ? 1 : 0;
  out.repetitions.insert(out.repetitions.end(), ahead.begin(), ahead.begin() + end);
  page_.repetitions_ahead = ahead.subspan(end);
  return end;
}

void ColumnDecoder::TakeValues(int64_t count, Decoded* out, Indices wanted) {
  if (page_.unstarted) StartValues(*page_.unstarted, count + page_.entries);
  if (page_.indices) return TakeIndexed(count, out, wanted);
  if (keeps_indices_ && out != nullptr) LeaveDictionary(*out);
  if (page_.to_plain) {
    transcoded_.clear();
    page_.to_plain(static_cast<int>(count), transcoded_);
    transcoded_.append(kPadding, 0);
    page_.values = ByteReader({transcoded_.data(), transcoded_.size() - kPadding});
  }
  TakePlain(count, out, wanted);
}

void ColumnDecoder::TakeIndexed(int64_t count, Decoded* out, Indices wanted) {
  const bool is_kept = keeps_indices_ && out != nullptr;
  char* room = is_kept && wanted.empty() ? Extend(out->values, count * 4)
                                         : unpicked_.Resize(count * 4).data();
  std::span indices(reinterpret_cast<uint32_t*>(room), count);
  page_.indices->Read(indices);
  if (out == nullptr) return;
  if (!wanted.empty()) {
    const uint32_t* all = indices.data();
    if (is_kept) room = Extend(out->values, std::ssize(wanted) * 4);
    indices = {reinterpret_cast<uint32_t*>(room), wanted.size()};
#pragma GCC unroll 8
    for (size_t i = 0; i < wanted.size(); ++i) indices[i] = all[wanted[i]];
  }
  LoadDictionary();
  // A dictionary has fewer than 2^31 entries, so a sign bit shows a bad index without a branch.
  const auto last = static_cast<uint32_t>(dictionary_size_ - 1);
  uint32_t signs = 0;
  for (const uint32_t index : indices) signs |= index | (last - index);
  if (signs >> 31 != 0) Fail(kCorrupt, "a page points beyond its dictionary");
  if (is_kept) return;
  if (width() > 0) return Gather(dictionary_.view().data(), indices, width(), *out);
  AppendBytes(std::ssize(indices), *out,
              [entries = dictionary_entries_.data(), index = indices.data()]() mutable {
                return entries[*index++];
              });
}

void ColumnDecoder::TakePlain(int64_t count, Decoded* out, Indices wanted) {
  if (out == nullptr) return plain_.Skip(page_.values, count);
  if (width() > 0 && wanted.empty())
    return plain_.Read(page_.values, count, Extend(out->values, count * width()));
  if (width() > 0) {
    plain_.Read(page_.values, count, unpicked_.Resize(count * width()).data());
    return Gather(unpicked_.view().data(), wanted, width(), *out);
  }
  ByteReader in = page_.values;  // A copy stays in registers.
  if (wanted.empty()) {
    AppendBytes(count, *out, [&] { return plain_.Next(in); });
  } else {
    AppendBytes(std::ssize(wanted), *out, [&, index = wanted.data(), at = uint32_t{0}]() mutable {
      for (const uint32_t next = *index++; at++ < next;) plain_.Next(in);
      return plain_.Next(in);
    });
  }
  page_.values = in;
  if (!wanted.empty()) plain_.Skip(page_.values, count - wanted.back() - 1);
}

void ColumnDecoder::LeaveDictionary(Decoded& out) {
  keeps_indices_ = false;
  const auto indices = Unwrap(out.values.Finish());
  AppendBytes(indices->size() / 4, out, [this, index = indices->data_as<uint32_t>()]() mutable {
    return dictionary_entries_[*index++];
  });
}

const PageHeader& ColumnDecoder::NextDataPage() {
  if (peeked_ != nullptr) return *std::exchange(peeked_, nullptr);
  while (entries_unread_ > 0) {
    const int64_t offset = pages_.Unread().offset;
    const PageHeader& header = pages_.Next();
    // Some writers record a wrong chunk size, so it is enforced only before a large allocation.
    if (header.raw_bytes > std::max(chunk_.raw_bytes, 256 * kMiB))
      Fail(kCorrupt, "a page says that it is larger than its column");
    if (header.values > kMostEntries)
      Fail(kUnsupported, "a page has {} values, and the limit is {}", header.values, kMostEntries);
    if (header.type == PageType::kDictionary) unread_dictionary_ = offset;
    if (header.type == PageType::kData || header.type == PageType::kDataV2) {
      entries_unread_ -= header.values;
      if (entries_unread_ >= 0) return header;
    } else if (header.bytes == 0 && header.type != PageType::kDictionary) {
      break;
    }
  }
  Fail(kCorrupt, "the pages of a column do not add up to its rows");
}

void ColumnDecoder::LoadDictionary() {
  if (!unread_dictionary_) return;
  PageReader page(file_, {.offset = *unread_dictionary_, .codec = chunk_.codec});
  unread_dictionary_.reset();
  const PageHeader& header = page.Next();
  const std::string_view body = page.Body();
  if (header.values > std::ssize(body)) Fail(kCorrupt, "a dictionary is shorter than it says");
  if (dictionary_column_) Fail(kCorrupt, "a column has two dictionaries");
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
  if (!keeps_indices_) return;
  Decoded entries;
  Check(entries.values.Reserve(std::ssize(body) + int64_t{kPadding}));
  Check(entries.offsets.Append(4, 0));
  AppendBytes(header.values, entries,
              [entry = dictionary_entries_.begin()]() mutable { return *entry++; });
  dictionary_column_ = arrow::ArrayData::Make(
      arrow::utf8(), header.values,
      {nullptr, Unwrap(entries.offsets.Finish(false)), Unwrap(entries.values.Finish(false))}, 0);
}

void ColumnDecoder::LoadPage(const PageHeader& header) {
  ByteReader in(pages_.Body());
  const auto repetitions = LevelBytes(in, header, stored_.max_repetition,
                                      header.repetition_encoding, header.repetition_bytes);
  const auto definitions = LevelBytes(in, header, stored_.max_definition,
                                      header.definition_encoding, header.definition_bytes);
  page_ = {.entries = header.values, .unstarted = header.encoding, .values = in};
  if (stored_.max_repetition > 0)
    page_.repetitions.emplace(repetitions, std::bit_width(stored_.max_repetition));
  if (stored_.max_repetition > 0 ||
      (stored_.max_definition > 0 && !IsRun(definitions, stored_.max_definition, header.values)))
    page_.definitions.emplace(definitions, std::bit_width(stored_.max_definition));
}

void ColumnDecoder::StartValues(Encoding encoding, int64_t most_values) {
  page_.unstarted.reset();
  if (UsesDictionary(encoding)) {
    const int bit_width = page_.values.Fixed<uint8_t>();
    page_.indices.emplace(page_.values.rest(), bit_width);
  } else if (stored_.physical == Physical::kBoolean) {
    page_.to_plain = BooleanTranscoder(encoding, page_.values);
  } else if (encoding != Encoding::kPlain) {
    page_.to_plain =
        footer_.ToPlain(column_, encoding, page_.values.rest(), static_cast<int>(most_values));
  }
}

}  // namespace calve::parquet
