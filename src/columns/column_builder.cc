#include "columns/column_builder.h"

#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/encoded_types.h"
#include "format/variant/variant.h"

namespace calve::columns {
namespace {

BufferPtr CopyOf(std::span<const std::byte> bytes) {
  BufferPtr buffer = Allocate(std::ssize(bytes));
  std::ranges::copy(bytes, buffer->mutable_data_as<std::byte>());
  return buffer;
}

}  // namespace

ColumnBuilder::ColumnBuilder(const Field& field)
    : type_(field.type.id == TypeId::kVariant ? VariantStorage() : field.type),
      arrow_type_(ToArrow(field.type)),
      default_(field.write_default.empty() ? nullptr : DefaultOf(field, &Field::write_default)),
      width_(type_.id == TypeId::kBoolean ? 1
                                          : std::max(0, StorageType(*arrow_type_).byte_width())),
      has_offsets_(width_ == 0 && type_.id != TypeId::kStruct),
      children_(type_.fields.begin(), type_.fields.end()) {}

void ColumnBuilder::Add(const Value& value) {
  if (const auto* unscaled = std::get_if<Int128>(&value)) return AddNumber(*unscaled);
  if (children_.empty()) return AddBytes(ToBytes(value, type_));
  const JoinedVariant variant(std::get<std::string>(value));
  AddVariant(variant.keys.bytes(), variant.value.bytes());
}

void ColumnBuilder::AddVariant(std::string_view metadata, std::string_view value) {
  for (ColumnBuilder& part : children_) {
    if (part.size() != size()) part.Resize(size());
    part.AddBytes(&part == children_.data() ? metadata : value);
  }
  EndNested();
}

void ColumnBuilder::AddNull() { Grow(size() + 1, kNull); }

void ColumnBuilder::EndNested() {
  states_.push_back(kPresent);
  if (has_offsets_) offsets_.push_back(static_cast<int32_t>(children_[0].size()));
}

void ColumnBuilder::Grow(int64_t size, State state) {
  states_.resize(size, state);
  if (const size_t bytes = size * width_; bytes > used_) {
    const size_t added = bytes - used_;
    std::memset(Extend(added), 0, added);
  } else if (width_ > 0) {
    used_ = bytes;
  }
  if (has_offsets_) offsets_.resize(size + 1, offsets_.back());
}

void ColumnBuilder::Resize(int64_t size) {
  const bool shrinks = size < this->size();
  Grow(size, default_ ? kDefault : kNull);
  if (!shrinks) return;
  if (has_offsets_ && children_.empty()) used_ = offsets_.back();
  for (ColumnBuilder& child : children_)
    child.Resize(has_offsets_ ? offsets_.back() : std::min(size, child.size()));
}

Column ColumnBuilder::Finish() {
  const int64_t nulls = size() - std::ranges::count(states_, kPresent);
  Mask present(nulls > 0 ? size() : 0);
  for (size_t i = 0; i < present.size(); ++i) present[i] = uint8_t{states_[i] == kPresent};
  Column column =
      arrow::ArrayData::Make(arrow_type_, size(), {nulls > 0 ? PackBits(present) : nullptr}, nulls);
  if (has_offsets_ && type_.id != TypeId::kUnknown)
    column->buffers.push_back(CopyOf(std::as_bytes(std::span(offsets_))));
  if (type_.id == TypeId::kBoolean) {
    column->buffers.push_back(PackBits({reinterpret_cast<const uint8_t*>(values_.data()), used_}));
  } else if (type_.id < TypeId::kUnknown) {
    column->buffers.push_back(CopyOf(std::as_bytes(std::span(values_).first(used_))));
  }
  for (ColumnBuilder& child : children_) {
    if (!has_offsets_) child.Resize(size());
    arrow::ArrayData& part = *column->child_data.emplace_back(child.Finish());
    if (!IsVariant(*arrow_type_)) continue;
    // Arrow's writers refuse a null in a required field, even where its struct is null.
    part.buffers[0] = nullptr;
    part.null_count = 0;
  }
  if (type_.id == TypeId::kMap) {
    column->child_data = {arrow::ArrayData::Make(arrow_type_->field(0)->type(), offsets_.back(),
                                                 {nullptr}, column->child_data, 0)};
  }
  if (default_) {
    std::vector<int32_t> rows(size());
    for (int32_t i = 0; i < size(); ++i) rows[i] = states_[i] == kDefault ? 0 : i + 1;
    column = Take(Concatenate({default_, column}), rows);
  }
  Resize(0);
  return column;
}

}  // namespace calve::columns
