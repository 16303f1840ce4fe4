#pragma once

#include <cstdint>
#include <string_view>

// calve's Parquet reader and writer; this header has the constants of parquet.thrift. Pages are
// encoded and decoded here, not by Arrow, for speed and bounded memory: the writer spreads columns
// and pages over all cores and holds only the open row group, compressed, and the reader
// decompresses only the pages that hold wanted rows. Arrow still parses footers and page indexes,
// and decodes the rarer encodings. docs/performance.md has the measurements.
//
// A *leaf* is a primitive field, stored as one column *chunk* in each row group. A chunk is a
// sequence of pages, whose repetition and definition *levels* record nesting and nulls. In write/,
// FileWriter shreds batches into leaves, and a ColumnEncoder turns each into pages. In read/,
// StoredFile opens a file, Prune picks row ranges by statistics, and FieldReader assembles a column
// from a ColumnDecoder for each leaf.
//
// To decode another encoding here, add it to Encoding and to ColumnDecoder::StartValues.
namespace calve::parquet {

constexpr std::string_view kMagic = "PAR1";

enum class Physical { kBoolean, kInt32, kInt64, kInt96, kFloat, kDouble, kByteArray, kFixed };

// calve decodes these encodings itself, and leaves the others to Arrow.
enum class Encoding { kPlain = 0, kPlainDictionary = 2, kRle = 3, kRleDictionary = 8 };

enum class PageType { kData = 0, kIndex = 1, kDictionary = 2, kDataV2 = 3 };

// A repetition or definition level. Types nest at most kMostNesting deep, so a byte holds it.
using Level = uint8_t;

}  // namespace calve::parquet
