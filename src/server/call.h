#pragma once

#include <array>
#include <mutex>

#include "base/json.h"
#include "net/http_server.h"
#include "server/places.h"
#include "server/principals.h"
#include "server/vending.h"

// What the routes of the REST catalog share. Where Java's clients and its compatibility kit look
// for certain words in an error, the messages have them.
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
  // Whether a dot in a namespace's name would be taken for a level.
  bool refuses_dots = false;
  std::array<std::mutex, 257> mutexes;
};

// One request to a route.
struct Call {
  Catalog& catalog() const { return *lake.catalog; }
  // These refuse the caller, or a namespace that does not exist.
  void RequireAccess(const Namespace& space) const;
  Properties RequireNamespace(const Namespace& space) const;

  std::optional<Table> FindTable(const TableName& name) const;
  Table RequireTable(const TableName& name) const;
  // Refuses a name that a table or a view has, or whose namespace is missing.
  void RequireVacant(const TableName& name, bool for_view) const;

  // The name that the path and the body's "name" give to something new.
  TableName NewName() const;
  void Claim(const TableName& owner, const Strings& directories) const;
  // The page of these items that the query asks for. They are sorted by their keys.
  ServerReply Page(const char* member, const std::map<std::string, Json>& items) const;
  ServerReply PageOfNames(const std::function<Strings()>& list) const;

  Lake& lake;
  const ServerRequest& request;
  Principal principal;
  TableName name;  // As far as the path gives one.
  Json body;
};

using Handler = ServerReply(Call&);

// The names in a request, checked.
Namespace NamespaceIn(const Json& json);
TableName NameIn(const Json& identifier);
Namespace SplitNamespace(std::string_view joined);

[[noreturn]] void RefuseMissingNamespace(const Namespace& space);
[[noreturn]] void RefuseMissingTable(const TableName& name);

// Blames the client for whatever `parse` finds wrong.
template <class Parse>
auto FromClient(const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    if (error.kind() != kCorrupt && error.kind() != kUnsupported && error.kind() != kNoSuchFile)
      throw;
    throw Refusal(400, "BadRequestException", "{}", error.what());
  } catch (const std::exception& error) {
    throw Refusal(400, "BadRequestException", "the request is malformed: {}", error.what());
  }
}

// Renames a table or a view. `rename` is called when the new name is known to be vacant.
ServerReply Rename(Call& call, const std::function<void(const TableName&)>& require,
                   const std::function<void(const TableName&, const TableName&)>& rename);

inline ServerReply Done() { return {.status = 204}; }

}  // namespace calve::server
