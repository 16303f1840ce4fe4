#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

// Types and columns. A column is known by its field id, which survives renaming and is never
// reused. Names are only for people, so changing a schema rewrites no file.
namespace calve::inline format {

// Types of a kind stand together, so that Type can test for ranges.
enum class TypeId {
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,
  kDate,
  kTime,
  kTimestamp,
  kTimestampTz,
  kTimestampNs,
  kTimestampTzNs,
  kString,
  kUuid,
  kFixed,
  kBinary,
  kVariant,
  kGeometry,
  kGeography,
  kUnknown,  // The spec's type whose values are all null.
  kForeign,  // A type of a later spec: kept by name, never read.
  kStruct,
  kList,
  kMap,
};

// How a geography's edges run from one vertex to the next. The numbers are Parquet's.
enum class Edges { kSpherical, kVincenty, kThomas, kAndoyer, kKarney };

constexpr std::string_view kDefaultCrs = "OGC:CRS84";
constexpr int kMostDecimalDigits = 38;
constexpr int kMostNesting = 100;

struct Field;
using Fields = std::vector<Field>;

struct Type {
  TypeId id = TypeId::kStruct;
  int precision = 0;
  int scale = 0;
  int length = 0;  // Of kFixed and kUuid.
  Edges edges = Edges::kSpherical;
  std::string name;  // Of kForeign, or the coordinate reference system of a spatial type.
  Fields fields;     // A struct's fields, a list's element, or a map's key and value.

  bool IsNested() const { return id >= TypeId::kStruct; }
  // Whether its values have an order, and so can be keys, bounds and partition values.
  bool IsScalar() const { return id <= TypeId::kBinary; }
  // Whether its values are documents in a binary encoding, which a Value holds as a string.
  bool IsEncoded() const { return id >= TypeId::kVariant && id <= TypeId::kGeography; }
  bool IsSpatial() const { return id == TypeId::kGeometry || id == TypeId::kGeography; }
  bool IsNumber() const { return id >= TypeId::kInt && id <= TypeId::kDecimal; }
  bool IsTemporal() const { return id >= TypeId::kDate && id <= TypeId::kTimestampTzNs; }
  bool IsTextOrBytes() const { return id >= TypeId::kString && id <= TypeId::kBinary; }
  bool IsInteger() const { return id == TypeId::kInt || id == TypeId::kLong; }
  bool IsFloating() const { return id == TypeId::kFloat || id == TypeId::kDouble; }
  bool IsTimestamp() const { return id >= TypeId::kTimestamp && id <= TypeId::kTimestampTzNs; }
  bool HasZone() const { return id == TypeId::kTimestampTz || id == TypeId::kTimestampTzNs; }
  bool HasNanos() const { return id == TypeId::kTimestampNs || id == TypeId::kTimestampTzNs; }
  int64_t TicksPerSecond() const { return HasNanos() ? 1'000'000'000 : 1'000'000; }
  // A tick is the unit in which a temporal type counts: a day, a microsecond or a nanosecond.
  int64_t NanosPerTick() const;

  bool operator==(const Type&) const = default;
};

// Leads through a variant's objects to a value within it.
struct VariantPath {
  Strings keys;
  // Leaves out the values that a field of this type, with the same keys, gives.
  TypeId except = TypeId::kUnknown;

  bool operator==(const VariantPath&) const = default;
};

struct Field {
  int id = 0;
  std::string name;
  Type type;
  bool required = false;
  std::string doc;
  // These two are JSON text, or empty for null.
  std::string initial_default;  // For the rows of files that were written before the column.
  std::string write_default;    // For new rows that leave it out.
  // Only in a scan: the field is not the variant column of this id, but the values at a path in it.
  // If its type is scalar, it is null where a value has another type.
  std::optional<VariantPath> path;

  bool operator==(const Field&) const = default;
};

struct Schema {
  int id = 0;
  Fields fields;
  std::vector<int> identifier_field_ids;  // The key of a row, which nothing enforces.
  // The JSON that the schema was read from, which is written back so that no member is lost.
  std::string source;
};

Type Primitive(TypeId id);
Type Decimal(int precision, int scale);
Type StructOf(Fields fields);
Type ListOf(Type element, bool required = false);
Type MapOf(Type key, Type value, bool required = false);

// The struct of `metadata` and `value` that holds a variant, in memory and in files.
const Type& VariantStorage();

// Whether `test` is true of the type, or of one within it.
bool AnyType(const Type& type, const std::function<bool(const Type&)>& test);
// Returns `type` with `to` in place of each `from`, at any depth.
Type ReplaceType(Type type, TypeId from, TypeId to);

// A primitive type by the name that the spec gives it; any other name makes a kForeign.
Type ParsePrimitive(std::string_view name);
std::string ToString(const Type& type);
std::string ToString(Edges edges);
std::optional<Edges> ParseEdges(std::string_view name);
// Whether a column of primitive type `from` may be read as `to`.
bool Promotes(const Type& from, const Type& to);
// Whether a file's values of the primitive type `stored` read unchanged as `type`. That is so after
// a promotion, and between types that differ only in how the same bytes are annotated.
bool ReadsAs(const Type& stored, const Type& type);
// The fewest bytes that hold any decimal of so many digits.
int DecimalBytes(int precision);

// Visits every field, parents before their children. `path` joins the names with dots.
void ForEachField(const Fields& fields,
                  const std::function<void(const Field&, const std::string& path)>& visit);
const Field* FindField(const Fields& fields, int id);
std::string PathOf(const Fields& fields, int id);
// The positions that lead through structs to a field; empty if it is absent or in a list or map.
std::vector<int> PositionsOf(const Fields& fields, int id);
Strings NamesOf(const Fields& fields);
int HighestId(const Fields& fields);

// Finds the field that a writer means by `name`: the exact match, or one with the "#" of a reserved
// name added or dropped, or else the only one that matches ignoring case. It may return nullptr.
const Field* MatchField(const Fields& fields, std::string_view name);
// Finds the column with this dotted name, or fails and suggests the nearest name.
const Field& ResolveColumn(const Fields& fields, std::string_view name, bool case_sensitive);
// `name`, with "#" in front if engines keep that name for themselves.
std::string EscapeReserved(const std::string& name);

// Keeps the fields with these ids, with all their children, and the parents that lead to them.
Fields Project(const Fields& fields, const std::set<int>& ids);
// Numbers the fields from last_id + 1, level by level as Java does. A field keeps the id of the
// field of the same name in `existing`, if that one's type promotes to its own.
void AssignIds(Fields& fields, int& last_id, const Fields& existing = {});

// The spec's metadata columns, which a scan may select.
constexpr int kFileColumnId = 2147483646;
constexpr int kPositionColumnId = 2147483645;
constexpr int kRowIdColumnId = 2147483540;
constexpr int kLastUpdatedColumnId = 2147483539;
const Fields& MetadataColumns();
// calve's own column, which no file stores: a row's position plus a number that the reader is
// given.
constexpr int kAddressColumnId = 2147483448;

// The columns of a position delete file.
constexpr int kDeletedPathColumnId = 2147483546;
constexpr int kDeletedPositionColumnId = 2147483545;

}  // namespace calve::inline format
