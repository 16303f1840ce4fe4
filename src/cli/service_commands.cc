#include "cli/command_line.h"
#include "cli/messages.h"
#include "ingest/dead_letter_commands.h"
#include "ingest/service.h"
#include "ingest/status.h"
#include "server/server.h"

namespace calve::cli {
namespace {

using enum TypeId;

void AddConfig(CommandLine& line, std::string& file) {
  line.Add("CONFIG", file, "The service's YAML file")->required();
}

// Only the file may choose the catalog, so that a replay finds the one that the service wrote to.
ingest::IngestConfig LoadConfig(const std::string& file, const catalog::CatalogChoice& given) {
  if (!given.catalog.empty() || !given.properties.empty())
    Fail(kUsage, "give the catalog and its properties in {}, not with --catalog or --set", file);
  return ingest::IngestConfig::Load(file, given);
}

void Ingest(CommandLine& line) {
  std::string file;
  AddConfig(line, file);
  line.Parse();
  ingest::Serve(LoadConfig(file, line.catalog()), Log);
}

void ShowStatus(CommandLine& line) {
  std::string file;
  AddConfig(line, file);
  const OutputOptions& output = line.AddFormat();
  line.Parse();
  ingest::ReportStatus(LoadConfig(file, line.catalog()),
                       [&](const auto& rows) { Print(rows, output); });
}

// The arguments of every dead-letter command.
struct LetterArguments {
  ingest::IngestConfig config;
  std::string id;
  OutputOptions output;
};

LetterArguments ParseLetterArguments(CommandLine& line) {
  std::string file;
  std::string id;
  AddConfig(line, file);
  line.Add("ID", id, "Only this one");
  const OutputOptions& output = line.AddFormat();
  line.Parse();
  return {LoadConfig(file, line.catalog()), id, output};
}

void ListDeadLetters(CommandLine& line) {
  const auto [config, id, output] = ParseLetterArguments(line);
  Print(ingest::ListDeadLetters(config, id), output);
}

void ShowDeadLetters(CommandLine& line) {
  auto [config, id, output] = ParseLetterArguments(line);
  if (output.format.empty()) output.format = "jsonl";
  Print(ingest::ShowDeadLetters(config, id), output);
}

void ReplayDeadLetters(CommandLine& line) {
  const auto [config, id, output] = ParseLetterArguments(line);
  ingest::ReplayDeadLetters(config, id, [&](const auto& rows) { Print(rows, output); });
}

void DropDeadLetters(CommandLine& line) {
  bool all = false;
  line.Add("--all", all, "Delete all of them");
  const LetterArguments letters = ParseLetterArguments(line);
  if (letters.id.empty() != all) Fail(kUsage, "give either the ID of a dead letter, or --all");
  ingest::DropDeadLetters(letters.config, letters.id);
}

// Adds --state to the command's options, parses them all, and returns the state's URI.
std::string ParseState(CommandLine& line) {
  std::string state;
  line.Add("--state", state,
           "sqlite:///FILE or postgresql://… [$CALVE_STATE, else sqlite:///calve-state.db]");
  line.Parse();
  if (state.empty()) state = GetVariable("CALVE_STATE");
  return state.empty() ? std::string(server::kDefaultState) : state;
}

CLI::Option* AddRole(CommandLine& line, const std::string& name, std::optional<server::Role>& role,
                     const std::string& help) {
  const auto set = [&role](const std::string& text) { role = server::ParseRole(text); };
  return line.AddParsed(name, set, help)->transform(OneOf(server::kRoleNames));
}

void ServeCatalog(CommandLine& line) {
  server::ServeOptions options{.log = Log};
  line.Add("--warehouse", options.warehouse,
           "Keep the catalog in the state, and its tables in this location");
  line.Add("--name", options.name, "What clients give as their warehouse [default]");
  line.Add("--listen", options.listen.address, "HOST:PORT [127.0.0.1:8181]");
  auto* certificate = line.Add("--tls-cert", options.listen.tls_certificate,
                               "Speak HTTPS with this certificate chain, in PEM");
  auto* key = line.Add("--tls-key", options.listen.tls_key, "Its key, in PEM")->needs(certificate);
  certificate->needs(key);
  line.Add("--plaintext", options.listen.allows_plaintext,
           "Do without TLS on a network, as behind a proxy that adds it")
      ->excludes(certificate);
  line.Add("--token-seconds", options.token_seconds, "How long a token lasts [3600]")
      ->check(Between(1, 86'400));
  AddRole(line, "--anonymous", options.anonymous, "Give this role to requests without a token");
  line.AddCatalog();
  options.state = ParseState(line);
  options.catalog = line.catalog();

  if (!options.warehouse.empty() && !options.catalog.catalog.empty())
    Fail(kUsage, "give either --catalog or --warehouse");
  if (options.name.empty()) Fail(kUsage, "--name cannot be empty");
  server::Serve(options);
}

server::Principals ParsePrincipals(CommandLine& line, bool may_create = false) {
  const std::string state = ParseState(line);
  return {server::OpenState(state, line.catalog().properties, may_create),
          line.catalog().environment.runtime};
}

void AddName(CommandLine& line, std::string& name) {
  line.Add("NAME", name, "Also its client id")->required();
}

TypedRows Credential(const std::string& name, const std::string& secret) {
  RowsBuilder rows{{"client_id", kString}, {"client_secret", kString}};
  rows.Add({name, secret});
  return rows.Finish();
}

void AddPrincipal(CommandLine& line) {
  std::string name;
  std::optional<server::Role> role;
  Strings spaces;
  AddName(line, name);
  AddRole(line, "--role", role, "What it may do")->required();
  line.Add("--namespace", spaces, "Only within this one; repeatable");
  const OutputOptions& output = line.AddFormat();
  server::Principals principals = ParsePrincipals(line, true);
  server::Principal principal{.name = name, .role = *role};
  for (const std::string& space : spaces)
    principal.namespaces.push_back(catalog::ParseNamespace(space));
  Print(Credential(name, principals.Add(principal)), output);
}

void RotatePrincipal(CommandLine& line) {
  std::string name;
  AddName(line, name);
  const OutputOptions& output = line.AddFormat();
  server::Principals principals = ParsePrincipals(line);
  Print(Credential(name, principals.Rotate(name)), output);
}

void RemovePrincipal(CommandLine& line) {
  std::string name;
  AddName(line, name);
  line.AddFormat();
  ParsePrincipals(line).Remove(name);
}

void ListPrincipals(CommandLine& line) {
  const OutputOptions& output = line.AddFormat();
  RowsBuilder rows{{"name", kString}, {"role", kString}, {"namespaces", kString}};
  for (const server::Principal& principal : ParsePrincipals(line).List()) {
    Strings spaces;
    for (const Namespace& space : principal.namespaces) spaces.push_back(Join(space, "."));
    rows.Add({principal.name, server::NameOf(principal.role),
              spaces.empty() ? Value() : Value(Join(spaces, ", "))});
  }
  Print(rows.Finish(), output);
}

}  // namespace

std::vector<Command> ServiceCommands() {
  const std::vector<Command> dead_letter_commands = {
      {"list", ListDeadLetters, "List the dead letters", "plant.yaml"},
      {"show", ShowDeadLetters, "Show their messages", "plant.yaml readings-42.1"},
      {"replay", ReplayDeadLetters, "Write them to their tables, each row once",
       "plant.yaml readings-42.1"},
      {"drop", DropDeadLetters, "Delete one for good", "plant.yaml readings-42.1"},
  };
  const std::vector<Command> principal_commands = {
      {"add", AddPrincipal, "Add a principal, and show its secret once",
       "ana --role reader --namespace sales"},
      {"rotate", RotatePrincipal, "End its secret and tokens, and show a new secret", "ana"},
      {"remove", RemovePrincipal, "Remove it, and end its tokens", "ana"},
      {"list", ListPrincipals, "List the principals", "--format jsonl"},
  };
  return {
      {"ingest", Ingest, "Take rows by HTTP and MQTT, spool them, and append them in batches",
       "plant.yaml"},
      {"status", ShowStatus, "Show each route's state, lag, rejects and dead letters",
       "plant.yaml"},
      {"dead-letter", nullptr, "Handle what the ingest service set aside", "list plant.yaml",
       dead_letter_commands},
      {"serve", ServeCatalog, "Serve a catalog by Iceberg's REST protocol",
       "--warehouse ./lake --name analytics"},
      {"principal", nullptr, "Say who may use the catalog server", "add loader --role writer",
       principal_commands},
  };
}

}  // namespace calve::cli
