#include "input/parquet/parquet_file.h"

#include <arrow/util/decimal.h>
#include <arrow/util/float16.h>
#include <simdjson.h>

#include <algorithm>

#include "base/threads/interrupt.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/column_builder.h"
#include "columns/typing/conversion.h"
#include "columns/typing/typing.h"
#include "parquet/read/geoparquet.h"

namespace calve::input {
namespace {

using enum TypeId;

constexpr int64_t kBatchBytes = 8 * kMiB;
constexpr int64_t kMostBatchRows = 64 * kKiB;

Type Fixed(int length) { return {.id = kFixed, .length = length}; }
const char* BytesIn(const Value& value) { return std::get<std::string>(value).data(); }

Value FromInt96(const Value& value, const Type& type) {
  const Int128 nanos = parquet::NanosOfInt96(std::get<std::string>(value));
  const auto seconds = FloorDivide<Int128>(nanos, kNanosPerSecond);
  const Moment moment{.seconds = static_cast<int64_t>(seconds),
                      .nanos = static_cast<int64_t>(nanos - (seconds * kNanosPerSecond))};
  if (type.id != kString) return columns::FitMoment(moment, type);
  return Format("{}.{:09}", FormatTimestamp(moment.seconds, 1), moment.nanos);
}

Value FromNanosOfDay(const Value& value, const Type& type) {
  const int64_t nanos = std::get<int64_t>(value);
  if (type.id == kString) return FormatTimeOfDay(nanos, kNanosPerSecond);
  return nanos % 1000 == 0 ? FromInteger(nanos / 1000, type) : Value{};
}

Value FromFloat16(const Value& value, const Type&) {
  return arrow::util::Float16::FromBits(Load<uint16_t>(BytesIn(value))).ToDouble();
}

Value FromInterval(const Value& value, const Type&) {
  const auto part = [&](int index) { return Load<uint32_t>(BytesIn(value) + (4 * index)); };
  return Format("P{}M{}DT{}.{:03}S", part(0), part(1), part(2) / 1000, part(2) % 1000);
}

Value FromDuration(arrow::TimeUnit::type unit, const Value& value, const Type&) {
  const std::string seconds =
      ToText(Int128{std::get<int64_t>(value)}, Decimal(kMostDecimalDigits, 3 * unit));
  const size_t end =
      unit == arrow::TimeUnit::SECOND ? seconds.size() : seconds.find_last_not_of('0') + 1;
  return Format("PT{}S", seconds.substr(0, end - size_t{seconds[end - 1] == '.'}));
}

Value FromWideDecimal(int scale, const Value& value, const Type& type) {
  const auto& bytes = std::get<std::string>(value);
  const auto number = arrow::Decimal256::FromBigEndian(
      reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int32_t>(bytes.size()));
  if (!number.ok()) Fail(kInvalid, "a Parquet decimal has {} bytes, not 1 to 32", bytes.size());
  return FromText(number->ToString(scale), type);
}

bool IsUtf8(const arrow::ArrayData& column) {
  const columns::ByteStrings texts(column);
  const std::string_view all(texts.data + texts.offsets[0],
                             texts.data + texts.offsets[column.length]);
  for (int64_t row = 0; row < column.length; ++row) {
    if (!texts[row].empty() && IsUtf8Continuation(texts[row][0])) return false;
  }
  return simdjson::validate_utf8(all);
}

Column IndexValues(const parquet::RangeIndex& index, int64_t first_row, int64_t rows) {
  columns::ColumnBuilder builder({.type = Primitive(kLong)});
  for (int64_t row = first_row; row < first_row + rows; ++row)
    builder.AddNumber(static_cast<int64_t>(index.start + (Int128{row} * index.step)));
  return builder.Finish();
}

}  // namespace

ParquetFile::ParquetFile(const storage::SourceFile& file, bool binary_as_string,
                         const Fields* columns)
    : name_(file.name), source_(WithParseContext(name_, [&] {
        return std::make_unique<parquet::StoredFile>(file.open());
      })) {
  for (const parquet::StoredField& stored : source_->schema().root().children)
    columns_.push_back(Describe(stored, binary_as_string));
  if (const auto original = source_->footer().OriginalSchema())
    NoteOriginalTypes(columns_, original->fields());
  WithParseContext(name_, [&] { NoteGeoParquetTypes(source_->footer(), columns_); });
  index_ = WithParseContext(name_, [&] { return parquet::NamedRangeIndexOf(source_->footer()); });
  if (index_)
    columns_.push_back({.id = kPositionColumnId, .name = index_->name, .type = Primitive(kLong)});
  if (columns == nullptr) ChooseTypes(columns_);
  if (columns != nullptr) columns_ = *columns;
}

Field ParquetFile::Describe(const parquet::StoredField& stored, bool binary_as_string) {
  Field field{.id = stored.id.value(), .name = stored.name};
  if (stored.is_variant) {
    field.type = Primitive(kVariant);
    return field;
  }
  if (stored.nesting) {
    field.type.id = *stored.nesting;
    Fields& children = field.type.fields;
    for (const parquet::StoredField& child : stored.children)
      children.push_back(Describe(child, binary_as_string));
    if (stored.nesting == kList) children[0].name = "element";
    if (stored.nesting != kMap) return field;
    children[0].name = "key";
    children[0].required = true;
    children[1].name = "value";
    return field;
  }
  field.type = source_->footer().TypeOf(stored.column);
  if (binary_as_string && field.type.id == kBinary) field.type.id = kString;
  const std::string& name = field.type.name;
  const Type text = Primitive(kString);
  if (name == "int96")
    encoded_[field.id] = {
        Fixed(12), {Primitive(kTimestamp), Primitive(kTimestampNs), text}, FromInt96};
  if (name == "time_ns")
    encoded_[field.id] = {Primitive(kLong), {Primitive(kTime), text}, FromNanosOfDay};
  if (name == "float16") encoded_[field.id] = {Fixed(2), {Primitive(kFloat)}, FromFloat16};
  if (name == "interval") encoded_[field.id] = {Fixed(12), {text}, FromInterval};
  if (name == "decimal256") {
    const int scale = source_->footer().column(stored.column).scale.value();
    encoded_[field.id] = {Primitive(kBinary),
                          {Decimal(kMostDecimalDigits, std::min(scale, kMostDecimalDigits)), text},
                          std::bind_front(FromWideDecimal, scale)};
  }
  return field;
}

void ParquetFile::NoteOriginalTypes(Fields& fields, const arrow::FieldVector& originals) {
  for (size_t i = 0; i < fields.size() && fields.size() == originals.size(); ++i) {
    Field& field = fields[i];
    const arrow::DataType& original = *originals[i]->type();
    NoteOriginalTypes(field.type.fields, original.id() == arrow::Type::MAP
                                             ? original.field(0)->type()->fields()
                                             : original.fields());
    if (field.type.id != kLong) continue;
    const std::string extension = original.id() == arrow::Type::EXTENSION
                                      ? original.ToString()
                                      : columns::MetadataOf(*originals[i], "ARROW:extension:name");
    if (!extension.empty()) field.type = {.id = kForeign, .name = extension};
    if (const auto* duration = dynamic_cast<const arrow::DurationType*>(&original)) {
      encoded_[field.id] = {
          Primitive(kLong), {Primitive(kString)}, std::bind_front(FromDuration, duration->unit())};
    }
  }
}

void ParquetFile::ChooseTypes(Fields& fields) {
  for (Field& field : fields) {
    ChooseTypes(field.type.fields);
    if (!encoded_.contains(field.id)) continue;
    const std::vector<Type>& choices = encoded_.at(field.id).choices;
    for (const Type& choice : choices) {
      field.type = choice;
      try {
        for (int group = 0; &choice != &choices.back() && group < row_groups(); ++group)
          Read(group, Project(columns_, {field.id}), [](const Batch&) {});
        break;
      } catch (const columns::ConversionError&) {
        continue;
      }
    }
  }
}

Field ParquetFile::AsStored(Field field) const {
  if (encoded_.contains(field.id)) field.type = encoded_.at(field.id).stored;
  for (Field& child : field.type.fields) child = AsStored(std::move(child));
  return field;
}

Column ParquetFile::Decode(const Column& column, const Field& field) const {
  if (field.type.IsNested()) {
    const Column copy = column->Copy();
    if (field.type.id == kMap) copy->child_data[0] = copy->child_data[0]->Copy();
    std::vector<Column>& children =
        (field.type.id == kMap ? copy->child_data[0] : copy)->child_data;
    for (size_t i = 0; i < children.size(); ++i)
      children[i] = Decode(children[i], field.type.fields[i]);
    return columns::ToExactType(copy, columns::ToArrow(field.type));
  }
  const auto encoded = encoded_.find(field.id);
  if (encoded == encoded_.end()) {
    if (field.type.id == kString && !IsUtf8(*column))
      Fail(kInvalid, "{}: the text in column '{}' is not UTF-8", name_, field.name);
    return column;
  }
  columns::ColumnBuilder builder(field);
  for (int64_t row = 0; row < column->length; ++row) {
    const Value stored = columns::ValueAt(*column, row);
    const Value value = IsNull(stored) ? Value{} : encoded->second.decode(stored, field.type);
    if (IsNull(value) && !IsNull(stored))
      throw columns::ConversionError(name_ + " changed while it was read", "");
    IsNull(value) ? builder.AddNull() : builder.Add(value);
  }
  return builder.Finish();
}

void ParquetFile::Read(int row_group, const Fields& wanted,
                       const std::function<void(Batch)>& emit) const {
  std::vector<parquet::FieldReader> readers;
  std::shared_ptr<void> expected;
  const int64_t step = WithParseContext(name_, [&] {
    std::vector<storage::ByteRange> ranges;
    for (const Field& field : wanted)
      readers.emplace_back(*source_, row_group, AsStored(field)).AddRanges(ranges);
    expected = source_->file().Prefetch(ranges);
    int64_t row_bytes = 1;
    for (parquet::FieldReader& reader : readers) row_bytes += reader.BytesPerRow(0);
    return std::clamp<int64_t>(kBatchBytes / row_bytes, 1, kMostBatchRows);
  });
  const int64_t rows = source_->footer().Rows(row_group);
  for (int64_t row = 0; row < rows; row += step) {
    CheckInterrupt();
    Batch batch{.rows = std::min(step, rows - row)};
    for (size_t i = 0; i < wanted.size(); ++i) {
      const Column stored =
          index_ && wanted[i].id == kPositionColumnId
              ? IndexValues(*index_, source_->footer().FirstRow(row_group) + row, batch.rows)
              : WithParseContext(name_, [&] { return readers[i].Read(row, batch.rows); });
      batch.columns.push_back(Decode(stored, wanted[i]));
    }
    emit(std::move(batch));
  }
}

}  // namespace calve::input
