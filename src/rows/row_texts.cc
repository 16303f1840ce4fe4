#include "rows/row_texts.h"

#include "rows/json_rows.h"

namespace calve {
namespace {

// `take` also gets the text from the row's start on.
void ForEachRow(std::string_view json,
                const std::function<void(JsonObject, std::string_view)>& take) {
  RowParser parser;
  JsonInput input;
  input.AddView(json);
  const ChunkStream chunks = input.Chunks();
  while (std::optional<JsonChunk> chunk = chunks()) {
    parser.ForEachRow(*chunk, [&](JsonObject row) {
      take(row, {parser.row_start(), chunk->text.data() + chunk->text.size()});
    });
  }
}

// The whole-document parser checks twice as fast, but takes only strict JSON and names no place.
std::optional<int64_t> CountInOneDocument(const std::string& json) {
  simdjson::dom::parser parser;
  simdjson::dom::element document;
  if (std::ssize(json) > kMiB || parser.allocate(json.size(), kMostRowDepth) != simdjson::SUCCESS ||
      parser.parse(json).get(document) != simdjson::SUCCESS)
    return std::nullopt;
  if (!document.is_array()) return document.is_object() ? std::optional(1) : std::nullopt;
  int64_t rows = 0;
  for (const simdjson::dom::element row : simdjson::dom::array(document)) {
    if (!row.is_object()) return std::nullopt;
    ++rows;
  }
  return rows;
}

}  // namespace

int64_t CountRows(const std::string& json) {
  if (const std::optional<int64_t> rows = CountInOneDocument(json)) return *rows;
  int64_t rows = 0;
  ForEachRow(json, [&](JsonObject row, std::string_view) {
    ForEachMember(row, [](std::string_view, JsonValue value) { SkipValue(value, 1); });
    ++rows;
  });
  return rows;
}

void ForEachRowText(std::string_view json, const Strings& fields,
                    const std::function<void(std::string_view, const Strings&)>& take) {
  ForEachRow(json, [&](JsonObject row, std::string_view text) {
    Strings values(fields.size());
    ForEachMember(row, [&](std::string_view name, JsonValue value) {
      if (FirstCharacter(value) == '{' || FirstCharacter(value) == '[') return SkipValue(value, 1);
      const Scalar scalar = ReadScalar(value);
      for (size_t i = 0; i < fields.size(); ++i) {
        if (name == fields[i] || (values[i].empty() && EqualsIgnoringCase(name, fields[i])))
          values[i] = scalar.text;
      }
    });
    take(CompactValueAt(text), values);
  });
}

}  // namespace calve
