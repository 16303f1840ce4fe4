#pragma once

#include <optional>
#include <string>

#include "columns/batch.h"
#include "format/schema/schema.h"

namespace calve::columns {

// The types that scans give. Fields carry their ids as "PARQUET:field_id".
ArrowType ToArrow(const Type& type);
ArrowSchemaPtr ToArrowSchema(const Fields& fields);

// The primitive type that holds every value of an Arrow type, if there is one. Nanosecond times
// count as microseconds unless `nanos`; the writer checks that no digit is lost.
std::optional<Type> PrimitiveFor(const arrow::DataType& type, bool nanos);

// Columns for a new table, without ids. Fails for a type with no counterpart, naming a cast.
Fields FromArrowSchema(const arrow::Schema& schema, int format_version);

// The type behind dictionaries, run ends and extensions that only annotate it.
const ArrowType& PlainType(const ArrowType& type);
// A struct's fields, a list's element, or a map's key and value; none for other types.
arrow::FieldVector ChildrenOf(const arrow::DataType& type);
std::optional<TypeId> NestedKindOf(const arrow::DataType& type);
// "hugeint", "time_tz" and so on, for DuckDB's own types; else empty.
std::string VendorTypeOf(const arrow::DataType& type);

// Fails, naming the column, for an extension type whose storage is not its value.
void RefuseExtensions(const arrow::Schema& schema);
std::string Describe(const arrow::DataType& type);

// A source can tell the writer more about a column in its field's metadata.
// calve chose the type from the values, so it may give way to a wider one.
constexpr const char* kInferredNote = "calve.inferred";
// The source knows of a value that the table's column cannot hold, and where it is.
constexpr const char* kMisfitNote = "calve.misfit";
// Empty if the field has none.
std::string NoteOf(const arrow::Field& field, const char* key);
std::shared_ptr<arrow::Field> WithNote(const arrow::Field& field, const char* key,
                                       const std::string& note);

}  // namespace calve::columns
