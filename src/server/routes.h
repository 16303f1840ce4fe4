#pragma once

#include "server/call.h"

namespace calve::server {

using Handler = net::ServerReply(Call&);

constexpr std::string_view kConsoleApi = "/ui/api/";
// All tables of a PyIceberg process share one S3 client, and so the signer that was set last.
constexpr std::string_view kAnyTablesSigner = "aws/s3/sign";

inline bool IsFromPyIceberg(const Call& call) {
  return GetText(call.request.headers, "user-agent").starts_with("PyIceberg/");
}

struct Route {
  bool IsServedBy(Catalog& catalog) const { return !ability || catalog.Supports(*ability); }

  std::string_view method;
  std::string_view path;  // After "/v1/{prefix}/", or kConsoleApi.
  Handler* handler;
  Role role;
  std::optional<catalog::Capability> ability;
  // Whether the route also serves an ancestor of the caller's namespaces. See Principal::CanSee.
  bool is_browsing = false;
};

// Finds the route for a path, with or without the prefix. Sets the call's name and is_for_view.
const Route& Resolve(std::string_view path, std::string_view prefix, Call& call);
// The routes that this catalog can serve, as /v1/config lists them.
Strings EndpointsOf(Catalog& catalog);

Handler ListNamespaces, CreateNamespace, LoadNamespace, NamespaceExists, DropNamespace,
    UpdateNamespace;
Handler ListNames, NameExists, Rename;
Handler CreateTable, RegisterTable, UnregisterTable, LoadTable, DropTable, LoadCredentials;
Handler PlanScan, LoadPlan, CancelPlan, FetchTasks, SignRequest;
Handler CommitTable, CommitTransaction;
Handler CreateView, RegisterView, LoadView, CommitView, DropView;

// The console's.
Handler ListCatalog, SummarizeTables, ListActivity, ShowView;
Handler ShowTable, ShowRows, ShowHistory, ShowGrowth, ShowFiles;
Handler MaintainTable, TagSnapshot, RollBackTable;
Handler ListPrincipals, AddPrincipal, RotatePrincipal, RemovePrincipal;

// Lists columns for the console, each followed by those nested in it.
Json ColumnsJson(const Fields& columns);
// Builds the protocol's LoadTableResult. `with_access` adds storage settings and credentials.
net::ServerReply TableReply(const Call& call, const Table& table, bool with_access);

}  // namespace calve::server
