#pragma once

#include "base/json.h"
#include "catalog/catalog.h"

// What the catalogs that keep views share with the catalog server.
namespace calve::catalog {

View CurrentVersionOf(const Json& metadata);
// Returns the body of the REST protocol's request to create the view.
Json RequestToCreate(const TableName& name, const View& view, int64_t now_ms);

struct ViewFile {
  std::string file;
  Json metadata;
};

ViewFile ReadViewFile(Storage& storage, const std::string& file);
// Stores `next`, sets its `file`, and points the name at it if that still points at `base_file`.
bool PublishView(Catalog& catalog, Storage& storage, const TableName& name,
                 const std::string& base_file, ViewFile& next);

}  // namespace calve::catalog
