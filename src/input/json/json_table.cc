#include <algorithm>

#include "input/file_table.h"
#include "input/json/json_source.h"

namespace calve::input {
namespace {

// Makes nested fields optional and drops their ids and defaults. Whether a missing value is allowed
// is decided later, by the write to the table.
Type Unconstrained(Type type) {
  for (Field& field : type.fields) {
    const bool is_key = type.id == TypeId::kMap && &field == type.fields.data();
    field = {.name = field.name, .type = Unconstrained(field.type), .required = is_key};
  }
  return type;
}

// Gives each column its destination's type, if all its values fit that.
void TryDestinations(const JsonInput& input, const FileOptions& options, FileColumns& columns) {
  Fields tried = FieldsOf(columns);
  for (Field& field : tried) {
    const Field* destination = options.DestinationOf(field.name);
    if (destination != nullptr && destination->type.id != TypeId::kUnknown)
      field.type = Unconstrained(destination->type);
  }
  if (tried == FieldsOf(columns)) return;
  const JsonOptions lenient;
  JsonSource source(input, lenient);
  for (const RowStream rows = source.Read(tried, nullptr); rows.next();) continue;
  const std::vector<ConversionReport::Notice>& notices = source.report().notices;
  for (size_t i = 0; i < columns.size(); ++i) {
    const auto loss = std::ranges::find_if(notices, [&](const ConversionReport::Notice& notice) {
      return notice.field == tried[i].name || notice.field.starts_with(tried[i].name + ".");
    });
    Type& own = columns[i].field.type;
    if (loss == notices.end()) {
      own = tried[i].type;
    } else if (own.id == TypeId::kString) {
      columns[i].misfit = loss->file_and_line + ": " + loss->finding;
    }
  }
}

}  // namespace

FormatTable OpenJson(const storage::SourceFiles& files, const FileOptions& options) {
  FileColumns columns;
  for (const Field& field : options.only_declared ? options.declared : Fields{})
    columns.push_back({.field = field});
  if (columns.empty()) {
    const JsonInput input = JsonInput::FromFiles(files);
    const columns::Shape shape = ShapeOf(input);
    Tolerances unneeded;
    for (Field& field : AddInferredFields({}, shape, {}, true, unneeded)) {
      // Only a table needs the "#" before a reserved name.
      if (std::ranges::count(shape.members, field.name, &columns::Shape::name) == 0)
        field.name.erase(0, 1);
      columns.push_back({.field = std::move(field), .is_inferred = true});
    }
    TryDestinations(input, options, columns);
  }

  const ChunkConverter convert = MakeConverter(
      FieldsOf(columns), {.strict = true, .needs_every_field = !options.only_declared});
  const auto read = [=](size_t file, const Selection& wanted) {
    const auto work = [=](JsonChunk& chunk, const Pipeline<Batch>::Emit& emit) {
      convert(chunk, [&](const Batch& all, const ConversionReport&) {
        Batch batch{.rows = all.rows};
        for (const size_t position : wanted) batch.columns.push_back(all.columns[position]);
        emit(batch, batch.Bytes());
      });
    };
    return JobPerChunk<Batch>(JsonInput::FromFiles({files[file]}).Chunks(), work);
  };
  return {.columns = std::move(columns), .read = read};
}

}  // namespace calve::input
