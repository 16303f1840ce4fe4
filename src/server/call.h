#pragma once

#include <array>
#include <mutex>

#include "base/json.h"
#include "server/audit.h"
#include "server/errors.h"
#include "server/location_claims.h"
#include "server/plans.h"
#include "server/principals.h"
#include "server/vending.h"

// What the routes of the REST catalog share.
namespace calve::server {

// The catalog and the services that all requests share.
struct Context {
  // Locks these names, so that concurrent changes on this server wait instead of retrying.
  std::vector<std::unique_lock<std::mutex>> Lock(const std::vector<TableName>& names);
  // Returns whether the catalog can store this namespace's name unambiguously.
  bool CanName(const Namespace& space) const;

  std::shared_ptr<Catalog> catalog;
  std::shared_ptr<Storage> storage;
  LocationClaims claims;
  CredentialVendor vendor;
  Principals principals;
  Audit audit;
  Plans plans;
  // Set for `calve ui`, whose one user may do all that the process can.
  bool is_personal = false;
  std::array<std::mutex, 257> mutexes;
};

// One request to a route.
struct Call {
  Catalog& catalog() const { return *context.catalog; }
  Runtime& runtime() const { return *catalog().environment().runtime; }

  // Throws 403 unless the principal has access to the namespace.
  void RequireAccess(const Namespace& space) const;
  // Returns the namespace's properties, or throws 404.
  Properties RequireNamespace(const Namespace& space) const;

  std::optional<Table> FindTable(const TableName& name) const;
  Table RequireTable(const TableName& name) const;
  // Returns the location of the view's metadata file, or throws 404.
  std::string RequireView(const TableName& name) const;
  [[noreturn]] void RefuseMissing(const TableName& name) const;
  // Returns "Table" or "View", whichever has this name, or "" if neither does.
  std::string_view KindWithName(const TableName& name) const;
  // Throws if a table or a view has this name, or if its namespace is missing.
  void RequireUnusedName(const TableName& name) const;

  // Claims the directories. A principal that is limited to namespaces may make new claims only
  // within the directory of the owner's namespace.
  void Claim(const TableName& owner, const Strings& directories) const;
  // Claims the directories that are new in `next`, and refuses new files that lie outside the
  // warehouse or in another table's directory. `base` is nullptr for a new table.
  void ClaimLocations(const TableName& name, const TableMetadata* base,
                      const TableMetadata& next) const;

  // Returns the table with a storage that reaches only what the principal could get credentials
  // for. A writer can name any file in a manifest, and the server must not read it for them.
  Table Confined(Table table) const;
  // Adds a change that the principal has made to the audit record.
  void Record(std::string action, TableName name, std::string detail = "",
              std::optional<int64_t> snapshot_id = std::nullopt) const;

  Context& context;
  const net::ServerRequest& request;
  Principal principal;
  // Tables and views share some of their handlers.
  bool is_for_view = false;
  TableName name;  // From the path; for a new table or view, completed from the body.
  Json body;
  std::string id;  // Of the plan or principal in the path.
};

// These functions parse and validate the names in a request.
Namespace NamespaceIn(const Json& json);
Namespace SplitNamespace(std::string_view joined);
TableName NameIn(Namespace space, std::string name);
TableName NameIn(const Json& identifier);

inline net::ServerReply NoContent() { return {.status = 204}; }
// Bytes that are not UTF-8, as a damaged table may have, are replaced.
inline net::ServerReply JsonReply(const Json& json) {
  return {.body = json.dump(-1, ' ', false, Json::error_handler_t::replace),
          .headers = {{"Cache-Control", "no-store"}}};
}

}  // namespace calve::server
