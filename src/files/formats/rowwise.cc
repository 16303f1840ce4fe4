#include "files/formats/rowwise.h"

#include <simdjson.h>

#include <deque>

#include "base/arithmetic.h"
#include "base/json.h"
#include "base/threads/interrupt.h"
#include "columns/column.h"

namespace calve::files {
namespace {

using columns::StoredField;
using enum TypeId;

// A few bytes of a file can stand for any number of values.
constexpr int64_t kMostWindowBytes = 1024 * kMiB;

const StoredField* StoredPart(const StoredField& parent, const Field& part, size_t position) {
  if (parent.nesting != kStruct) return &parent.children.at(position);
  return part.type.id == kUnknown ? nullptr : parent.Child(part);
}

const Fields& PartsOf(const Field& field) {
  return (field.type.id == kVariant ? VariantStorage() : field.type).fields;
}

// A builder gives its field's write default to the rows that it is told nothing of. So this puts
// there the values of the fields that the file lacks.
void SetAbsentValues(Field& field, const StoredField* stored, const columns::StoredSchema& schema) {
  if (stored == nullptr) {
    const Value* constant = schema.ConstantFor(field);
    field.write_default = field.initial_default;
    if (constant != nullptr)
      field.write_default = IsNull(*constant) ? "" : SerializeJson(ToJson(*constant, field.type));
    return;
  }
  stored->CheckNesting(field);
  // These formats have no shredding.
  if (field.type.id == kVariant &&
      (stored->children.size() != 2 || !std::ranges::all_of(PartsOf(field), [&](const Field& part) {
         return stored->Child(part) != nullptr;
       })))
    columns::FailOnStoredType(field);
  field.write_default.clear();
  for (size_t i = 0; Field& part : field.type.fields)
    SetAbsentValues(part, StoredPart(*stored, part, i++), schema);
}

void ClearRequiredFields(arrow::ArrayData& column) {
  for (const Column& child : column.child_data) ClearRequiredFields(*child);
  if (column.type->id() == arrow::Type::STRUCT && column.GetNullCount() > 0)
    columns::ClearInheritedNulls(column);
}

// Decodes runs of rows until they cover the window that is asked for.
struct Window {
  void DecodeRun(int64_t rows_if_all_absent) {
    CheckInterrupt();
    Batch run{.rows = decode ? decode() : rows_if_all_absent};
    if (run.rows <= 0) Fail(kCorrupt, "its row counts disagree");
    for (columns::ColumnBuilder& builder : builders) {
      builder.Resize(run.rows);
      ClearRequiredFields(*run.columns.emplace_back(builder.Finish()));
    }
    end += run.rows;
    runs.push_back(std::move(run));
  }

  void MoveTo(int64_t first_row, int64_t rows) {
    room = kMostWindowBytes;
    while (true) {
      for (; !runs.empty() && begin + runs.front().rows <= first_row; runs.pop_front()) {
        begin += runs.front().rows;
        room = kMostWindowBytes;
      }
      if (end >= first_row + rows) return;
      DecodeRun(rows);
    }
  }

  Column Read(size_t column, int64_t first_row, int64_t rows) const {
    std::vector<Column> pieces;
    for (int64_t at = begin; const Batch& run : runs) {
      const int64_t from = std::max(at, first_row);
      const int64_t to = std::min(at + run.rows, first_row + rows);
      if (from < to) pieces.push_back(run.columns[column]->Slice(from - at, to - from));
      at += run.rows;
    }
    return columns::Concatenate(pieces);
  }

  int64_t room = kMostWindowBytes;
  std::deque<Field> fields;
  std::deque<columns::ColumnBuilder> builders;
  std::vector<FieldSink> sinks;
  RunDecoder decode;
  std::deque<Batch> runs;  // They hold the rows from `begin` to `end`.
  int64_t begin = 0;
  int64_t end = 0;
};

struct WindowColumn final : ColumnReader {
  WindowColumn(const Window& window, size_t column) : window(window), column(column) {}

  int64_t BytesPerRow(int64_t) override {
    const Batch& run = window.runs.front();
    return columns::BytesOfColumn(*run.columns[column], 0, run.rows) / run.rows;
  }
  Column Read(int64_t first_row, int64_t rows) override {
    return window.Read(column, first_row, rows);
  }

  const Window& window;
  size_t column;
};

}  // namespace

FieldSink::FieldSink(const Field& field, const StoredField& stored, columns::ColumnBuilder& builder,
                     int64_t& room)
    : field_(&field), column_(stored.column), builder_(&builder), room_(&room) {
  const Fields& parts = PartsOf(field);
  for (size_t i = 0; i < parts.size(); ++i) {
    if (const StoredField* part = StoredPart(stored, parts[i], i))
      children_.emplace_back(parts[i], *part, builder.children()[i], room);
  }
  if (field.type.id == kMap) children_[0].is_key_ = true;
  std::ranges::sort(children_, {}, &FieldSink::column);
}

void FieldSink::Charge(size_t bytes) {
  *room_ -= static_cast<int64_t>(std::max(bytes, sizeof(int64_t)));
  if (*room_ < 0)
    Fail(kUnsupported, "a run of its rows takes more than {} MiB", kMostWindowBytes / kMiB);
}

void FieldSink::AddNull() {
  if (is_key_) Fail(kCorrupt, "a map has a null key");
  Charge(field_->type.length);
  builder_->AddNull();
}

void FieldSink::AddBoolean(bool value) {
  Require(field_->type.id == kBoolean);
  Charge(0);
  builder_->AddNumber(value);
}

void FieldSink::AddInRange(Int128 number) {
  const Type& type = field_->type;
  if (!InRange(number, type))
    Fail(kUnsupported, "a value of column '{}' is beyond the range of {}", field_->name,
         ToString(type));
  Charge(0);
  if (type.id == kDecimal) return builder_->AddNumber(number);
  if (type.id == kInt || type.id == kDate) return builder_->AddNumber(static_cast<int32_t>(number));
  builder_->AddNumber(static_cast<int64_t>(number));
}

void FieldSink::AddInteger(int64_t value) {
  Require(field_->type.IsInteger() || field_->type.IsTemporal());
  AddInRange(value);
}

void FieldSink::AddDecimal(Int128 unscaled, int scale) {
  Require(field_->type.id == kDecimal && field_->type.scale == scale);
  AddInRange(unscaled);
}

void FieldSink::AddNanos(Int128 nanos) {
  Require(field_->type.IsTemporal());
  AddInRange(FloorDivide<Int128>(nanos, field_->type.NanosPerTick()));
}

void FieldSink::AddFloating(double value, bool is_single) {
  Require(field_->type.id == kDouble || (field_->type.id == kFloat && is_single));
  Charge(0);
  if (field_->type.id == kFloat) return builder_->AddNumber(static_cast<float>(value));
  builder_->AddNumber(value);
}

void FieldSink::AddBytes(std::string_view bytes) {
  const Type& type = field_->type;
  Require((type.IsTextOrBytes() || type.IsSpatial()) &&
          (type.length == 0 || type.length == std::ssize(bytes)));
  if (type.id == kString && !simdjson::validate_utf8(bytes))
    Fail(kCorrupt, "column '{}' has text that is not UTF-8", field_->name);
  Charge(bytes.size());
  builder_->AddBytes(bytes);
}

void FieldSink::Begin() {
  // The fields were told nothing of the rows in which their struct is null.
  for (FieldSink& child : children_) {
    if (field_->type.id != kList && field_->type.id != kMap &&
        child.builder_->size() < builder_->size())
      child.builder_->Resize(builder_->size());
  }
}

void FieldSink::End() {
  Charge(0);
  builder_->EndNested();
}

void RowwiseFile::AddRowGroup(int64_t rows) {
  if (rows < 0) Fail(kCorrupt, "a part of it has {} rows", rows);
  CheckCounts({rows, first_rows_.back()});
  first_rows_.push_back(first_rows_.back() + rows);
}

OpenRowGroup RowwiseFile::Open(int row_group, const std::vector<WantedColumn>& columns) const {
  const auto window = std::make_shared<Window>();
  OpenRowGroup open{.move_to = std::bind_front(&Window::MoveTo, window)};
  for (const WantedColumn& wanted : columns) {
    Field& field = window->fields.emplace_back(wanted.field);
    const StoredField* stored = StoredPart(schema().root(), field, 0);
    SetAbsentValues(field, stored, schema());
    columns::ColumnBuilder& builder = window->builders.emplace_back(field);
    if (stored != nullptr) window->sinks.emplace_back(field, *stored, builder, window->room);
    open.columns.push_back(std::make_unique<WindowColumn>(*window, open.columns.size()));
  }
  std::ranges::sort(window->sinks, {}, &FieldSink::column);
  if (!window->sinks.empty()) window->decode = Decode(row_group, window->sinks);
  window->DecodeRun(1);  // The first run tells how large the rows are.
  return open;
}

}  // namespace calve::files
