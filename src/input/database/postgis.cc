#include "input/database/postgis.h"

#include <algorithm>

#include "base/arrow_status.h"
#include "columns/arrow_types.h"
#include "columns/column.h"
#include "columns/spill.h"
#include "format/geo/crs.h"

namespace calve::input {
namespace {

constexpr int64_t kHeldBytes = 16 * kMiB;

// The extension may be in a schema that is not on the search path.
std::map<int, std::string> ReadOtherSystems(db::Postgres& server) {
  const db::Postgres::Result schema = server.Run(
      "SELECT extnamespace::regnamespace FROM pg_catalog.pg_extension WHERE extname = 'postgis'");
  std::map<int, std::string> systems;
  if (PQntuples(schema.get()) == 0) return systems;
  const db::Postgres::Result rows =
      server.Run(Format("SELECT srid, coalesce(auth_name || ':' || auth_srid, 'SRID:' || srid) "
                        "FROM {}.spatial_ref_sys "
                        "WHERE (auth_name, auth_srid) IS DISTINCT FROM ('EPSG', srid)",
                        PQgetvalue(schema.get(), 0, 0)));
  for (int row = 0; row < PQntuples(rows.get()); ++row)
    systems[ParseNumber<int>(PQgetvalue(rows.get(), row, 0)).value()] =
        PQgetvalue(rows.get(), row, 1);
  return systems;
}

}  // namespace

void PostgisColumns::Plan(db::Postgres& server, const std::string& type_name, int modifier,
                          const SourceRequest& request, int position, SourceColumn& column) {
  const Field* known = MatchField(request.table_columns, column.field.name);
  if ((type_name != "geometry" && type_name != "geography") || !request.has_spatial_types ||
      (known != nullptr && !known->type.IsSpatial()))
    return;
  if (columns_.empty()) other_systems_ = ReadOtherSystems(server);
  const auto shapes = columns_[position] = std::make_shared<Shapes>(ParsePrimitive(type_name));
  // The modifier has the SRID in 21 bits, above the kind and dimensions.
  if (const int srid = (modifier >> 8) & 0x1FFFFF; modifier >= 0 && srid != 0) shapes->srid = srid;
  column.field.type = Primitive(TypeId::kBinary);
  column.expression = "{}";
  column.decode = [shapes](std::string_view bytes, const Field& field,
                           columns::ColumnBuilder& out) {
    try {
      const Geometry shape = ParseWkb(bytes);
      const int srid = shape.srid.value_or(0);
      if (shapes->srid.value_or(srid) != srid)
        Fail(kInvalid, "it has the SRID {}, and others have {}; use ST_Transform", srid,
             *shapes->srid);
      shapes->srid = srid;
      out.AddBytes(ToWkb(shape));
    } catch (const Error& error) {
      Fail(kInvalid, "column '{}' cannot hold a shape: {}", field.name, error.what());
    }
  };
}

std::string PostgisColumns::CrsOf(int srid) const {
  return other_systems_.contains(srid) ? CrsFrom(other_systems_.at(srid)) : CrsOfSrid(srid);
}

DriverRows PostgisColumns::WithTypes(DriverRows source) const {
  if (columns_.empty()) return source;
  auto& [schema, next] = source.rows;
  columns::SavedBatches first(kHeldBytes);
  const auto lacks_srid = [](const auto& column) { return !column.second->srid; };
  for (std::optional<Batch> batch; std::ranges::any_of(columns_, lacks_srid) && (batch = next());)
    first.Add(std::move(*batch));
  for (const auto& [position, shapes] : columns_) {
    Type type = shapes->type;
    type.name = shapes->srid ? CrsOf(*shapes->srid) : "";
    schema = Unwrap(
        schema->SetField(position, schema->field(position)->WithType(columns::ToArrow(type))));
  }
  next = [held = first.Read(), rest = std::move(next), typed = schema] {
    std::optional<Batch> batch = held();
    if (!batch) batch = rest();
    for (int i = 0; batch && i < typed->num_fields(); ++i)
      batch->columns[i] = columns::Relabel(batch->columns[i], typed->field(i)->type());
    return batch;
  };
  return source;
}

}  // namespace calve::input
