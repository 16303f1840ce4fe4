#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "columns/column_builder.h"
#include "columns/variant/shredding.h"
#include "columns/variant/variants.h"

namespace calve::columns {
namespace {

using enum TypeId;

// A key is shredded if one in kRarest rows has it. Each costs every file two columns.
constexpr int64_t kRarest = 10;
constexpr size_t kMostShreddedKeys = 200;
constexpr int kMostShreddedDepth = 8;
constexpr int kShreddedDigits = 18;

// What the sampled rows have at one path.
struct Census {
  void Add(const Variant& variant, int depth) {
    if (variant.kind() == Variant::kNull) return;
    ++count;
    ++by_type[{variant.type_id(), variant.scale()}];
    if (variant.kind() != Variant::kObject || depth == kMostShreddedDepth) return;
    variant.ForEach([&](uint32_t id, const Variant& child) {
      members[std::string(variant.keys()[id])].Add(child, depth + 1);
    });
  }

  int64_t count = 0;
  std::map<std::pair<format::TypeId, int>, int64_t> by_type;  // With a decimal's scale.
  std::map<std::string, Census> members;
};

Field PartField(std::string name, Type type, bool required = false) {
  return {.id = -1, .name = std::move(name), .type = std::move(type), .required = required};
}

class Chooser {
 public:
  explicit Chooser(int64_t rows) : fewest_rows_(CeilDivide(rows, kRarest)) {}

  std::optional<Type> TypedFor(const Census& census) {
    if (census.count == 0) return std::nullopt;
    const auto count_of = [](const auto& entry) { return entry.second; };
    const auto [id, scale] = std::ranges::max_element(census.by_type, {}, count_of)->first;
    if (id == kStruct) return StructFor(census);
    if (id == kDecimal && scale <= kShreddedDigits) return Decimal(kShreddedDigits, scale);
    constexpr std::array kShredded = {kBoolean, kLong,      kDouble,     kString,
                                      kDate,    kTimestamp, kTimestampTz};
    return std::ranges::count(kShredded, id) > 0 ? std::optional(Primitive(id)) : std::nullopt;
  }

 private:
  std::optional<Type> StructFor(const Census& census) {
    std::vector<const std::pair<const std::string, Census>*> frequent;
    for (const auto& member : census.members) {
      if (member.second.count >= fewest_rows_) frequent.push_back(&member);
    }
    std::ranges::stable_sort(frequent, std::greater(),
                             [](auto* member) { return member->second.count; });
    Fields nodes;
    std::set<std::string> names;
    for (const auto* member : frequent) {
      // Other engines find a column by its dotted name, some of them in any letter case.
      const std::string& key = member->first;
      if (keys_ == kMostShreddedKeys || key.empty() || Contains(key, '.') ||
          !names.insert(Lower(key)).second)
        continue;
      ++keys_;
      if (const std::optional<Type> typed = TypedFor(member->second)) {
        nodes.push_back(PartField(
            key,
            StructOf({PartField(kValueField, Primitive(kBinary)), PartField(kTypedField, *typed)}),
            true));
      }
    }
    std::ranges::sort(nodes, {}, &Field::name);
    return nodes.empty() ? std::nullopt : std::optional(StructOf(nodes));
  }

  int64_t fewest_rows_;
  size_t keys_ = 0;
};

// Returns the builder, with nulls for the rows in which a struct around it was null.
ColumnBuilder& At(ColumnBuilder& builder, int64_t row) {
  if (builder.size() != row) builder.Resize(row);
  return builder;
}

bool AddTyped(const Variant& variant, const Type& type, ColumnBuilder& out) {
  if (variant.type_id() != type.id || variant.scale() != type.scale) return false;
  if (type.id == kDecimal) {
    if (!InRange(variant.integer(), type)) return false;
    out.AddNumber(variant.integer());
  } else if (type.id == kLong) {
    out.AddNumber(static_cast<int64_t>(variant.integer()));
  } else if (type.id == kBoolean) {
    out.AddNumber(variant.kind() == Variant::kTrue);
  } else {
    out.AddBytes(variant.payload());
  }
  return true;
}

class Shredder {
 public:
  // The last two fields of the node are `value` and `typed_value`.
  Shredder(const Type& node, ColumnBuilder& builder)
      : type_(node.fields.back().type),
        builder_(builder),
        value_(builder.children()[node.fields.size() - 2]),
        typed_(builder.children().back()) {
    for (const Field& field : type_.fields)
      members_.emplace_back(field.type, typed_.children()[members_.size()]);
  }

  void Add(const Variant& variant, int64_t row) {
    if (type_.id == kStruct && variant.kind() == Variant::kObject)
      AddObject(variant, row);
    else if (type_.id == kStruct || !AddTyped(variant, type_, At(typed_, row)))
      At(value_, row).AddBytes(variant.bytes());
    At(builder_, row).EndNested();
  }

 private:
  void AddObject(const Variant& object, int64_t row) {
    rest_.Clear();
    rest_.Begin();
    bool has_rest = false;
    size_t next = 0;  // Both have their keys in order, so this is most often the one.
    object.ForEach([&](uint32_t id, const Variant& child) {
      const std::string_view key = object.keys()[id];
      const Fields& fields = type_.fields;
      if (next >= fields.size() || fields[next].name != key)
        next = std::ranges::lower_bound(fields, key, std::less(), &Field::name) - fields.begin();
      if (next < fields.size() && fields[next].name == key) {
        if (members_[next].builder_.size() > row)
          Fail(kInvalid, "a variant has the key '{}' twice", key);
        return members_[next++].Add(child, row);
      }
      has_rest = true;
      rest_.Member(id, key);
      rest_.AddEncoded(child.bytes());
    });
    for (Shredder& member : members_) {
      if (member.builder_.size() <= row) At(member.builder_, row).EndNested();
    }
    At(typed_, row).EndNested();
    if (!has_rest) return;
    rest_.EndObject();
    if (const auto& key = rest_.repeated_key())
      Fail(kInvalid, "a variant has the key '{}' twice", *key);
    At(value_, row).AddBytes(rest_.value());
  }

  const Type& type_;
  ColumnBuilder& builder_;
  ColumnBuilder& value_;
  ColumnBuilder& typed_;
  std::vector<Shredder> members_;
  VariantBuilder rest_;
};

}  // namespace

Type ChooseShredding(const std::vector<Column>& variants, int64_t sample_rows) {
  int64_t rows = 0;
  for (const Column& column : variants) rows += column->length - column->GetNullCount();
  Census census;
  // The golden ratio spreads the sample evenly, whatever period the rows have.
  constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
  const uint64_t share =
      rows <= sample_rows ? UINT64_MAX : UINT64_MAX / static_cast<uint64_t>(rows) * sample_rows;
  for (uint64_t turn = 0; const Column& column : variants) {
    Variants values(*column);
    for (int64_t row = 0; row < column->length && sample_rows > 0; ++row) {
      if (IsValid(*column, row) && turn++ * kGolden <= share) census.Add(values[row], 0);
    }
  }
  const std::optional<Type> typed = Chooser(census.count).TypedFor(census);
  Type type = VariantStorage();
  if (!typed) return type;
  type.fields[1].required = false;
  type.fields.push_back(PartField(kTypedField, *typed));
  return type;
}

Column Shred(const arrow::ArrayData& variants, const Type& type) {
  if (type == VariantStorage()) return variants.Copy();
  ColumnBuilder builder({.type = type});
  Shredder shredder(type, builder);
  Variants values(variants);
  for (int64_t row = 0; row < variants.length; ++row) {
    if (!IsValid(variants, row)) continue;
    const Variant variant = values[row];
    At(builder.children()[0], row).AddBytes(variant.keys().bytes());
    shredder.Add(variant, row);
  }
  builder.Resize(variants.length);
  return builder.Finish();
}

}  // namespace calve::columns
