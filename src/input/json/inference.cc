#include "input/json/inference.h"

#include <algorithm>
#include <unordered_map>

#include "columns/typing/conform.h"
#include "format/validity.h"
#include "input/json/row_parser.h"

namespace calve::input {
namespace {

using enum TypeId;
using columns::Kinds;
using columns::Shape;

// Further members are skipped: unless the object is a map, it already has too many for any table.
constexpr size_t kMostMembers = kMostFields + kMostInferredFields + 1;

// Names that fold to the same text mean one column, unless one row has both.
std::string Fold(const std::string& name) { return EscapeReserved(Lower(name)); }

class ShapeReader {
 public:
  void ReadObject(JsonObject object, int depth) {
    ++objects_;
    size_t expected = 0;
    ForEachMember(object, [&](std::string_view key, JsonValue value) {
      if (expected >= members_.size() || members_[expected].name != key) expected = PositionOf(key);
      if (expected == kMostMembers) return SkipValue(value, depth + 1);
      Member& member = members_[expected++];
      Spellings& spellings = *member.spellings;
      if (spellings.last_object == objects_ && spellings.last_member != expected)
        spellings.has_case_variant = true;
      spellings.last_object = objects_;
      spellings.last_member = expected;
      member.reader->Read(value, depth + 1);
    });
  }

  Shape Finish() const {
    Shape shape = values_;
    for (const Member& member : members_) {
      Shape& finished = shape.members.emplace_back(member.reader->Finish());
      finished.name = member.name;
      finished.has_case_variant = member.spellings->has_case_variant;
    }
    if (items_) shape.items = {items_->Finish()};
    return shape;
  }

 private:
  // State that members share if their names fold to the same text.
  struct Spellings {
    int64_t last_object = 0;
    size_t last_member = 0;
    bool has_case_variant = false;
  };

  struct Member {
    std::string name;
    Spellings* spellings;
    std::unique_ptr<ShapeReader> reader;
  };

  void Read(JsonValue value, int depth) {
    CheckDepth(depth);
    if (FirstCharacter(value) == '{') {
      values_.kinds |= columns::kObjects;
      ReadObject(value.get_object(), depth);
    } else if (FirstCharacter(value) == '[') {
      values_.kinds |= columns::kArrays;
      if (!items_) items_ = std::make_unique<ShapeReader>();
      for (auto item : value.get_array()) items_->Read(item.value(), depth + 1);
    } else {
      const Scalar scalar = ReadScalar(value);
      const Kinds kind = KindOf(scalar);
      values_.kinds |= kind;
      if ((kind & columns::kNumbers & ~columns::kNans) != 0) values_.digits.Add(scalar.text);
    }
  }

  size_t PositionOf(std::string_view key) {
    const std::string name(key);
    if (const auto found = positions_.find(name); found != positions_.end()) return found->second;
    if (members_.size() == kMostMembers) return kMostMembers;
    members_.push_back({name, &spellings_[Fold(name)], std::make_unique<ShapeReader>()});
    return positions_[name] = members_.size() - 1;
  }

  Shape values_;
  int64_t objects_ = 0;
  std::vector<Member> members_;
  std::unordered_map<std::string, size_t> positions_;
  std::unordered_map<std::string, Spellings> spellings_;
  std::unique_ptr<ShapeReader> items_;
};

// Returns the members, merging those whose names differ only in case under the first spelling.
std::vector<Shape> FoldedMembers(const Shape& shape) {
  std::set<std::string> twinned;
  for (const Shape& member : shape.members) {
    if (member.has_case_variant) twinned.insert(Fold(member.name));
  }
  std::vector<Shape> folded;
  std::unordered_map<std::string, size_t> positions;
  for (const Shape& member : shape.members) {
    const std::string fold = Fold(member.name);
    const auto [known, is_new] = positions.try_emplace(fold, folded.size());
    if (is_new || twinned.contains(fold)) {
      folded.push_back(member);
      folded.back().has_case_variant = twinned.contains(fold);
    } else {
      folded[known->second].Merge(member);
    }
  }
  return folded;
}

struct Inference {
  const bool nanos;
  Tolerances& tolerances;
  table::FieldPath path;
  size_t added = 0;

  void AddFields(Fields& fields, const Shape& shape, const Fields& declared) {
    const Fields existing = fields;
    const columns::FieldMatcher matcher(existing);
    for (const Shape& member : FoldedMembers(shape)) {
      const std::string name = path.empty() ? EscapeReserved(member.name) : member.name;
      const Field* match = matcher.Match(member.name);
      // Of two spellings in one row, only the exact one is the existing column.
      if (match != nullptr && member.has_case_variant && match->name != name &&
          match->name != member.name &&
          std::ranges::count(shape.members, match->name, &Shape::name) > 0)
        match = nullptr;
      if (match == nullptr && (name.empty() || std::ranges::count(fields, name, &Field::name) > 0))
        continue;
      path.push_back(match != nullptr ? match->name : name);
      if (match != nullptr) {
        Extend(fields[match - existing.data()].type, member);
      } else {
        if (++added > kMostInferredFields) {
          Fail(kInvalid,
               "the rows have more than {} different fields; if an object's keys are data, "
               "declare it as a map in the columns",
               kMostInferredFields);
        }
        const Field* given = MatchField(declared, member.name);
        fields.push_back({.name = name, .type = given != nullptr ? given->type : Infer(member)});
      }
      path.pop_back();
    }
  }

  void Extend(Type& type, const Shape& shape) {
    if (type.id == kStruct) AddFields(type.fields, shape, {});
    if (type.id != kList && type.id != kMap) return;
    path.push_back(type.fields.back().name);
    Shape held;
    for (const Shape& some : type.id == kList ? shape.items : shape.members) held.Merge(some);
    Extend(type.fields.back().type, held);
    path.pop_back();
  }

  Type Infer(const Shape& shape) {
    Type type = columns::TypeOf(shape, nanos);
    Kinds tolerated = 0;
    for (Kinds kind = 1; kind < columns::kAllKinds; kind <<= 1) {
      const Shape with_kind{.kinds = shape.kinds | kind, .digits = shape.digits};
      if (columns::TypeOf(with_kind, nanos) == type) tolerated |= kind;
    }
    // A decimal's type depends on the digits of all values, so no guess from the first rows holds.
    if (type.id == kDecimal) tolerated = 0;
    if (type.id == kStruct) AddFields(type.fields, shape, {});
    if (type.id == kList) {
      path.emplace_back("element");
      type.fields[0].type = Infer(shape.items.at(0));
      path.pop_back();
    }
    // Parquet has no struct without fields.
    const bool empty = type.id == kStruct && type.fields.empty();
    tolerances[path] = empty ? 0 : tolerated;
    return empty ? Primitive(kString) : type;
  }
};

}  // namespace

Shape ShapeOf(JsonChunk& chunk) {
  ShapeReader reader;
  RowParser().ForEachRow(chunk, [&](JsonObject row) { reader.ReadObject(row, 0); });
  return reader.Finish();
}

Fields AddInferredFields(Fields columns, const Shape& shape, const Fields& declared, bool nanos,
                         Tolerances& tolerances) {
  Inference{nanos, tolerances}.AddFields(columns, shape, declared);
  return columns;
}

}  // namespace calve::input
