#include "server/routes.h"

namespace calve::server {

std::span<const Route> Routes() {
  using enum Role;
  using enum Ability;
  constexpr std::string_view kNamespace = "namespaces/{namespace}";
  constexpr std::string_view kTable = "namespaces/{namespace}/tables/{table}";
  constexpr std::string_view kView = "namespaces/{namespace}/views/{view}";
  static const std::vector<Route> kRoutes = {
      {"GET", kTable, LoadTable, kReader},
      {"POST", kTable, CommitTable, kWriter},
      {"HEAD", kTable, TableExists, kReader},
      {"DELETE", kTable, DropTable, kWriter},
      {"GET", "namespaces/{namespace}/tables/{table}/credentials", LoadCredentials, kReader},
      {"POST", "namespaces/{namespace}/tables/{table}/metrics", ReportMetrics, kReader},
      {"GET", "namespaces/{namespace}/tables", ListTables, kReader, {}, true},
      {"POST", "namespaces/{namespace}/tables", CreateTable, kWriter},
      {"POST", "namespaces/{namespace}/register", RegisterTable, kWriter, kRenameAndRegister},
      {"POST", "tables/rename", RenameTable, kWriter, kRenameAndRegister},
      {"POST", "transactions/commit", CommitTransaction, kWriter, kTransactions},

      {"GET", "namespaces", ListNamespaces, kReader},
      {"POST", "namespaces", CreateNamespace, kWriter},
      {"GET", kNamespace, LoadNamespace, kReader, {}, true},
      {"HEAD", kNamespace, NamespaceExists, kReader, {}, true},
      {"DELETE", kNamespace, DropNamespace, kAdmin},
      {"POST", "namespaces/{namespace}/properties", UpdateNamespace, kAdmin, kUpdateNamespaces},

      {"GET", kView, LoadView, kReader, kViews},
      {"POST", kView, CommitView, kWriter, kViews},
      {"HEAD", kView, ViewExists, kReader, kViews},
      {"DELETE", kView, DropView, kWriter, kViews},
      {"GET", "namespaces/{namespace}/views", ListViews, kReader, kViews, true},
      {"POST", "namespaces/{namespace}/views", CreateView, kWriter, kViews},
      {"POST", "namespaces/{namespace}/register-view", RegisterView, kWriter, kViews},
      {"POST", "views/rename", RenameView, kWriter, kViews},
  };
  return kRoutes;
}

}  // namespace calve::server
