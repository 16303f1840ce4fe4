#include "catalog/views.h"

#include "base/compression.h"
#include "catalog/pointer/pointer_catalog.h"
#include "format/schema/schema_json.h"
#include "format/view.h"
#include "storage/location.h"

namespace calve::catalog {

View CurrentVersionOf(const Json& metadata) {
  const auto [version, schema] = CurrentVersionAndSchema(metadata);
  View view{.columns = SchemaFromJson(schema).fields,
            .default_namespace = version.at("default-namespace"),
            .properties = ToProperties(Items(metadata, "properties")),
            .metadata_json = SerializeJson(metadata)};
  for (const Json& each : version.at("representations")) {
    if (each.at("type") == "sql")
      view.queries[Lower(each.at("dialect").get<std::string>())] = each.at("sql");
  }
  return view;
}

Json RequestToCreate(const TableName& name, const View& view, int64_t now_ms) {
  Json representations;
  for (const auto& [dialect, text] : view.queries)
    representations.push_back({{"type", "sql"}, {"sql", text}, {"dialect", dialect}});
  const Json version = {{"version-id", 1},
                        {"timestamp-ms", now_ms},
                        {"schema-id", 0},
                        {"summary", {{"engine-name", "calve"}}},
                        {"representations", representations},
                        {"default-namespace", view.default_namespace}};
  return {{"name", name.name},
          {"schema", ToJson(Schema{.fields = view.columns})},
          {"view-version", version},
          {"properties", view.properties}};
}

ViewFile ReadViewFile(Storage& storage, const std::string& file) {
  return WithParseContext(file, [&] {
    const std::string bytes = storage.Read(file);
    ViewFile view{file, ParseJson(bytes.starts_with("\x1F\x8B") ? Gunzip(bytes) : bytes)};
    CheckView(view.metadata);
    return view;
  });
}

bool PublishView(Catalog& catalog, Storage& storage, const TableName& name,
                 const std::string& base_file, ViewFile& next) {
  const std::string directory =
      storage::DirectoryFor("metadata", next.metadata.at("location").get<std::string>(),
                            ToProperties(next.metadata.at("properties")));
  next.file = storage::Child(
      directory, NextMetadataStem(base_file, *catalog.environment().runtime) + ".metadata.json");
  storage.Write(next.file, SerializeJson(next.metadata));
  storage.SyncNames({next.file});
  if (catalog.ViewPointers().Swap(name, base_file, next.file)) return true;
  storage.TryDelete({next.file});
  return false;
}

}  // namespace calve::catalog
