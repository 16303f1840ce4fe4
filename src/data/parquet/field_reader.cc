#include "data/parquet/field_reader.h"

#include <algorithm>

#include "data/arrow_types.h"
#include "data/column.h"
#include "data/parquet/assemble.h"

namespace calve::pq {
namespace {

const MappedField* FindMapped(const NameMapping& mapping, const std::string& name) {
  const auto found = std::ranges::find_if(
      mapping, [&](const MappedField& field) { return std::ranges::count(field.names, name) > 0; });
  return found == mapping.end() ? nullptr : &*found;
}

// A partition's value comes before a column that only its name identifies.
void ApplyMapping(StoredField& parent, const NameMapping& mapping,
                  const std::map<int, Value>& constants) {
  for (StoredField& field : parent.children) {
    if (parent.nesting == TypeId::kList) field.name = "element";
    if (parent.nesting == TypeId::kMap)
      field.name = &field == parent.children.data() ? "key" : "value";
    const MappedField* mapped = FindMapped(mapping, field.name);
    if (mapped == nullptr) continue;
    if (mapped->id && !constants.contains(*mapped->id)) field.id = mapped->id;
    ApplyMapping(field, mapped->fields, constants);
  }
}

const StoredField* FindChild(const std::vector<StoredField>& fields, int id) {
  const auto found = std::ranges::find(fields, std::optional(id), &StoredField::id);
  return found == fields.end() ? nullptr : &*found;
}

const StoredField* FindInStructs(const std::vector<StoredField>& fields, int id) {
  for (const StoredField& field : fields) {
    if (field.id == id) return &field;
    const StoredField* inner =
        field.nesting == TypeId::kStruct ? FindInStructs(field.children, id) : nullptr;
    if (inner != nullptr) return inner;
  }
  return nullptr;
}

// Any type that a column can be read as, for when only its levels matter.
Type TypeFor(const StoredColumn& column) {
  using enum TypeId;
  if (column.scale) return Decimal(kMostDecimalDigits, *column.scale);
  constexpr std::array kTypes = {kBoolean, kInt,    kLong,   kTimestamp,
                                 kFloat,   kDouble, kBinary, kBinary};
  return Primitive(kTypes[static_cast<int>(column.physical)]);
}

}  // namespace

Source::Source(std::shared_ptr<InputFile> file, const NameMapping* mapping,
               std::map<int, Value> constants)
    : file_(std::move(file)),
      footer_(*file_),
      constants_(std::move(constants)),
      fields_(footer_.fields()) {
  if (std::ranges::any_of(fields_, [](const StoredField& field) { return field.id.has_value(); }))
    return;
  if (mapping == nullptr) {
    Fail(kUnsupported,
         "it has no field ids, and the table has no schema.name-mapping.default to find its "
         "columns by");
  }
  StoredField root{.children = std::move(fields_)};
  ApplyMapping(root, *mapping, constants_);
  fields_ = std::move(root.children);
}

const StoredField* Source::Find(int id) const { return FindInStructs(fields_, id); }

struct FieldReader::Node {
  std::optional<TypeId> nesting;
  ArrowType type;
  Nesting levels;
  Column constant;  // One row, for a field that the file lacks.
  // Of a leaf, or of a struct none of whose stored fields is read but whose nulls are needed.
  std::unique_ptr<ColumnDecoder> decoder;
  Decoded decoded;
  std::vector<Node> children;

  Node(const Source& source, int row_group, const Field& field, const StoredField* stored,
       Nesting around)
      : type(ToArrow(field.type)), levels(around) {
    if (stored == nullptr || field.type.id == TypeId::kUnknown) {
      const auto given = source.constants().find(field.id);
      const bool has_value = given != source.constants().end() || !field.initial_default.empty();
      if (field.required && !has_value && field.id != kPositionColumnId)
        Fail(kCorrupt, "it lacks the required column '{}'", field.name);
      constant = given != source.constants().end() ? ColumnOf(given->second, field.type)
                                                   : DefaultOf(field, &Field::initial_default);
      return;
    }
    nesting = stored->nesting;
    levels.definition = stored->definition;
    if (nesting != (field.type.IsNested() ? std::optional(field.type.id) : std::nullopt)) {
      Fail(kCorrupt, "it stores column '{}' as a type that is not {}", field.name,
           ToString(field.type));
    }
    const bool is_struct = nesting == TypeId::kStruct;
    for (const Field& child : field.type.fields) {
      const StoredField* match =
          is_struct ? FindChild(stored->children, child.id) : &stored->children[children.size()];
      children.emplace_back(source, row_group, child, match, is_struct ? levels : levels.Items());
    }
    if (AnyLeaf() != nullptr) return;
    const Field leaf =
        nesting ? Field{.name = field.name, .type = TypeFor(source.footer().column(stored->column))}
                : field;
    decoder = std::make_unique<ColumnDecoder>(source.file(), source.footer(), row_group,
                                              stored->column, leaf);
  }

  const Decoded* AnyLeaf() const {
    if (decoder) return &decoded;
    for (const Node& child : children) {
      if (const Decoded* leaf = child.AnyLeaf()) return leaf;
    }
    return nullptr;
  }

  void AddRanges(std::vector<ByteRange>& ranges) const {
    if (decoder) ranges.push_back(decoder->Unread());
    for (const Node& child : children) child.AddRanges(ranges);
  }

  int64_t BytesPerRow() const {
    int64_t bytes = decoder ? decoder->BytesPerRow() : 0;
    if (constant) bytes += BytesOfColumn(*constant, 0, 1);
    for (const Node& child : children) bytes += child.BytesPerRow();
    return bytes;
  }

  void Decode(int64_t first_row, int64_t rows) {
    if (decoder) decoded = decoder->Read(first_row, rows);
    for (Node& child : children) child.Decode(first_row, rows);
  }

  Column Assemble(int64_t slots) {
    if (constant) return Repeat(constant, slots);
    const bool is_list = nesting && nesting != TypeId::kStruct;
    const Column column = !nesting
                              ? AssembleLeaf(decoded, levels, type, decoder->width())
                              : (is_list ? AssembleList : AssembleStruct)(*AnyLeaf(), levels, type);
    if (column->length != slots) Fail(kCorrupt, "the parts of a nested column disagree");
    const int64_t items = is_list ? column->GetValues<int32_t>(1)[slots] : slots;
    for (Node& child : children) column->child_data.push_back(child.Assemble(items));
    if (nesting == TypeId::kMap) {
      if (column->child_data[0]->GetNullCount() > 0) Fail(kCorrupt, "a map has a null key");
      column->child_data = {
          arrow::ArrayData::Make(type->field(0)->type(), items, {nullptr}, column->child_data, 0)};
    }
    return column;
  }
};

FieldReader::FieldReader(const Source& source, int row_group, const Field& field)
    : root_(std::make_unique<Node>(source, row_group, field, FindChild(source.fields(), field.id),
                                   Nesting{})) {}

FieldReader::FieldReader(FieldReader&&) noexcept = default;

FieldReader::~FieldReader() = default;

void FieldReader::AddRanges(std::vector<ByteRange>& ranges) const { root_->AddRanges(ranges); }

int64_t FieldReader::BytesPerRow() { return root_->BytesPerRow(); }

Column FieldReader::Read(int64_t first_row, int64_t rows) {
  root_->Decode(first_row, rows);
  return root_->Assemble(rows);
}

}  // namespace calve::pq
