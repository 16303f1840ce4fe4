#pragma once

#include <array>
#include <mutex>

#include "base/json.h"
#include "server/errors.h"
#include "server/places.h"
#include "server/principals.h"
#include "server/vending.h"

// What the routes of the REST catalog share.
namespace calve::server {

// What the server serves.
struct Lake {
  // Lets one request at a time change these names, so that rivals wait instead of retrying.
  std::vector<std::unique_lock<std::mutex>> Lock(const std::vector<TableName>& names);
  bool CanName(const Namespace& space) const;

  std::shared_ptr<Catalog> catalog;
  std::shared_ptr<Storage> storage;
  Places places;
  Vendor vendor;
  std::array<std::mutex, 257> mutexes;
};

// One request to a route.
struct Call {
  Catalog& catalog() const { return *lake.catalog; }
  Runtime& runtime() const { return *catalog().environment().runtime; }

  // These refuse the caller, or a namespace that does not exist.
  void RequireAccess(const Namespace& space) const;
  Properties RequireNamespace(const Namespace& space) const;

  std::optional<Table> FindTable(const TableName& name) const;
  Table RequireTable(const TableName& name) const;
  // The location of its metadata file.
  std::string RequireView(const TableName& name) const;
  [[noreturn]] void RefuseMissing(const TableName& name) const;
  // "Table" or "View", whichever has this name. Empty if neither has.
  std::string_view HolderOf(const TableName& name) const;
  // Refuses a name that a table or a view has, or whose namespace is missing.
  void RequireVacant(const TableName& name) const;

  void Claim(const TableName& owner, const Strings& directories) const;
  // Claims the directories that are new in `next`, and refuses new files that are not the table's
  // to use. `base` may be nullptr.
  void ClaimLocations(const TableName& name, const TableMetadata* base,
                      const TableMetadata& next) const;

  Lake& lake;
  const net::ServerRequest& request;
  Principal principal;
  // Tables and views share some of their handlers.
  bool is_for_view = false;
  TableName name;  // As far as the path gives one, or the body for something new.
  Json body;
};

// The names in a request, checked.
Namespace NamespaceIn(const Json& json);
Namespace SplitNamespace(std::string_view joined);
TableName NameIn(Namespace space, std::string name);
TableName NameIn(const Json& identifier);

inline net::ServerReply Done() { return {.status = 204}; }

}  // namespace calve::server
