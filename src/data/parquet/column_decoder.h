#pragma once

#include <arrow/buffer_builder.h>

#include <cstdint>
#include <string>
#include <vector>

#include "data/parquet/page_reader.h"
#include "data/parquet/plain_values.h"

namespace calve::pq {

// Some rows of one leaf: levels, and the values that are not null, laid out as Arrow has them.
struct Decoded {
  int64_t entries = 0;
  std::vector<Level> definitions;  // Empty if nothing is null or repeated.
  std::vector<Level> repetitions;
  int64_t count = 0;
  arrow::BufferBuilder values;
  arrow::BufferBuilder offsets;  // Of text and binary.
};

// Decodes one column chunk from front to back.
class ColumnDecoder {
 public:
  ColumnDecoder(InputFile& file, const Footer& footer, int row_group, int column,
                const Field& field);

  int width() const { return plain_.width(); }
  ByteRange Unread() const { return pages_.Unread(); }
  // An estimate that allows for long dictionary entries, which take little room in the file.
  int64_t BytesPerRow();
  // `first_row` must not be before the end of the last call's rows.
  Decoded Read(int64_t first_row, int64_t rows);

 private:
  // Passes so many rows, and decodes them if there is an `out`.
  void Advance(int64_t rows, Decoded* out);
  // How many of the page's entries belong to the next `rows`, which it reduces by those begun.
  int64_t EntriesOfRows(int64_t& rows) const;
  void TakeEntries(int64_t entries, Decoded* out);
  void TakeFixed(int64_t count, Decoded& out);
  void TakeIndexedBytes(int64_t count, Decoded& out);
  void TakePlainBytes(int64_t count, Decoded& out);
  void SkipValues(int64_t count);

  const PageHeader& NextDataPage();
  void LoadDictionary(const PageHeader& header);
  void LoadPage(const PageHeader& header);
  void LoadValues(Encoding encoding, std::string_view bytes, int64_t count);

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

  int64_t page_entries_ = 0;
  int64_t next_entry_ = 0;
  std::vector<Level> definitions_;  // Empty if nothing in the page is null or repeated.
  std::vector<Level> repetitions_;
  bool indexed_ = false;
  Scratch indices_;
  const uint32_t* next_index_ = nullptr;
  Scratch transcoded_;
  ByteReader values_;
};

}  // namespace calve::pq
