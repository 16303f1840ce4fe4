#include "catalog/rest/restrictions.h"

#include "storage/location.h"

// The REST protocol cannot express most restrictions, so they are inferred from what each service
// puts into its replies. Probing for them would do the harm that they are meant to prevent.
namespace calve::catalog {
namespace {

int64_t UsualMetadataLimit(const Properties& config) {
  constexpr int64_t kMB = 1'000'000;
  if (config.contains("catalog_credential_mode")) return kMB;  // BigLake
  // S3 Tables has documented both 5 and 50.
  if (config.contains("tableBucketId")) return 5 * kMB;
  return GetText(config, "rest.signing-name") == "glue" ? 20 * kMB : 0;
}

}  // namespace

bool IsNessie(const Properties& config) {
  return GetFlag(config, "nessie.is-nessie-catalog", false);
}

Restrictions RestrictionsOf(const Properties& config, const TableMetadata& table) {
  const bool is_nessie = IsNessie(config) || table.properties.contains("nessie.catalog.content-id");
  // Nessie and OneLake both make the snapshot of any branch the current one.
  const bool is_onelake = storage::AuthorityOf(table.location).ends_with(".fabric.microsoft.com");
  return {
      .hides_history = is_nessie,
      .has_only_main = is_nessie || is_onelake,
      .keeps_files = !GetFlag(config, "s3.delete-enabled", true),
      .max_metadata_bytes = GetInteger(config, "max-metadata-bytes", UsualMetadataLimit(config))};
}

}  // namespace calve::catalog
