#include "format/schema/schema.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <utility>

#include "base/arithmetic.h"
#include "base/fail.h"
#include "base/time/calendar.h"

namespace calve::inline format {
namespace {

using enum TypeId;

// In the order of TypeId. The two types with parameters have no name of their own.
constexpr std::array<const char*, static_cast<size_t>(kUnknown) + 1> kNames = {
    "boolean", "int",       "long",        "float",        "double",         nullptr,  "date",
    "time",    "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns", "string", "uuid",
    nullptr,   "binary",    "variant",     "geometry",     "geography",      "unknown"};
constexpr std::array<std::string_view, 5> kEdgeNames = {"spherical", "vincenty", "thomas",
                                                        "andoyer", "karney"};

// The numbers in "NAME(1, 2)", where `open` is "NAME(".
std::vector<int> Parameters(std::string_view text, std::string_view open, char close) {
  if (!text.starts_with(open) || !text.ends_with(close)) return {};
  std::vector<int> numbers;
  for (const auto& part : Split(text.substr(open.size(), text.size() - open.size() - 1), ',')) {
    numbers.push_back(ParseNumber<int>(Trim(part)).value_or(-1));
  }
  return numbers;
}

// Reads "geometry(CRS)" or "geography(CRS, EDGES)". PyIceberg puts quotes around the parameters.
std::optional<Type> ParseSpatial(std::string_view text) {
  const size_t open = text.find('(');
  if (open == std::string_view::npos || !text.ends_with(')')) return std::nullopt;
  Type type = ParsePrimitive(Trim(text.substr(0, open)));
  std::string inside(text.substr(open + 1, text.size() - open - 2));
  std::erase_if(inside, [](char c) { return c == '\'' || c == '"'; });
  const Strings parts = type.id == kGeography ? Split(inside, ',') : Strings{inside};
  const auto edges = parts.size() > 1 ? ParseEdges(Trim(parts[1])) : Edges::kSpherical;
  if (!type.IsSpatial() || parts.size() > 2 || !edges) return std::nullopt;
  if (!Trim(parts[0]).empty()) type.name = Trim(parts[0]);
  type.edges = *edges;
  return type;
}

void Walk(const Fields& fields, const std::string& prefix,
          const std::function<void(const Field&, const std::string&)>& visit) {
  for (const Field& field : fields) {
    const std::string path = prefix + field.name;
    visit(field, path);
    if (field.type.IsNested()) Walk(field.type.fields, path + ".", visit);
  }
}

// Adds the fields that a dotted name can mean. Names may hold dots themselves.
void Resolve(const Fields& fields, std::string_view name, bool case_sensitive,
             std::vector<const Field*>& matches) {
  for (const Field& field : fields) {
    const std::string own = case_sensitive ? field.name : Lower(field.name);
    if (name == own) matches.insert(matches.begin(), &field);
    if (!field.type.IsNested() || !name.starts_with(own + ".")) continue;
    const std::string_view rest = name.substr(own.size() + 1);
    const size_t before = matches.size();
    Resolve(field.type.fields, rest, case_sensitive, matches);
    // "points.x" is short for "points.element.x".
    if (matches.size() == before && field.type.id != kStruct) {
      Resolve(field.type.fields.back().type.fields, rest, case_sensitive, matches);
    }
  }
}

}  // namespace

int64_t Type::NanosPerTick() const {
  return id == kDate ? kNanosPerSecond * kSecondsPerDay : kNanosPerSecond / TicksPerSecond();
}

Type Primitive(TypeId id) {
  Type type{.id = id, .length = id == kUuid ? 16 : 0};
  if (type.IsSpatial()) type.name = kDefaultCrs;
  return type;
}

Type Decimal(int precision, int scale) {
  return {.id = kDecimal, .precision = precision, .scale = scale};
}

Type StructOf(Fields fields) { return {.id = kStruct, .fields = std::move(fields)}; }

Type ListOf(Type element, bool required) {
  return {.id = kList,
          .fields = {{.name = "element", .type = std::move(element), .required = required}}};
}

Type MapOf(Type key, Type value, bool required) {
  return {.id = kMap,
          .fields = {{.name = "key", .type = std::move(key), .required = true},
                     {.name = "value", .type = std::move(value), .required = required}}};
}

const Type& VariantStorage() {
  static const Type kStorage =
      StructOf({{.id = -1, .name = "metadata", .type = Primitive(kBinary), .required = true},
                {.id = -1, .name = "value", .type = Primitive(kBinary), .required = true}});
  return kStorage;
}

bool AnyType(const Type& type, const std::function<bool(const Type&)>& test) {
  return test(type) || std::ranges::any_of(type.fields, [&](const Field& field) {
           return AnyType(field.type, test);
         });
}

Type ReplaceType(Type type, TypeId from, TypeId to) {
  if (type.id == from) return Primitive(to);
  for (Field& field : type.fields) field.type = ReplaceType(std::move(field.type), from, to);
  return type;
}

Type ParsePrimitive(std::string_view name) {
  const std::string lower = Lower(name);
  for (size_t id = 0; id < kNames.size(); ++id) {
    if (kNames[id] != nullptr && lower == kNames[id]) return Primitive(static_cast<TypeId>(id));
  }
  const std::vector<int> digits = Parameters(lower, "decimal(", ')');
  const auto is_allowed = [](int count) { return count >= 0 && count <= kMostDecimalDigits; };
  if (digits.size() == 2 && digits[0] > 0 && std::ranges::all_of(digits, is_allowed))
    return Decimal(digits[0], digits[1]);
  const std::vector<int> length = Parameters(lower, "fixed[", ']');
  if (length.size() == 1 && length[0] > 0) return {.id = kFixed, .length = length[0]};
  return ParseSpatial(name).value_or(Type{.id = kForeign, .name = std::string(name)});
}

std::string ToString(const Type& type) {
  if (type.id == kDecimal) return Format("decimal({}, {})", type.precision, type.scale);
  if (type.id == kFixed) return Format("fixed[{}]", type.length);
  if (type.id == kForeign) return type.name;
  if (type.IsSpatial() && type != Primitive(type.id)) {
    return type.id == kGeometry ? Format("geometry({})", type.name)
                                : Format("geography({}, {})", type.name, ToString(type.edges));
  }
  if (!type.IsNested()) return kNames[static_cast<size_t>(type.id)];
  Strings parts;
  for (const Field& field : type.fields) {
    parts.push_back((type.id == kStruct ? field.name + ": " : "") + ToString(field.type));
  }
  const char* kind = type.id == kStruct ? "struct" : type.id == kList ? "list" : "map";
  return Format("{}<{}>", kind, Join(parts, ", "));
}

std::string ToString(Edges edges) { return std::string(kEdgeNames.at(static_cast<size_t>(edges))); }

std::optional<Edges> ParseEdges(std::string_view name) {
  const auto* found = std::ranges::find(kEdgeNames, Lower(name));
  if (found == kEdgeNames.end()) return std::nullopt;
  return static_cast<Edges>(found - kEdgeNames.begin());
}

bool Promotes(const Type& from, const Type& to) {
  if (from.id == kDecimal) {
    return to.id == kDecimal && from.scale == to.scale && from.precision <= to.precision;
  }
  return from == to || (from.id == kInt && to.id == kLong) ||
         (from.id == kFloat && to.id == kDouble);
}

bool ReadsAs(const Type& stored, const Type& type) {
  const auto has_any_length = [](const Type& t) { return t.id == kString || t.id == kBinary; };
  return Promotes(stored, type) || (stored.id == kUnknown && type.IsScalar()) ||
         (has_any_length(stored) && has_any_length(type)) ||
         (stored.id == kFixed && type.id == kUuid && stored.length == type.length);
}

int DecimalBytes(int precision) {
  int bytes = 1;
  while ((PowerOfTen(precision) - 1) >> ((bytes * 8) - 1) != 0) ++bytes;
  return bytes;
}

void ForEachField(const Fields& fields,
                  const std::function<void(const Field&, const std::string&)>& visit) {
  Walk(fields, "", visit);
}

const Field* FindField(const Fields& fields, int id) {
  for (const Field& field : fields) {
    if (field.id == id) return &field;
    if (const Field* child = FindField(field.type.fields, id)) return child;
  }
  return nullptr;
}

std::string PathOf(const Fields& fields, int id) {
  std::string found;
  ForEachField(fields, [&](const Field& field, const std::string& path) {
    if (field.id == id) found = path;
  });
  return found;
}

std::vector<int> PositionsOf(const Fields& fields, int id) {
  for (int i = 0; i < std::ssize(fields); ++i) {
    if (fields[i].id == id) return {i};
    if (fields[i].type.id != kStruct) continue;
    if (std::vector<int> positions = PositionsOf(fields[i].type.fields, id); !positions.empty()) {
      positions.insert(positions.begin(), i);
      return positions;
    }
  }
  return {};
}

Strings NamesOf(const Fields& fields) {
  Strings names;
  for (const Field& field : fields) names.push_back(field.name);
  return names;
}

int HighestId(const Fields& fields) {
  int highest = 0;
  for (const Field& field : fields)
    highest = std::max({highest, field.id, HighestId(field.type.fields)});
  return highest;
}

std::string EscapeReserved(const std::string& name) {
  static const std::set<std::string> kReserved = {"_deleted", "_file",     "_partition", "_pos",
                                                  "_spec_id", "file_path", "pos",        "row"};
  return kReserved.contains(name) ? "#" + name : name;
}

const Field* MatchField(const Fields& fields, std::string_view name) {
  const auto exact = std::ranges::find(fields, name, &Field::name);
  if (exact != fields.end()) return &*exact;
  const std::string escaped = EscapeReserved(std::string(name));
  const std::string folded = EscapeReserved(Lower(name));
  std::vector<const Field*> alike;
  for (const Field& field : fields) {
    if (EscapeReserved(field.name) == escaped) return &field;
    if (EscapeReserved(Lower(field.name)) == folded) alike.push_back(&field);
  }
  return alike.size() == 1 ? alike[0] : nullptr;
}

const Field& ResolveColumn(const Fields& fields, std::string_view name, bool case_sensitive) {
  std::vector<const Field*> matches;
  const std::string wanted = case_sensitive ? std::string(name) : Lower(name);
  Resolve(fields, name, true, matches);
  if (!matches.empty()) return *matches[0];
  Resolve(fields, wanted, case_sensitive, matches);
  if (matches.empty()) {
    Strings parts = Split(wanted, '.');
    parts[0] = EscapeReserved(parts[0]);
    Resolve(fields, Join(parts, "."), case_sensitive, matches);
  }
  if (matches.size() == 1) return *matches[0];
  if (!matches.empty()) Fail(kInvalid, "several columns are called '{}' but for letter case", name);
  Strings names;
  ForEachField(fields, [&](const Field& field, const std::string& path) {
    if (field.type.id == kVariant && Lower(name).starts_with(Lower(path) + "."))
      Fail(kInvalid, "'{}' is within a variant, whose fields only SQL reads", name);
    names.push_back(path);
  });
  Fail(kInvalid, "there is no column '{}'{}", name, Suggestion(name, names));
}

Fields Project(const Fields& fields, const std::set<int>& ids) {
  Fields kept;
  for (const Field& field : fields) {
    if (ids.contains(field.id)) {
      kept.push_back(field);
      continue;
    }
    Fields children = Project(field.type.fields, ids);
    if (children.empty()) continue;
    // A map needs all of its key, and some value.
    if (field.type.id == kMap) {
      const Fields& whole = field.type.fields;
      children = {whole[0], children.back().id == whole[1].id ? children.back() : whole[1]};
    }
    kept.push_back(field);
    kept.back().type.fields = std::move(children);
  }
  return kept;
}

void AssignIds(Fields& fields, int& last_id, const Fields& existing) {
  std::vector<const Field*> namesakes;
  std::unordered_map<std::string_view, const Field*> by_name;
  for (const Field& field : existing) by_name.emplace(field.name, &field);
  for (Field& field : fields) {
    const Field* old = by_name.contains(field.name) ? by_name.at(field.name) : nullptr;
    const bool same = old != nullptr && (field.type.IsNested() ? old->type.id == field.type.id
                                                               : Promotes(old->type, field.type));
    namesakes.push_back(same ? old : nullptr);
    if (!same) last_id = CheckedIncrement(last_id);
    field.id = same ? old->id : last_id;
  }
  for (size_t i = 0; i < fields.size(); ++i) {
    AssignIds(fields[i].type.fields, last_id,
              namesakes[i] != nullptr ? namesakes[i]->type.fields : Fields{});
  }
}

const Fields& MetadataColumns() {
  static const Fields kColumns = {
      {.id = kFileColumnId, .name = "_file", .type = Primitive(kString), .required = true},
      {.id = kPositionColumnId, .name = "_pos", .type = Primitive(kLong), .required = true},
      {.id = kRowIdColumnId, .name = "_row_id", .type = Primitive(kLong)},
      {.id = kLastUpdatedColumnId,
       .name = "_last_updated_sequence_number",
       .type = Primitive(kLong)},
  };
  return kColumns;
}

}  // namespace calve::inline format
