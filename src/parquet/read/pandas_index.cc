#include "parquet/read/pandas_index.h"

#include "base/json.h"

namespace calve::parquet {
namespace {

// Parses only the list of indexes, since elsewhere Python writes NaN, which is not JSON.
Json IndexesIn(const std::string& note) {
  const size_t key = note.find("\"index_columns\"");
  const size_t start = note.find('[', key);
  size_t end = start;
  // A name may contain a bracket.
  for (int tries = 0; tries < 16 && (end = note.find(']', end)) != std::string::npos; ++tries) {
    const std::string list = note.substr(start, ++end - start);
    if (Json::accept(list)) return ParseJson(list);
  }
  return Json::array();
}

}  // namespace

std::optional<RangeIndex> NamedRangeIndexOf(const Footer& footer) {
  for (const Json& index : IndexesIn(footer.NoteOf("pandas"))) {
    if (!index.is_object() || !index.value("name", Json()).is_string()) continue;
    RangeIndex range{index.at("name"), index.at("start"), index.at("step")};
    const Int128 span = Int128{index.at("stop").get<int64_t>()} - range.start;
    // A file that has only some of a frame's rows still has the note of the whole frame.
    const bool is_whole =
        range.step != 0 && (span / range.step) + (span % range.step != 0 ? 1 : 0) ==
                               footer.FirstRow(footer.row_groups());
    if (is_whole && std::ranges::count(footer.fields(), range.name, &StoredField::name) == 0)
      return range;
  }
  return std::nullopt;
}

}  // namespace calve::parquet
