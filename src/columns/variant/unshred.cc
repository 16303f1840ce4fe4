#include <algorithm>
#include <unordered_map>

#include "columns/column_builder.h"
#include "columns/variant/shredding.h"
#include "columns/variant/variants.h"

namespace calve::columns {
namespace {

using enum TypeId;

// A struct's field and its values. Their rows count like the struct's.
struct Part {
  Column column;
  const Type* type = nullptr;

  Part operator[](std::string_view name) const {
    const auto found = std::ranges::find(type->fields, name, &Field::name);
    if (type->id != kStruct || found == type->fields.end()) return {};
    const int position = static_cast<int>(found - type->fields.begin());
    return {Descend(column, {&position, 1}), &found->type};
  }

  bool Has(int64_t row) const { return column && IsValid(*column, row); }
};

// The metadata of the row at hand. Most rows have the same as the one before.
struct RowKeys {
  void MoveTo(std::string_view metadata) {
    if (version > 0 && metadata == keys.bytes()) return;
    keys = VariantKeys(metadata);
    ids.clear();
    ++version;
  }

  uint32_t IdOf(std::string_view key) {
    for (uint32_t id = ids.empty() ? keys.size() : 0; id-- > 0;) ids[keys[id]] = id;
    const auto found = ids.find(key);
    if (found == ids.end()) Fail(kCorrupt, "a variant's metadata lacks its shredded key '{}'", key);
    return found->second;
  }

  VariantKeys keys;
  std::unordered_map<std::string_view, uint32_t> ids;
  int64_t version = 0;
};

class Node {
 public:
  explicit Node(const Part& node, std::string_view key = {})
      : key_(key), value_(node[kValueField]), typed_(node[kTypedField]) {
    if ((!value_.column && !typed_.column) || (value_.column && value_.type->id != kBinary))
      Fail(kCorrupt, "a variant is not stored as a binary value and a typed_value");
    if (!typed_.column) return;
    const Type& type = *typed_.type;
    if (type.id == kList)
      children_.emplace_back(Part{typed_.column->child_data[0], &type.fields[0].type});
    for (const Field& field : type.fields) {
      if (type.id == kStruct) children_.emplace_back(typed_[field.name], field.name);
    }
    std::ranges::sort(children_, {}, &Node::key_);
    if (children_.empty() && (!type.IsScalar() || type.id == kFixed))
      Fail(kCorrupt, "a variant is shredded as {}, which the spec does not allow", ToString(type));
  }

  bool Has(int64_t row) const { return value_.Has(row) || typed_.Has(row); }

  void Add(int64_t row, RowKeys& keys, VariantBuilder& out) {
    if (!typed_.Has(row))
      return value_.Has(row) ? out.AddEncoded(ValueIn(row, keys).bytes()) : out.AddNull();
    if (typed_.type->id == kStruct) return AddObject(row, keys, out);
    if (value_.Has(row)) Fail(kCorrupt, "a variant has both a value and a typed_value");
    if (typed_.type->id == kString) return out.AddString(ByteStrings(*typed_.column)[row]);
    if (typed_.type->id != kList) return out.Add(ValueAt(*typed_.column, row), *typed_.type);
    const Numbers<int32_t> offsets(*typed_.column);
    out.Begin();
    for (int64_t item = offsets[row]; item < offsets[row + 1]; ++item) {
      out.Item();
      children_[0].Add(item, keys, out);
    }
    out.EndArray();
  }

 private:
  Variant ValueIn(int64_t row, const RowKeys& keys) const {
    return {keys.keys, ByteStrings(*value_.column)[row]};
  }

  void AddObject(int64_t row, RowKeys& keys, VariantBuilder& out) {
    out.Begin();
    if (value_.Has(row)) {
      const Variant rest = ValueIn(row, keys);
      if (rest.kind() != Variant::kObject)
        Fail(kCorrupt, "a variant has shredded fields, but its value is no object");
      rest.ForEach([&](uint32_t id, const Variant& child) {
        const std::string_view key = keys.keys[id];
        if (std::ranges::binary_search(children_, key, {}, &Node::key_))
          Fail(kCorrupt, "a variant has the shredded field '{}' in its value too", key);
        out.Member(id, key);
        out.AddEncoded(child.bytes());
      });
    }
    for (Node& member : children_) {
      if (!member.Has(row)) continue;
      if (std::exchange(member.version_, keys.version) != keys.version)
        member.id_ = keys.IdOf(member.key_);
      out.Member(member.id_, member.key_);
      member.Add(row, keys, out);
    }
    out.EndObject();
  }

  std::string_view key_;
  Part value_;
  Part typed_;
  std::vector<Node> children_;
  uint32_t id_ = 0;  // That of the key, in the metadata of this version.
  int64_t version_ = 0;
};

}  // namespace

Column Unshred(const Column& shredded, const Type& type, const Strings& keys) {
  Part part{shredded, &type};
  const Part metadata = part[kMetadataField];
  if (!metadata.column || metadata.type->id != kBinary) Fail(kCorrupt, "a variant has no metadata");
  for (const std::string& key : keys) part = part[kTypedField][key];
  Node node(part);
  const ByteStrings dictionaries(*metadata.column);
  RowKeys row_keys;
  VariantBuilder value;
  ColumnBuilder out({.type = Primitive(kVariant)});
  for (int64_t row = 0; row < shredded->length; ++row) {
    if (keys.empty() ? !IsValid(*shredded, row) : !node.Has(row)) {
      out.AddNull();
      continue;
    }
    row_keys.MoveTo(dictionaries[row]);
    value.Clear();
    node.Add(row, row_keys, value);
    out.AddVariant(row_keys.keys.bytes(), value.value());
  }
  return out.Finish();
}

}  // namespace calve::columns
