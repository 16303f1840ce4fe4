#pragma once

#include "sql/duckdb/database.h"

// From DuckDB's values to calve's. vectors.h goes the other way.
namespace calve::sql {

using Types = duck::vector<duck::LogicalType>;

// Turns a query's chunks into Arrow batches. Threads may share it.
class ChunkExporter {
 public:
  // With `is_for_display`, a column that has no Iceberg type becomes text.
  ChunkExporter(duck::ClientContext& context, Types types, const Strings& names,
                bool is_for_display);

  const ArrowSchemaPtr& schema() const { return schema_; }
  Batch Export(duck::DataChunk& given) const;

 private:
  duck::ClientContext& context_;
  duck::ClientProperties properties_;
  Types types_;
  ArrowSchemaPtr schema_;
  bool is_flat_ = false;
};

// For a GEOMETRY. Its reference system is empty unless it states one.
Type SpatialTypeOf(const duck::LogicalType& type);
// Returns the column that an export of this type would create, without ids.
Field ToField(duck::ClientContext& context, const std::string& name, const duck::LogicalType& type,
              int format_version);
// Fails unless the value fits the field, which must be primitive.
Value ToValue(duck::ClientContext& context, const duck::Value& value, const Field& field);

}  // namespace calve::sql
