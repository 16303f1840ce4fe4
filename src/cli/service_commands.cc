#include <mutex>

#include "cli/command_line.h"
#include "cli/messages.h"
#include "ingest/commands.h"
#include "ingest/service.h"
#include "server/server.h"
#include "sync/sync.h"

namespace calve::cli {
namespace {

using enum TypeId;

void Sync(CommandLine& line) {
  sync::SyncOptions options;
  std::string target;
  line.Add("SOURCE", options.source,
           "postgresql://…, a SQLite or DuckDB file, odbc:CONNECTION-STRING or adbc:DRIVER?OPTIONS")
      ->required();
  line.Add("--to", target, "The namespace that gets the tables")->required();
  line.Add("--schema", options.schema, "The source's schema [its default one]");
  line.Add("--table", options.tables, "Only the tables that match, as in 'order*'; repeatable");
  line.Add("--exclude", options.excluded, "Leave out TABLE.COLUMN, as in '*.password'; repeatable");
  line.Add("--include", options.included,
           "Copy a TABLE.COLUMN that an earlier run excluded; repeatable");
  line.AddPairs("--partition-by", "TABLE=TERMS", options.partition_by,
                "Partition a table, as in 'orders=month(placed_at)'; repeatable");
  line.Add("--format-version", options.format_version, "2 or 3, which has deletion vectors [2]");
  line.Add("--cursor", options.cursor,
           "Read only newer rows, by this column that each change sets");
  line.Add("--cdc", options.captures, "Read the changes from PostgreSQL's log");
  auto* follow = line.Add("--follow", options.follows, "Keep running, as a service");
  line.Add("--interval", options.interval_seconds,
           "Seconds between commits [2 with --cdc, else 60]")
      ->needs(follow);
  line.Add("--listen", options.listen, "HOST:PORT for /health and /metrics [127.0.0.1, any port]")
      ->needs(follow);
  line.Add("--adopt", options.adopts, "Take over the mirrors of a source that has moved");
  line.Add("--dry-run", options.dry_run, "Show the plan, and change nothing");
  line.Add("--verify", options.verifies, "Compare the two sides row by row, and change nothing");
  line.Add("--remove-slot", options.removes_slot, "Remove what --cdc has created in the source");
  line.AddFormat();
  line.AddCatalog();
  line.Parse();

  ProgressLine progress;
  std::mutex terminal;
  options.target = catalog::ParseNamespace(target);
  options.catalog = line.catalog();
  options.progress = [&](int64_t rows, std::optional<double> done) {
    const std::scoped_lock lock(terminal);
    progress.Update(rows, done);
  };
  options.log = [&](const std::string& text) {
    const std::scoped_lock lock(terminal);
    progress.Clear();
    Log(text);
  };
  sync::Sync(options, [&](const TypedRows& rows) {
    progress.Clear();
    line.Print(rows);
  });
}

// Adds CONFIG and, if asked for, a dead letter's ID to the command's options, parses them all, and
// loads the file. Only it may choose the catalog, so that a replay finds the service's own.
ingest::IngestConfig ParseConfig(CommandLine& line, std::string* id = nullptr) {
  std::string file;
  line.Add("CONFIG", file, "The service's YAML file")->required();
  if (id != nullptr) line.Add("ID", *id, "Only this one");
  line.Parse();
  if (!line.catalog().catalog.empty() || !line.catalog().properties.empty())
    Fail(kUsage, "give the catalog and its properties in {}, not with --catalog or --set", file);
  return ingest::IngestConfig::Load(file, line.catalog());
}

void Ingest(CommandLine& line) { ingest::Serve(ParseConfig(line), Log); }

void ShowStatus(CommandLine& line) {
  line.AddFormat();
  ingest::ReportStatus(ParseConfig(line), line.Printer());
}

void ListDeadLetters(CommandLine& line) {
  std::string id;
  line.AddFormat();
  const ingest::IngestConfig config = ParseConfig(line, &id);
  line.Print(ingest::ListDeadLetters(config, id));
}

void ShowDeadLetters(CommandLine& line) {
  std::string id;
  line.AddFormat().format = "jsonl";
  const ingest::IngestConfig config = ParseConfig(line, &id);
  line.Print(ingest::ShowDeadLetters(config, id));
}

void ReplayDeadLetters(CommandLine& line) {
  std::string id;
  bool overwrites = false;
  line.Add("--overwrite", overwrites, "On a route with a key, let the rows replace newer ones");
  line.AddFormat();
  ingest::IngestConfig config = ParseConfig(line, &id);
  for (ingest::RouteConfig& route : config.routes) route.replay_overwrites = overwrites;
  ingest::ReplayDeadLetters(config, id, line.Printer());
}

void DropDeadLetters(CommandLine& line) {
  std::string id;
  bool all = false;
  line.Add("--all", all, "Delete all of them");
  line.AddFormat();
  const ingest::IngestConfig config = ParseConfig(line, &id);
  if (id.empty() != all) Fail(kUsage, "give either the ID of a dead letter, or --all");
  ingest::DropDeadLetters(config, id);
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
  line.Add("--audit-days", options.audit_days, "How long to keep the record of changes [90]")
      ->check(Between(1, 36'500));
  auto* issuer = line.Add("--oidc-issuer", options.oidc.issuer,
                          "Also take this OpenID Connect provider's tokens");
  line.Add("--oidc-audience", options.oidc.audience, "The audience that they must have")
      ->needs(issuer);
  line.Add("--oidc-role", options.oidc.roles,
           "VALUE=ROLE[:NAMESPACE], for a value of the roles claim; repeatable")
      ->needs(issuer);
  line.Add("--oidc-roles-claim", options.oidc.roles_claim, "The claim that has them [roles]")
      ->needs(issuer);
  line.Add("--oidc-name-claim", options.oidc.name_claim, "The claim that names a user [sub]")
      ->needs(issuer);
  line.Add("--oidc-client-id", options.oidc.client_id,
           "The public client by which the console logs in")
      ->needs(issuer);
  line.AddCatalog();
  options.state = ParseState(line);
  options.catalog = line.catalog();

  if (!options.warehouse.empty() && !options.catalog.catalog.empty())
    Fail(kUsage, "give either --catalog or --warehouse");
  if (options.name.empty()) Fail(kUsage, "--name cannot be empty");
  server::Serve(options);
}

void OpenConsole(CommandLine& line) {
  int port = 0;
  line.Add("--port", port, "The port on this machine [any free one]")->check(Between(0, 65'535));
  line.AddCatalog();
  line.Parse();
  line.catalog().Open()->CheckExists();
  server::Serve({.catalog = line.catalog(),
                 .state = "sqlite:///:memory:",
                 .listen = {.address = Format("127.0.0.1:{}", port)},
                 .is_personal = true,
                 .log = Log});
}

// The parts of a server's state that commands use.
struct State {
  void Record(std::string action, const std::string& principal, std::string detail = "") {
    audit.Add({.principal = "(command line)",
               .action = std::move(action),
               .name = {{}, principal},
               .detail = std::move(detail)});
  }

  server::Principals principals;
  server::Audit audit;
};

State ParseAndOpenState(CommandLine& line, bool may_create = false) {
  line.AddFormat();
  const std::string uri = ParseState(line);
  const auto state = server::OpenState(uri, line.catalog().properties, may_create);
  const std::shared_ptr<Runtime> runtime = line.catalog().environment.runtime;
  return {{state, runtime}, {state, *runtime, std::nullopt}};
}

void ListAudit(CommandLine& line) {
  std::string table;
  int64_t left = 100;
  line.Add("TABLE", table, "Only the changes to this table or view");
  line.Add("--limit", left, "The most records to show [100]")->check(Between(1, INT32_MAX));
  State state = ParseAndOpenState(line);
  RowsBuilder rows{{"time", kTimestampTz},  {"principal", kString}, {"address", kString},
                   {"action", kString},     {"name", kString},      {"detail", kString},
                   {"snapshot_id", kString}};
  const auto only = table.empty() ? std::nullopt : std::optional(TableName::Parse(table));
  state.audit.ForEach(only, [&](server::AuditRecord record) {
    if (!record.name.name.empty()) record.name.space.push_back(record.name.name);
    rows.Add({record.time_ms * 1000, record.principal, record.address, record.action,
              Join(record.name.space, "."), record.detail, record.snapshot_id});
    return --left > 0;
  });
  line.Print(rows.Finish());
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
  State state = ParseAndOpenState(line, true);
  server::Principal principal{.name = name, .role = *role};
  for (const std::string& space : spaces)
    principal.namespaces.push_back(catalog::ParseNamespace(space));
  const std::string secret = state.principals.Add(principal);
  state.Record("add principal", name, principal.Rights());
  line.Print(Credential(name, secret));
}

void RotatePrincipal(CommandLine& line) {
  std::string name;
  AddName(line, name);
  State state = ParseAndOpenState(line);
  const std::string secret = state.principals.Rotate(name);
  state.Record("rotate principal", name);
  line.Print(Credential(name, secret));
}

void RemovePrincipal(CommandLine& line) {
  std::string name;
  AddName(line, name);
  State state = ParseAndOpenState(line);
  state.principals.Remove(name);
  state.Record("remove principal", name);
}

void ListPrincipals(CommandLine& line) {
  RowsBuilder rows{{"name", kString}, {"role", kString}, {"namespaces", kString}};
  for (const server::Principal& principal : ParseAndOpenState(line).principals.List()) {
    Strings spaces;
    for (const Namespace& space : principal.namespaces) spaces.push_back(Join(space, "."));
    rows.Add({principal.name, server::NameOf(principal.role),
              spaces.empty() ? Value() : Value(Join(spaces, ", "))});
  }
  line.Print(rows.Finish());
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
      {"sync", Sync, "Copy a database's tables to a namespace, and keep them current",
       "shop.db --to mirror --exclude 'users.password'"},
      {"ingest", Ingest, "Take messages by HTTP, MQTT and Kafka, and commit their rows in batches",
       "plant.yaml"},
      {"status", ShowStatus, "Show each route's state, lag, rejects and dead letters",
       "plant.yaml"},
      {"dead-letter", nullptr, "Handle what the ingest service set aside", "list plant.yaml",
       dead_letter_commands},
      {"serve", ServeCatalog, "Serve a catalog by Iceberg's REST protocol",
       "--warehouse ./lake --name analytics"},
      {"principal", nullptr, "Say who may use the catalog server", "add loader --role writer",
       principal_commands},
      {"audit", ListAudit, "Show who changed what through the catalog server, newest first",
       "shop.orders"},
      {"ui", OpenConsole, "Look at a catalog in a browser", "--catalog ./warehouse"},
  };
}

}  // namespace calve::cli
