#include "parquet/read/field_reader.h"

#include <algorithm>

#include "base/arrow_status.h"
#include "columns/arrow_types.h"
#include "columns/variant/shredding.h"
#include "columns/variant/variants.h"
#include "parquet/read/variant_layout.h"

namespace calve::parquet {
namespace {

// Returns some type that the column can be read as, for when only its levels matter.
Type TypeFor(const StoredColumn& column) {
  using enum TypeId;
  if (column.scale || column.is_unsigned)
    return Decimal(kMostDecimalDigits, column.scale.value_or(0));
  constexpr std::array kTypes = {kBoolean, kInt,    kLong,   kTimestamp,
                                 kFloat,   kDouble, kBinary, kBinary};
  return Primitive(kTypes[static_cast<int>(column.physical)]);
}

bool StartsSlot(const Decoded& leaf, int64_t entry, LevelInfo levels) {
  return leaf.repetitions[entry] <= levels.slot_repetition &&
         leaf.definitions[entry] >= levels.slot_definition;
}

// Returns for each slot whether it is not null. The mask is empty if the leaf has no levels.
Mask Presence(const Decoded& leaf, LevelInfo levels) {
  Mask present(leaf.definitions.size());
  if (leaf.repetitions.empty()) {
    std::ranges::transform(leaf.definitions, present.begin(),
                           [=](Level level) { return level >= levels.definition; });
    return present;
  }
  size_t slots = 0;
  for (int64_t i = 0; i < leaf.entries; ++i) {
    present[slots] = uint8_t{leaf.definitions[i] >= levels.definition};
    slots += StartsSlot(leaf, i, levels) ? 1 : 0;
  }
  present.resize(slots);
  return present;
}

template <size_t kWidth>
void SpreadInto(const char* dense, const Mask& present, size_t width, char* out) {
  const size_t size = kWidth > 0 ? kWidth : width;
  for (const uint8_t is_present : present) {
    if (is_present != 0) {
      std::memcpy(out, dense, size);
      dense += size;
    } else {
      std::memset(out, 0, size);
    }
    out += size;
  }
}

// Copies the non-null values, leaving a gap for each null.
columns::BufferPtr Spread(const columns::BufferPtr& dense, const Mask& present, int width) {
  columns::BufferPtr spread = columns::Allocate(std::ssize(present) * width);
  const auto spread_into = width == 4    ? SpreadInto<4>
                           : width == 8  ? SpreadInto<8>
                           : width == 16 ? SpreadInto<16>
                                         : SpreadInto<0>;
  spread_into(dense->data_as<char>(), present, width, spread->mutable_data_as<char>());
  return spread;
}

columns::BufferPtr SpreadOffsets(const columns::BufferPtr& dense, const Mask& present) {
  columns::BufferPtr spread = columns::Allocate((std::ssize(present) + 1) * 4);
  const auto* in = dense->data_as<int32_t>();
  auto* out = spread->mutable_data_as<int32_t>();
  *out++ = 0;
  for (const uint8_t is_present : present) *out++ = *(in += is_present);
  return spread;
}

// Returns the builder's buffer, shrunk to fit if more than a quarter of it is unused.
columns::BufferPtr Finish(arrow::BufferBuilder& builder) {
  const int64_t size = builder.length();
  if (size < builder.capacity() * 3 / 4) return Unwrap(builder.Finish());
  builder.UnsafeAdvance(builder.capacity() - size);  // Or Finish would clear the rest.
  return arrow::SliceBuffer(Unwrap(builder.Finish(false)), 0, size);
}

void AddListOffsets(const Decoded& any_leaf, LevelInfo levels, arrow::ArrayData& list) {
  list.buffers.push_back(columns::Allocate((list.length + 1) * 4));
  auto* offsets = list.buffers[1]->mutable_data_as<int32_t>();
  const LevelInfo of_items = levels.Items();
  int32_t items = 0;
  for (int64_t i = 0; i < any_leaf.entries; ++i) {
    *offsets = items;
    offsets += StartsSlot(any_leaf, i, levels) ? 1 : 0;
    items += StartsSlot(any_leaf, i, of_items) ? 1 : 0;
  }
  *offsets = items;
}

// Moves the values from `leaf` to `column`. The levels stay in `leaf`.
void AddValues(Decoded& leaf, const Mask& present, int width, arrow::ArrayData& column) {
  const bool has_nulls = column.null_count > 0;
  if (leaf.dictionary) {
    column.type = arrow::dictionary(arrow::int32(), column.type);
    column.dictionary = leaf.dictionary;
    width = 4;
  }
  columns::BufferPtr values = Finish(leaf.values);
  if (width == 0) {
    const columns::BufferPtr offsets = Finish(leaf.offsets);
    column.buffers.push_back(has_nulls ? SpreadOffsets(offsets, present) : offsets);
  } else if (has_nulls) {
    values = Spread(values, present, width);
  }
  column.buffers.push_back(column.type->id() == arrow::Type::BOOL
                               ? columns::PackBits(values->span_as<uint8_t>())
                               : values);
}

}  // namespace

StoredFile::StoredFile(std::shared_ptr<storage::InputFile> file, const NameMapping* mapping,
                       std::map<int, Value> constants)
    : file_(std::move(file)),
      footer_(*file_),
      schema_(footer_.fields(), mapping, std::move(constants)) {}

StoredFile::StoredFile(std::shared_ptr<storage::InputFile> file)
    : file_(std::move(file)), footer_(*file_), schema_(footer_.fields()) {}

FieldReader::FieldReader(const StoredFile& stored_file, int row_group, const Field& field,
                         bool is_compact)
    : FieldReader(stored_file, row_group, field, stored_file.schema().root().Child(field.id), {},
                  is_compact) {}

FieldReader::FieldReader(const StoredFile& stored_file, int row_group, const Field& field,
                         const StoredField* stored, LevelInfo around, bool is_compact)
    : type_(columns::ToArrow(field.type)), levels_(around) {
  if (stored == nullptr || field.type.id == TypeId::kUnknown) {
    const Value* constant = stored_file.schema().ConstantFor(field);
    constant_ = constant != nullptr ? columns::ColumnOf(*constant, field.type)
                                    : columns::DefaultOf(field, &Field::initial_default);
    return;
  }
  // Parquet's type for nothing but nulls fits any column.
  if (!stored->nesting && stored_file.footer().TypeOf(stored->column).id == TypeId::kUnknown) {
    constant_ = columns::ColumnOfNulls(type_, 1);
    return;
  }
  if (field.path || field.type.id == TypeId::kVariant) {
    *this = ForVariant(stored_file, row_group, field, *stored, around, is_compact);
    return;
  }
  kind_ = stored->nesting;
  levels_.definition = stored->definition;
  stored->CheckNesting(field);
  const bool is_struct = kind_ == TypeId::kStruct;
  for (const Field& child : field.type.fields) {
    const StoredField* match =
        is_struct ? stored->Child(child) : &stored->children[children_.size()];
    children_.push_back(
        FieldReader(stored_file, row_group, child, match, is_struct ? levels_ : levels_.Items()));
  }
  if (AnyLeaf() != nullptr) return;
  const Field leaf = kind_ ? Field{.name = field.name,
                                   .type = TypeFor(stored_file.footer().column(stored->column))}
                           : field;
  decoder_ = std::make_unique<ColumnDecoder>(stored_file.file(), stored_file.footer(), row_group,
                                             stored->column, leaf, is_compact && !kind_);
  if (field.type.id == TypeId::kDecimal && decoder_->width() == 8)
    type_ = arrow::decimal64(field.type.precision, field.type.scale);
}

FieldReader FieldReader::ForVariant(const StoredFile& stored_file, int row_group,
                                    const Field& field, const StoredField& stored, LevelInfo around,
                                    bool is_compact) {
  stored.CheckNesting({.name = field.name, .type = Primitive(TypeId::kVariant)});
  const Footer& footer = stored_file.footer();
  const VariantPath path = field.path.value_or(VariantPath());
  const auto read = [&](const Type& type, const StoredField* from) {
    return FieldReader(stored_file, row_group, {.name = field.name, .type = type}, from, around,
                       is_compact);
  };
  const auto leaf = field.path ? FindTypedLeaf(footer, row_group, stored, path.keys) : std::nullopt;
  if (leaf && field.type.IsScalar() && columns::PathTakes(field.type.id, leaf->type.id)) {
    FieldReader reader = read(leaf->type, leaf->field);
    if (leaf->type != field.type) reader.finish_ = columns::LongsToDoubles;
    return reader;
  }
  // The field that this one complements has read just the leaf.
  const bool is_leaf_taken = leaf && columns::PathTakes(path.except, leaf->type.id);
  if (is_leaf_taken && leaf->is_complete) return read(Primitive(TypeId::kUnknown), nullptr);
  const VariantColumns along = ColumnsAlong(footer, stored, path.keys, !is_leaf_taken);
  FieldReader reader = read(along.type, &stored);
  Field rest = field;
  if (field.path) rest.path = {along.further, is_leaf_taken ? TypeId::kUnknown : path.except};
  reader.finish_ = [along, rest](const Column& shredded) {
    const Column variants = columns::Unshred(shredded, along.type, along.node);
    return rest.path ? columns::Extract(*variants, rest) : variants;
  };
  return reader;
}

const Decoded* FieldReader::AnyLeaf() const {
  if (decoder_) return &decoded_;
  for (const FieldReader& child : children_) {
    if (const Decoded* leaf = child.AnyLeaf()) return leaf;
  }
  return nullptr;
}

void FieldReader::AddRanges(std::vector<storage::ByteRange>& ranges) const {
  if (decoder_) ranges.push_back(decoder_->Unread());
  for (const FieldReader& child : children_) child.AddRanges(ranges);
}

int64_t FieldReader::BytesPerRow(int64_t first_row) {
  int64_t bytes = decoder_ ? decoder_->BytesPerRow(first_row) : 0;
  if (constant_) bytes += columns::BytesOfColumn(*constant_, 0, 1);
  for (FieldReader& child : children_) bytes += child.BytesPerRow(first_row);
  return bytes;
}

Column FieldReader::Read(int64_t first_row, int64_t rows) {
  Decode(first_row, rows);
  return Assemble(rows);
}

Column FieldReader::Pick(int64_t first_row, std::span<const int32_t> rows) {
  decoded_ = decoder_->Pick(first_row, rows);
  return Assemble(std::ssize(rows));
}

void FieldReader::Decode(int64_t first_row, int64_t rows) {
  if (decoder_) decoded_ = decoder_->Read(first_row, rows);
  for (FieldReader& child : children_) child.Decode(first_row, rows);
}

Column FieldReader::Assemble(int64_t slots) {
  return finish_ ? finish_(AssembleStored(slots)) : AssembleStored(slots);
}

Column FieldReader::AssembleStored(int64_t slots) {
  if (constant_) return columns::Repeat(constant_, slots);
  const Decoded& leaf = *AnyLeaf();
  const Mask present = Presence(leaf, levels_);
  if ((leaf.definitions.empty() ? leaf.entries : std::ssize(present)) != slots)
    Fail(kCorrupt, "the parts of a nested column disagree");
  const int64_t nulls = std::ranges::count(present, 0);
  Column column = arrow::ArrayData::Make(type_, slots,
                                         {nulls > 0 ? columns::PackBits(present) : nullptr}, nulls);
  int64_t items = slots;
  if (!kind_) {
    AddValues(decoded_, present, decoder_->width(), *column);
  } else if (kind_ != TypeId::kStruct) {
    AddListOffsets(leaf, levels_, *column);
    items = column->GetValues<int32_t>(1)[slots];
  }
  for (FieldReader& child : children_) column->child_data.push_back(child.Assemble(items));
  if (kind_ == TypeId::kStruct && column->null_count > 0) columns::ClearInheritedNulls(*column);
  if (kind_ == TypeId::kMap) {
    if (column->child_data[0]->GetNullCount() > 0) Fail(kCorrupt, "a map has a null key");
    column->child_data = {
        arrow::ArrayData::Make(type_->field(0)->type(), items, {nullptr}, column->child_data, 0)};
  }
  return column;
}

}  // namespace calve::parquet
