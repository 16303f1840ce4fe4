#pragma once

#include <arrow/buffer_builder.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "columns/batch.h"
#include "parquet/read/page_reader.h"
#include "parquet/read/plain_values.h"
#include "parquet/rle.h"

namespace calve::parquet {

// The decoded rows of one leaf: their levels, and their non-null values in Arrow's layout. An entry
// is one pair of levels, which stands for a value, a null or an empty list.
struct Decoded {
  int64_t entries = 0;
  std::vector<Level> definitions;  // Empty if nothing is null or repeated.
  std::vector<Level> repetitions;
  arrow::BufferBuilder values;
  arrow::BufferBuilder offsets;  // Only for text and binary.
  Column dictionary;             // If set, `values` holds 32-bit indices into it.
};

// Decodes one column chunk from front to back. Of a page it decodes only what the rows at hand
// need, so its memory does not depend on how many values a page has or claims.
class ColumnDecoder {
 public:
  // `is_compact` keeps decimals narrow, and text in its dictionary.
  ColumnDecoder(storage::InputFile& file, const Footer& footer, int row_group, int column,
                const Field& field, bool is_compact);

  int width() const { return plain_.width(); }
  storage::ByteRange Unread() const { return pages_.Unread(); }
  // An estimate that allows for long dictionary entries, which take little room in the file. No
  // row before `first_row`, which must exist, may be read afterwards.
  int64_t BytesPerRow(int64_t first_row);
  // `first_row` must not be before the end of the last call's rows.
  Decoded Read(int64_t first_row, int64_t rows);
  // Decodes only these rows, which count from `first_row` and ascend. The column must not repeat.
  Decoded Pick(int64_t first_row, std::span<const int32_t> rows);

 private:
  using Indices = std::span<const uint32_t>;

  Decoded MakeRoomFor(int64_t rows) const;
  // Advances by `rows` rows. They are decoded into `out`, or skipped if that is nullptr.
  void Advance(int64_t rows, Decoded* out);
  // Decodes the page's next levels, and reduces `rows` by the rows that they begin. Returns how
  // many non-null values go with these levels.
  int64_t TakeLevels(int64_t& rows, Decoded& out);
  // Does the part of TakeLevels for repetition levels, and returns how many it took.
  int64_t TakeRepetitions(int64_t& rows, Decoded& out);
  // These decode the page's next `count` values, or of those the `wanted` ones if there are any.
  void TakeValues(int64_t count, Decoded* out, Indices wanted = {});
  void TakeIndexed(int64_t count, Decoded* out, Indices wanted);
  void TakePlain(int64_t count, Decoded* out, Indices wanted);
  // Replaces the indices in `out` by their entries, for a chunk that has outgrown its dictionary.
  void LeaveDictionary(Decoded& out);

  const PageHeader& NextDataPage();
  // Does nothing unless a dictionary page has been passed since the last call.
  void LoadDictionary();
  void LoadPage(const PageHeader& header);
  void StartValues(Encoding encoding, int64_t most_values);

  // The size of an entry in an Arrow buffer, where a null takes as much room as a value.
  int64_t BytesPerEntry() const { return width() > 0 ? width() : 4; }

  // What is left of a data page.
  struct OpenPage {
    int64_t entries = 0;
    std::optional<RleDecoder<Level>> repetitions;
    std::span<const Level> repetitions_ahead;      // Decoded to find the end of a row.
    std::optional<RleDecoder<Level>> definitions;  // Unset if nothing is null or repeated.
    // The values' encoding, until the first is taken. An all-null page may hold garbage for values.
    std::optional<Encoding> unstarted;
    ByteReader values;
    std::optional<RleDecoder<uint32_t>> indices;
    Transcoder to_plain;
  };

  storage::InputFile& file_;
  const Footer& footer_;
  int column_;
  const StoredColumn& stored_;
  Chunk chunk_;
  int64_t rows_;
  PlainValues plain_;
  PageReader pages_;
  const PageHeader* peeked_ = nullptr;
  int64_t entries_unread_;  // In the pages not yet reached.
  int64_t next_row_ = 0;
  std::optional<double> text_bytes_per_row_;

  // Rows after a chunk has outgrown its dictionary do without it, so it is loaded on first use.
  std::optional<int64_t> unread_dictionary_;  // Its offset.
  Scratch dictionary_;
  std::vector<std::string_view> dictionary_entries_;  // Only for text and binary.
  size_t dictionary_size_ = 0;
  size_t longest_entry_ = 0;
  bool keeps_indices_;
  Column dictionary_column_;  // Only with `keeps_indices_`.

  OpenPage page_;
  std::vector<Level> repetitions_;
  Scratch unpicked_;
  Scratch wanted_;
  std::string transcoded_;
};

}  // namespace calve::parquet
