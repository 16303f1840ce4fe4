#pragma once

#include <span>

#include "server/call.h"

namespace calve::server {

struct Route {
  std::string_view method;
  std::string_view path;  // After "/v1/{prefix}/".
  Handler* handler;
  Role role;
  std::optional<Ability> ability;
  // Whether it also answers for a namespace that the caller only sees on the way to its own.
  bool is_browsing = false;
};

std::span<const Route> Routes();

Handler ListNamespaces, CreateNamespace, LoadNamespace, NamespaceExists, DropNamespace,
    UpdateNamespace;
Handler ListTables, CreateTable, RegisterTable, LoadTable, TableExists, DropTable, RenameTable,
    LoadCredentials, ReportMetrics;
Handler CommitTable, CommitTransaction;
Handler ListViews, CreateView, RegisterView, LoadView, ViewExists, CommitView, DropView, RenameView;

// The protocol's LoadTableResult. Only with `with_access` does it tell how to reach the files.
ServerReply TableReply(const Call& call, const Table& table, bool with_access);
// Refuses metadata with a location that is not the table's to use. `base` may be nullptr.
void CheckLocations(const Call& call, const TableName& name, const TableMetadata* base,
                    const TableMetadata& next);

}  // namespace calve::server
