#include "server/routes.h"

#include <algorithm>
#include <span>

namespace calve::server {
namespace {

using enum Role;
using enum catalog::Capability;

constexpr std::string_view kNamespace = "namespaces/{namespace}";
constexpr std::string_view kTable = "namespaces/{namespace}/tables/{table}";
constexpr std::string_view kPlan = "namespaces/{namespace}/tables/{table}/plan/{plan-id}";
constexpr std::string_view kView = "namespaces/{namespace}/views/{view}";

const std::vector<Route> kRoutes = {
    {"GET", kTable, LoadTable, kReader},
    {"POST", kTable, CommitTable, kWriter},
    {"HEAD", kTable, NameExists, kReader},
    {"DELETE", kTable, DropTable, kWriter},
    {"GET", "namespaces/{namespace}/tables/{table}/credentials", LoadCredentials, kReader},
    // Metrics reports are discarded. They are only counted, as every request is.
    {"POST", "namespaces/{namespace}/tables/{table}/metrics", NameExists, kReader},
    {"POST", "namespaces/{namespace}/tables/{table}/sign", SignRequest, kReader},
    {"POST", kAnyTablesSigner, SignRequest, kReader},
    {"POST", "namespaces/{namespace}/tables/{table}/plan", PlanScan, kReader},
    {"GET", kPlan, LoadPlan, kReader},
    {"DELETE", kPlan, CancelPlan, kReader},
    {"POST", "namespaces/{namespace}/tables/{table}/tasks", FetchTasks, kReader},
    {"POST", "namespaces/{namespace}/tables/{table}/unregister", UnregisterTable, kWriter,
     kRenameAndRegister},
    {"GET", "namespaces/{namespace}/tables", ListNames, kReader, {}, true},
    {"POST", "namespaces/{namespace}/tables", CreateTable, kWriter},
    {"POST", "namespaces/{namespace}/register", RegisterTable, kWriter, kRenameAndRegister},
    {"POST", "tables/rename", Rename, kWriter, kRenameAndRegister},
    {"POST", "transactions/commit", CommitTransaction, kWriter, kTransactions},

    {"GET", "namespaces", ListNamespaces, kReader},
    {"POST", "namespaces", CreateNamespace, kWriter},
    {"GET", kNamespace, LoadNamespace, kReader, {}, true},
    {"HEAD", kNamespace, NamespaceExists, kReader, {}, true},
    {"DELETE", kNamespace, DropNamespace, kAdmin},
    {"POST", "namespaces/{namespace}/properties", UpdateNamespace, kAdmin, kUpdateNamespaces},

    {"GET", kView, LoadView, kReader, kViewPointers},
    {"POST", kView, CommitView, kWriter, kViewPointers},
    {"HEAD", kView, NameExists, kReader, kViewPointers},
    {"DELETE", kView, DropView, kWriter, kViewPointers},
    {"GET", "namespaces/{namespace}/views", ListNames, kReader, kViewPointers, true},
    {"POST", "namespaces/{namespace}/views", CreateView, kWriter, kViewPointers},
    {"POST", "namespaces/{namespace}/register-view", RegisterView, kWriter, kViewPointers},
    {"POST", "views/rename", Rename, kWriter, kViewPointers},
};

const std::vector<Route> kConsoleRoutes = {
    {"GET", "catalog", ListCatalog, kReader},
    {"POST", "summaries", SummarizeTables, kReader},
    {"GET", "activity", ListActivity, kReader},
    {"GET", kView, ShowView, kReader},
    {"GET", kTable, ShowTable, kReader},
    {"GET", "namespaces/{namespace}/tables/{table}/rows", ShowRows, kReader},
    {"GET", "namespaces/{namespace}/tables/{table}/history", ShowHistory, kReader},
    {"GET", "namespaces/{namespace}/tables/{table}/growth", ShowGrowth, kReader},
    {"GET", "namespaces/{namespace}/tables/{table}/files", ShowFiles, kReader},
    {"POST", "namespaces/{namespace}/tables/{table}/maintain", MaintainTable, kWriter},
    {"POST", "namespaces/{namespace}/tables/{table}/tag", TagSnapshot, kWriter},
    {"POST", "namespaces/{namespace}/tables/{table}/rollback", RollBackTable, kWriter},
    {"GET", "principals", ListPrincipals, kAdmin},
    {"POST", "principals", AddPrincipal, kAdmin},
    {"POST", "principals/{name}/rotate", RotatePrincipal, kAdmin},
    {"DELETE", "principals/{name}", RemovePrincipal, kAdmin},
};

// Returns whether `path` matches `pattern`. If so, `values` holds the segments for its {names}.
bool Matches(std::string_view pattern, std::span<const std::string> path, Strings& values) {
  values.clear();
  for (const std::string& segment : path) {
    const std::string_view part = pattern.substr(0, pattern.find('/'));
    if (part.empty() || (part[0] != '{' && part != segment)) return false;
    if (part[0] == '{') values.push_back(net::FormDecode(segment));
    pattern.remove_prefix(std::min(part.size() + 1, pattern.size()));
  }
  return pattern.empty();
}

}  // namespace

const Route& Resolve(std::string_view path, std::string_view prefix, Call& call) {
  const bool is_console = path.starts_with(kConsoleApi);
  const std::string_view root = is_console ? kConsoleApi : "/v1/";
  const Strings segments =
      path.starts_with(root) ? Split(path.substr(root.size()), '/') : Strings(1);
  Strings values;
  bool is_known = false;
  for (int skipped = net::FormDecode(segments[0]) == prefix ? 1 : 0; skipped >= 0; --skipped) {
    for (const Route& route : is_console ? kConsoleRoutes : kRoutes) {
      if (!Matches(route.path, std::span(segments).subspan(skipped), values)) continue;
      is_known = true;
      if (route.method != call.request.method) continue;
      if (Contains(route.path, "{name}") || route.path == kPlan) {
        call.id = values.back();
        values.pop_back();
      }
      if (!values.empty()) call.name.space = SplitNamespace(values[0]);
      if (values.size() > 1) call.name = NameIn(call.name.space, values[1]);
      call.is_for_view = route.ability == kViewPointers;
      return route;
    }
  }
  if (is_known)
    throw net::Refusal(405, "BadRequestException", "this path does not take that method");
  throw net::Refusal(404, "NoSuchRouteException", "there is no such path; see /v1/config");
}

Strings EndpointsOf(Catalog& catalog) {
  Strings endpoints;
  for (const Route& route : kRoutes) {
    if (route.IsServedBy(catalog) && route.path != kAnyTablesSigner)
      endpoints.push_back(Format("{} /v1/{{prefix}}/{}", route.method, route.path));
  }
  return endpoints;
}

}  // namespace calve::server
