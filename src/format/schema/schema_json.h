#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"
#include "format/schema/layout.h"
#include "format/schema/schema.h"
#include "format/schema/value.h"

// The spec's JSON for schemas, partition specs, sort orders, single values and name mappings.
namespace calve::inline format {

Schema SchemaFromJson(const Json& json);
PartitionSpec SpecFromJson(const Json& json);
SortOrder OrderFromJson(const Json& json);
Value ValueFromJson(const Json& json, const Type& type);

Json ToJson(const Schema& schema);
Json ToJson(const PartitionSpec& spec);
Json ToJson(const SortOrder& order);
Json ToJson(const Value& value, const Type& type);

// Gives ids to the columns of files that were written without them.
struct MappedField {
  Strings names;
  std::optional<int> id;
  std::vector<MappedField> fields;
};
using NameMapping = std::vector<MappedField>;

constexpr const char* kNameMappingProperty = "schema.name-mapping.default";

NameMapping ParseNameMapping(std::string_view text);
// Returns the JSON of a mapping, which may be "" so far, with the fields' names added. A name that
// is mapped keeps its id, or a dropped column's values would appear in its namesake.
std::string ExtendNameMapping(std::string_view text, const Fields& fields);

}  // namespace calve::inline format
