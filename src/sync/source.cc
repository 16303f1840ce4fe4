#include "sync/source.h"

#include <algorithm>

#include "net/auth/crypto.h"
#include "sync/postgres/snapshot.h"

namespace calve::sync {

const SourceColumn* SourceTable::FindColumn(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &SourceColumn::name);
  return found != columns.end() ? &*found : nullptr;
}

StaleSnapshot::StaleSnapshot(const std::string& table)
    : Error(kConflict,
            Format("the source's table '{}' was altered or replaced as it was read", table)) {}

std::string DigestOf(std::string_view text) { return ToHex(net::Sha256(text).substr(0, 8)); }

std::unique_ptr<Source> OpenSource(const SyncOptions& options) {
  if (db::IsPostgresUri(options.source)) return std::make_unique<postgres::Snapshot>(options);
  return OpenQuerySource(options);
}

}  // namespace calve::sync
