#include "cli/commands.h"
#include "cli/text_formats.h"
#include "server/server.h"

namespace calve::cli {
namespace {

std::string StateOf(const Arguments& arguments) {
  const std::string given = arguments.state.empty() ? GetVariable("CALVE_STATE") : arguments.state;
  return given.empty() ? std::string(kDefaultState) : given;
}

Principals PrincipalsOf(const Arguments& arguments) {
  const CatalogChoice choice = ChoiceOf(arguments);
  return {OpenState(StateOf(arguments), choice.properties), choice.environment.runtime};
}

void PrintTexts(const Strings& names, std::vector<Values> rows, const Arguments& arguments) {
  Fields columns;
  for (const std::string& name : names)
    columns.push_back({.name = name, .type = Primitive(TypeId::kString)});
  Print(RowsOf(std::move(columns), std::move(rows)), arguments.output);
}

void PrintSecret(const std::string& secret, const Arguments& arguments) {
  PrintTexts({"client_id", "client_secret"}, {{arguments.name, secret}}, arguments);
}

}  // namespace

void ServeCatalog(const Arguments& arguments) {
  if (!arguments.warehouse.empty() && !arguments.catalog.empty())
    Fail(kUsage, "give either --catalog or --warehouse");
  if (arguments.name.empty()) Fail(kUsage, "--name cannot be empty");
  ServeOptions options{.catalog = ChoiceOf(arguments),
                       .warehouse = arguments.warehouse,
                       .name = arguments.name,
                       .state = StateOf(arguments),
                       .listen = {arguments.listen, arguments.tls_certificate, arguments.tls_key},
                       .token_seconds = arguments.token_seconds,
                       .log = Log};
  if (!arguments.role.empty()) options.anonymous = ParseRole(arguments.role);
  Serve(options);
}

void AddPrincipal(const Arguments& arguments) {
  Principal principal{.name = arguments.name, .role = ParseRole(arguments.role)};
  for (const std::string& space : arguments.namespaces)
    principal.namespaces.push_back(ParseNamespace(space));
  PrintSecret(PrincipalsOf(arguments).Add(principal), arguments);
}

void RotatePrincipal(const Arguments& arguments) {
  PrintSecret(PrincipalsOf(arguments).Rotate(arguments.name), arguments);
}

void RemovePrincipal(const Arguments& arguments) { PrincipalsOf(arguments).Remove(arguments.name); }

void ListPrincipals(const Arguments& arguments) {
  std::vector<Values> rows;
  for (const Principal& principal : PrincipalsOf(arguments).List()) {
    Strings spaces;
    for (const Namespace& space : principal.namespaces) spaces.push_back(Join(space, "."));
    rows.push_back({principal.name, NameOf(principal.role),
                    spaces.empty() ? Value() : Value(Join(spaces, ", "))});
  }
  PrintTexts({"name", "role", "namespaces"}, std::move(rows), arguments);
}

}  // namespace calve::cli
