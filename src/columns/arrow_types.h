#pragma once

#include <optional>
#include <string>

#include "columns/batch.h"
#include "format/schema/schema.h"

namespace calve::columns {

// Return the Arrow types that scans produce. Each field carries its id as "PARQUET:field_id".
ArrowType ToArrow(const Type& type);
ArrowSchemaPtr ToArrowSchema(const Fields& fields);

// Returns the primitive type that holds every value of an Arrow type, if any. Without `nanos`,
// nanosecond timestamps map to microseconds; the writer checks that no digit is lost.
std::optional<Type> PrimitiveFor(const arrow::DataType& type, bool nanos);

// Returns a new table's columns, without ids. For a type that Iceberg lacks, it suggests a cast.
Fields FromArrowSchema(const arrow::Schema& schema, int format_version);

// Strips dictionary encoding, run-end encoding and extensions that only annotate their storage.
const ArrowType& PlainType(const ArrowType& type);
// A struct's fields, a list's element, or a map's key and value; none for other types.
arrow::FieldVector ChildrenOf(const arrow::DataType& type);
std::optional<TypeId> NestedKindOf(const arrow::DataType& type);
// Returns the name of one of DuckDB's own types, such as "hugeint", or "" for any other type.
std::string VendorTypeOf(const arrow::DataType& type);

// Fails, naming the column, for an extension type whose storage is not its value.
void RefuseExtensions(const arrow::Schema& schema);
std::string Describe(const arrow::DataType& type);

// These keys of Arrow field metadata let a source tell the writer more about a column. The first
// says that calve inferred the type from the values, so the table's column may be widened.
constexpr const char* kInferredKey = "calve.inferred";
// The second holds a message that locates a value which the table's column cannot hold.
constexpr const char* kConversionErrorKey = "calve.misfit";
// Returns "" if the field's metadata lacks the key.
std::string MetadataOf(const arrow::Field& field, const char* key);
std::shared_ptr<arrow::Field> WithMetadata(const arrow::Field& field, const char* key,
                                           const std::string& value);

}  // namespace calve::columns
