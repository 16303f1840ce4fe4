#include "input/json/json_source.h"

#include "columns/arrow_types.h"
#include "input/file_table.h"
#include "table/define/definition.h"
#include "table/define/merge_fields.h"

namespace calve::input {
namespace {

constexpr int64_t kReadAheadBytes = 24 * kMiB;
// `evolves_if_inferred` stops at this many fields, as further keys are more likely data than names.
constexpr int kMostAutoEvolvedFields = 1000;

// Works on each chunk, on all cores, and gives the results in order.
template <class Item, class Work>
std::shared_ptr<Pipeline<Item>> MapChunks(const JsonInput& input, const Work& work) {
  return std::make_shared<Pipeline<Item>>(JobPerChunk<Item>(input.Chunks(), work),
                                          input.IsSmall() ? 1 : Cores(), kReadAheadBytes);
}

// A new column gives way to its first values, as an existing one would. That matters for a decimal
// without a fixed scale, and for a type that changes within the batch.
void WidenFor(Type& type, const columns::Shape& values) {
  for (const columns::Shape& item : values.items) {
    if (type.id == TypeId::kList) WidenFor(type.fields[0].type, item);
  }
  for (const columns::Shape& member : values.members) {
    const Field* field =
        type.id == TypeId::kMap ? &type.fields[1] : MatchField(type.fields, member.name);
    if (field != nullptr) WidenFor(type.fields[field - type.fields.data()].type, member);
  }
  const Type promoted = type.IsInteger() ? Primitive(TypeId::kLong) : type;
  if (!type.IsNumber() || type.IsFloating() || columns::HoldsRelatedValues(promoted, values, false))
    return;
  const columns::Kinds exact =
      type.id == TypeId::kDecimal ? columns::kLongFractions : columns::Kinds{};
  const Type wider = columns::TypeOf(
      {.kinds = (values.kinds & columns::kNumbers) | exact, .digits = values.digits}, false);
  if (wider.IsNumber()) type = wider;
}

}  // namespace

bool JsonSource::HasRows() {
  const ChunkStream chunks = input_.Chunks();
  while (std::optional<JsonChunk> chunk = chunks()) {
    // Without a brace there is no row, but there may be an error.
    if (chunk->text.find('{') != std::string::npos) return true;
    ShapeOf(*chunk);
  }
  return false;
}

columns::Shape ShapeOf(const JsonInput& input) {
  const auto shapes = MapChunks<columns::Shape>(
      input, [](JsonChunk& chunk, const auto& emit) { emit(ShapeOf(chunk), kMiB); });
  columns::Shape all;
  while (std::optional<columns::Shape> shape = shapes->Next()) all.Merge(std::move(*shape));
  return all;
}

void JsonSource::InferFromAllRows() {
  if (!std::exchange(saw_all_rows_, true)) shape_ = ShapeOf(input_);
  rules_.guessed.reset();
}

void JsonSource::SurveyAllRows() {
  InferFromAllRows();
  is_surveyed_ = true;
  rules_.inferred = rules_.only_null = {};
}

Fields JsonSource::SchemaColumns(int format_version) const {
  Type row = StructOf(options_.schema);
  std::erase_if(row.fields, [&](const Field& column) {
    return MatchField(options_.columns, column.name) != nullptr;
  });
  if (format_version >= 3) return row.fields;
  row = ReplaceType(std::move(row), TypeId::kTimestampNs, TypeId::kTimestamp);
  return ReplaceType(std::move(row), TypeId::kTimestampTzNs, TypeId::kTimestampTz).fields;
}

// A schema can change a type in ways that Iceberg cannot promote, so its columns may widen too.
bool JsonSource::Infers(const table::FieldPath& path) {
  return tolerances_.contains(path) || (MatchField(options_.schema, path[0]) != nullptr &&
                                        MatchField(options_.columns, path[0]) == nullptr);
}

Fields JsonSource::WithInferred(Fields columns, int format_version) {
  if (!shape_) {
    const ChunkStream chunks = input_.Chunks();
    std::optional<JsonChunk> first = chunks();
    shape_ = first ? ShapeOf(*first) : columns::Shape{};
    saw_all_rows_ = input_.IsSmall() && !chunks();
  }
  tolerances_.clear();
  // New columns come in the order of the rows, and only then are the schema's other ones added.
  Type row = StructOf(SchemaColumns(format_version));
  if (!row.fields.empty()) WidenFor(row, *shape_);
  const Fields& schema = row.fields;
  Fields declared = options_.columns;
  declared.insert(declared.end(), schema.begin(), schema.end());
  const size_t known = columns.size();
  table::MergeFields(columns, schema, true);
  columns.resize(known);
  columns =
      AddInferredFields(std::move(columns), *shape_, declared, format_version >= 3, tolerances_);
  table::MergeFields(columns, schema, true);
  if (!saw_all_rows_) rules_.guessed = tolerances_;
  return columns;
}

Fields JsonSource::NewColumns(int format_version) {
  Fields columns = WithInferred(options_.columns, format_version);
  if (columns.empty()) Fail(kInvalid, "the rows have no fields to make columns of");
  return columns;
}

Fields JsonSource::ColumnsFor(const TableMetadata& table) {
  const Fields& own = table.CurrentSchema().fields;
  rules_.guessed.reset();
  if (options_.evolve) return WithInferred(own, table.format_version);
  if (!options_.evolves_if_inferred) return own;
  if (table::InferredColumns(table.properties).all.empty()) {
    Fields columns = own;
    table::MergeFields(columns, SchemaColumns(table.format_version), true);
    return columns;
  }
  try {
    Fields columns = WithInferred(own, table.format_version);
    if (columns == own) return columns;
    int count = 0;
    ForEachField(columns, [&](const Field&, const std::string&) { ++count; });
    table::ExtendDefinition(
        table, table::WithTextForNulls(columns, [](const table::FieldPath&) { return true; }), {});
    if (count <= kMostAutoEvolvedFields) return columns;
  } catch (const Error& error) {
    // The fields that cannot be columns go to the rejects.
    if (error.kind() != kInvalid) throw;
  }
  rules_.guessed.reset();
  return own;
}

columns::Shape JsonSource::SummarizeValues(const TableMetadata& table,
                                           const table::InferredColumns& inferred, const Written&) {
  if (is_surveyed_) return shape_.value();
  rules_.inferred = inferred.all;
  rules_.only_null = inferred.only_null;
  rules_.has_nanos = table.format_version >= 3;
  return {};
}

RowStream JsonSource::Read(const Fields& columns, const Written&) {
  using Item = std::pair<Batch, ConversionReport>;
  table::RefuseBytesForText(columns, SchemaColumns(kNewestFormatVersion));
  for (const Field& column : rules_.guessed ? columns : Fields()) {
    if (MatchField(options_.schema, column.name) != nullptr)
      ForEachField({column}, [&](const Field& field, const std::string&) {
        rules_.inferred.insert(field.id);
      });
  }
  report_ = {};
  rejects_.Clear();
  const ChunkConverter convert = MakeConverter(columns, rules_);
  const auto items = MapChunks<Item>(input_, [convert](JsonChunk& chunk, const auto& emit) {
    convert(chunk, [&](Batch batch, ConversionReport report) {
      int64_t bytes = batch.Bytes();
      for (const Reject& reject : report.rows)
        bytes += std::ssize(reject.row) + std::ssize(reject.reason);
      emit({std::move(batch), std::move(report)}, bytes);
    });
  });
  return {.schema = columns::ToArrowSchema(columns),
          .next = [this, items]() -> std::optional<Batch> {
            std::optional<Item> item = items->Next();
            if (!item) {
              if (keep_) keep_(rejects_);
              return std::nullopt;
            }
            report_.Add(item->second);
            rejects_.Add(item->second.rows);
            return std::move(item->first);
          }};
}

}  // namespace calve::input
