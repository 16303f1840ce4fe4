#include "parquet/read/pandas_index.h"

#include "base/json.h"

namespace calve::parquet {

std::optional<RangeIndex> NamedRangeIndexOf(const Footer& footer) {
  const std::string note = footer.NoteOf("pandas");
  if (note.find("\"range\"") == std::string::npos) return std::nullopt;
  for (const Json& index : ParseJson(note).value("index_columns", Json::array())) {
    if (!index.is_object() || !index.value("name", Json()).is_string()) continue;
    const RangeIndex range{index.at("name"), index.at("start"), index.at("step")};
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
