#pragma once

#include <arrow/buffer_builder.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "parquet/read/page_reader.h"
#include "parquet/read/plain_values.h"
#include "parquet/rle.h"

namespace calve::parquet {

// Some rows of one leaf: levels, and the values that are not null, laid out as Arrow has them.
struct Decoded {
  int64_t entries = 0;
  std::vector<Level> definitions;  // Empty if nothing is null or repeated.
  std::vector<Level> repetitions;
  arrow::BufferBuilder values;
  arrow::BufferBuilder offsets;  // Of text and binary.
};

// Decodes one column chunk from front to back. Of a page it decodes only what the rows at hand
// need, so its memory does not depend on how many values a page has or claims.
class ColumnDecoder {
 public:
  ColumnDecoder(storage::InputFile& file, const Footer& footer, int row_group, int column,
                const Field& field);

  int width() const { return plain_.width(); }
  storage::ByteRange Unread() const { return pages_.Unread(); }
  // An estimate that allows for long dictionary entries, which take little room in the file.
  int64_t BytesPerRow();
  // `first_row` must not be before the end of the last call's rows.
  Decoded Read(int64_t first_row, int64_t rows);

 private:
  // Passes so many rows, and decodes them if there is an `out`.
  void Advance(int64_t rows, Decoded* out);
  // Takes one step through the page, and reduces `rows` by those begun. Returns how many values
  // go with these levels.
  int64_t TakeLevels(int64_t& rows, Decoded& out);
  // The same for the repetition levels alone. Returns their number.
  int64_t TakeRepetitions(int64_t& rows, Decoded& out);
  void TakeValues(int64_t count, Decoded* out);
  void TakeIndexed(int64_t count, Decoded* out);
  void TakePlain(int64_t count, Decoded* out);

  const PageHeader& NextDataPage();
  void LoadDictionary(const PageHeader& header);
  void LoadPage(const PageHeader& header);
  void StartValues(Encoding encoding, int64_t most_values);

  // In an Arrow buffer, where a null takes as much as a value.
  int64_t BytesPerEntry() const { return width() > 0 ? width() : 4; }

  // What is left of a data page.
  struct OpenPage {
    int64_t entries = 0;
    std::optional<RleDecoder<Level>> repetitions;
    std::span<const Level> repetitions_ahead;      // Decoded to find the end of a row.
    std::optional<RleDecoder<Level>> definitions;  // Unless nothing is null or repeated.
    // Until the first value is taken: a page of only nulls may hold anything in their place.
    std::optional<Encoding> unstarted;
    ByteReader values;
    std::optional<RleDecoder<uint32_t>> indices;
    Transcoder to_plain;
  };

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

  Scratch dictionary_;
  std::vector<std::string_view> dictionary_entries_;  // Of text and binary.
  size_t dictionary_size_ = 0;
  size_t longest_entry_ = 0;

  OpenPage page_;
  std::vector<Level> repetitions_;
  Scratch indices_;
  std::string transcoded_;
};

}  // namespace calve::parquet
