#include <unistd.h>

#include "api/alter.h"
#include "api/requests.h"
#include "base/file.h"
#include "base/threads/interrupt.h"
#include "base/time/spelled_time.h"
#include "cli/command_line.h"
#include "cli/messages.h"
#include "cli/prompt.h"
#include "inspect/inspect.h"
#include "maintain/maintain.h"
#include "maintain/sharing.h"
#include "table/read/changes.h"

namespace calve::cli {
namespace {

// Adds TABLE to the command's options, parses them all, and opens the table.
Table ParseForReading(CommandLine& line) {
  std::string table;
  bool moved = false;
  line.Add("TABLE", table, "namespace.table, or a table's directory or metadata file")->required();
  line.Add("--moved", moved, "Read a table that was copied away from its recorded location");
  line.AddCatalog();
  line.Parse();
  return line.catalog().OpenForReading(table, moved);
}

void AddTableToWrite(CommandLine& line, std::string& table) {
  line.Add("TABLE", table, "namespace.table, or a table's directory")->required();
  line.AddCatalog();
}

// Adds TABLE to the command's options, parses them all, and returns the table's address.
catalog::TableAddress ParseForWriting(CommandLine& line) {
  std::string table;
  AddTableToWrite(line, table);
  line.Parse();
  return line.catalog().AddressOf(table);
}

int64_t ParseTime(const std::string& text) {
  for (const auto& moment : {ParseMoment(text), ParseDigitsAsMoment(text)}) {
    if (moment) return static_cast<int64_t>(FloorDivide<Int128>(moment->TotalNanos(), 1'000'000));
  }
  if (const auto epoch_ms = ParseNumber<int64_t>(text)) return *epoch_ms;
  Fail(kUsage,
       "--as-of takes a time such as 2026-03-01T12:00:00Z, or milliseconds since 1970, not '{}'",
       text);
}

void AddSnapshotChoice(CommandLine& line, ScanSettings& chosen, const std::string& verb) {
  const auto set_time = [&chosen](const std::string& text) { chosen.as_of_ms = ParseTime(text); };
  auto* by_id = line.Add("--snapshot", chosen.snapshot, verb + " this snapshot");
  auto* by_time =
      line.AddParsed("--as-of", set_time, verb + " the table as it was then; UTC without an offset")
          ->excludes(by_id);
  line.Add("--ref", chosen.ref, verb + " this tag or branch")->excludes(by_id, by_time);
}

void AddRowChoice(CommandLine& line, ScanSettings& settings) {
  line.Add("--filter", settings.filter, "Only rows of which this is true");
  AddSnapshotChoice(line, settings, "Read");
  line.Add("--since", settings.since, "Only what was appended after this snapshot");
}

void AddAge(CommandLine& line, const std::string& name, std::optional<int64_t>& age_ms,
            const std::string& help) {
  line.AddParsed(
      name, [name, &age_ms](const std::string& text) { age_ms = maintain::ParseAge(text, name); },
      help);
}

void Sql(CommandLine& line) {
  constexpr int kMostScriptMiB = 64;
  std::optional<std::string> script;
  std::optional<std::string> file;
  sql::SqlOptions options;
  auto* statement =
      line.Add("STATEMENT", script,
               "One or more, between semicolons [standard input, or a prompt on a terminal]");
  line.Add("-f", file, "Read the statements from a file")->excludes(statement);
  line.Add("--source", options.source,
           "Where queries run: a DuckDB or SQLite file, postgresql://…, "
           "odbc:CONNECTION-STRING or adbc:DRIVER?OPTIONS [embedded DuckDB]");
  const OutputOptions& output = line.AddFormat();
  line.AddCatalog();
  line.Parse();

  ProgressLine progress;
  options.catalog = line.catalog();
  options.progress = [&](int64_t rows, std::optional<double> done) { progress.Update(rows, done); };
  options.is_interactive = !script && !file && isatty(STDIN_FILENO) != 0;
  sql::Session session(options);
  if (options.is_interactive) return RunPrompt(session, output, progress);
  if (!script) script = ReadTextFile(file.value_or("-"), kMostScriptMiB);
  const auto print = [&](const TypedRows& rows) {
    progress.Clear();
    line.Print(rows);
  };
  if (const TypedRows last = session.Run(*script, print); !last.columns.empty()) print(last);
}

input::AppendResult ParseAndAppend(CommandLine& line, std::string& function_id) {
  std::string table;
  Strings files;
  AppendSettings settings;
  AddTableToWrite(line, table);
  line.Add("FILE", files,
           "Files or patterns, in any store, of JSON objects, arrays of them or JSON Lines "
           "[standard input]");
  line.Add("--write-key", settings.write_key,
           "A write with a key that the table holds adds nothing");
  line.Add("--columns", settings.columns,
           "Types for a new table, as in 'ts timestamptz, value double'");
  auto* column = line.Add("--partition-column", settings.partition_column,
                          "Partition a new table by this column");
  line.Add("--partition-by", settings.partition_by, "[day]")
      ->transform(OneOf({"hour", "day", "month", "year", "identity"}))
      ->needs(column);
  line.Add("--evolve", settings.evolve, "Add unknown fields as columns");
  line.Add("--strict", settings.strict, "Refuse the batch at the first value that does not parse");
  line.Add("--rejects", settings.rejects,
           "Keep each row that lost a value or a field in this file, or with none nowhere [the "
           "table NAME_rejects]");
  line.Add("--timeout", settings.timeout_seconds, "The deadline of one attempt, in seconds")
      ->check(CLI::Number.description(""));
  line.Add("--retries", settings.retries, "Further attempts after a failure that is worth it [0]")
      ->check(Between(0, 1'000'000));
  line.Add("--function-id", function_id, "Echoed as _metadata.functionId");
  line.Parse();

  if (files.empty() && isatty(STDIN_FILENO) != 0)
    Fail(kUsage, "name a file of JSON rows, or pipe them in");
  const input::AppendOptions options = api::OptionsOf(settings);
  const auto [catalog, name] = line.catalog().AddressOf(table);
  const auto storage = catalog->environment().storage({.properties = catalog->properties()});
  storage::SourceFiles found;
  for (const std::string& pattern : files.empty() ? Strings{"-"} : files)
    std::ranges::move(storage::FindFiles(pattern, storage), std::back_inserter(found));
  return input::AppendRows(*catalog, name, input::JsonInput::FromFiles(std::move(found)), options);
}

// Prints a JSON reply for every outcome, even for a wrong command line.
void Append(CommandLine& line) {
  Runtime& runtime = *line.catalog().environment.runtime;
  input::CallMetadata call{.function_id = "append", .started_ms = runtime.NowMs()};
  const auto reply = [&, start = runtime.SteadyMs()](const auto& outcome) {
    call.duration_ms = runtime.SteadyMs() - start;
    File::ForWriting("-").Write(input::ReplyJson(outcome, call) + "\n");
  };
  input::AppendResult result;
  try {
    result = ParseAndAppend(line, call.function_id);
  } catch (const Error& error) {
    reply(error);
    throw;
  }
  reply(Strings{input::ResultJson(result)});
}

void ScanTable(CommandLine& line) {
  ScanSettings settings;
  AddRowChoice(line, settings);
  line.Add("--select", settings.select, "Only these columns")
      ->type_name("A,B")
      ->delimiter(',')
      ->transform([](const std::string& name) { return std::string(Trim(name)); });
  line.Add("--limit", settings.limit, "At most so many rows")->check(Between(0, INT64_MAX));
  OutputOptions& output = line.AddFormat({"table", "csv", "jsonl", "parquet", "arrow"});
  line.Add("-o", output.file, "Write to a file, in the format of its ending");
  const Table table = ParseForReading(line);
  const table::Scan scan(table, api::OptionsOf(settings));
  line.Print({.columns = scan.columns(), .next = scan.Read().next});
}

void Changes(CommandLine& line) {
  std::string since;
  std::string until{kMainBranch};
  line.Add("--since", since, "A snapshot's id, a tag or branch, or a time; UTC without an offset")
      ->required();
  line.Add("--until", until, "The same for the end [main]");
  OutputOptions& output = line.AddFormat({"table", "csv", "jsonl", "parquet", "arrow"});
  line.Add("-o", output.file, "Write to a file, in the format of its ending");
  const Table table = ParseForReading(line);
  line.Print(table::ReadChanges(table, table::ParseSnapshotChoice(*table.metadata, since),
                                table::ParseSnapshotChoice(*table.metadata, until)));
}

void List(CommandLine& line) {
  std::string within;
  bool is_long = false;
  line.Add("NAMESPACE", within, "Only within this one");
  line.Add("-l,--long", is_long, "Also show rows, bytes, the last write and what a table needs");
  line.AddFormat();
  line.AddCatalog();
  line.Parse();
  const Namespace root = within.empty() ? Namespace{} : catalog::ParseNamespace(within);
  const std::shared_ptr<Catalog> catalog = line.catalog().Open();
  catalog->CheckExists();
  line.Print((is_long ? api::ListWithDetails : inspect::ListCatalog)(*catalog, root));
}

void Files(CommandLine& line) {
  ScanSettings settings;
  AddRowChoice(line, settings);
  line.AddFormat();
  const Table table = ParseForReading(line);
  line.Print(inspect::ListFiles(table::Scan(table, api::OptionsOf(settings))));
}

void Describe(CommandLine& line) {
  line.AddFormat().has_sections = true;
  line.Print(api::DescribeWithAdvice(ParseForReading(line)));
}

void History(CommandLine& line) {
  line.AddFormat();
  line.Print(inspect::ListHistory(ParseForReading(line)));
}

void Delete(CommandLine& line) {
  std::string filter;
  std::string branch{kMainBranch};
  std::optional<std::string> write_key;
  line.Add("--filter", filter, "Delete the rows of which this is true")->required();
  line.Add("--branch", branch, "Delete from this branch [main]");
  line.Add("--write-key", write_key, "A delete with a key that the table holds does nothing");
  line.AddFormat();
  const catalog::TableAddress table = ParseForWriting(line);
  line.Print(api::DeleteRows(table, filter, branch, write_key));
}

void AddFiles(CommandLine& line) {
  std::string table;
  std::string location;
  std::optional<int> format_version;
  std::optional<std::string> write_key;
  AddTableToWrite(line, table);
  line.Add("LOCATION", location, "A folder of Parquet files in any store, or a pattern or a file")
      ->required();
  line.Add("--format-version", format_version, "That of a new table [2]")->check(Between(1, 3));
  line.Add("--write-key", write_key, "With a key that the table holds, nothing is added");
  line.AddFormat();
  line.Parse();
  line.Print(api::AddFiles(line.catalog().AddressOf(table), location, format_version, write_key));
}

void RollBackTable(CommandLine& line) {
  std::string table;
  ScanSettings chosen;
  AddSnapshotChoice(line, chosen, "Return to");
  AddTableToWrite(line, table);
  line.Parse();
  if (!chosen.snapshot && !chosen.as_of_ms && !chosen.ref)
    Fail(kUsage,
         "say where to with --snapshot, --as-of or --ref; calve history lists the snapshots");
  const int64_t id = api::RollBackTo(line.catalog().AddressOf(table), chosen);
  Log(Format("calve: the current snapshot is now {}", id));
}

void Drop(CommandLine& line) {
  bool purge = false;
  line.Add("--purge", purge, "Delete its files too");
  const auto [catalog, name] = ParseForWriting(line);
  if (purge)
    maintain::PurgeTable(*catalog, catalog->LoadTable(name));
  else
    maintain::DropTable(*catalog, name);
}

void Register(CommandLine& line) {
  std::string table;
  std::string file;
  line.Add("TABLE", table, "namespace.table")->required();
  line.Add("METADATA", file, "The location of the table's newest metadata file")->required();
  bool owns_files = false;
  line.Add("--owns-files", owns_files,
           "No other catalog or name has the table, so its files may be deleted");
  line.AddCatalog();
  line.Parse();
  api::RegisterFile(*line.catalog().Open(), TableName::Parse(table), file, owns_files);
}

void Rename(CommandLine& line) {
  std::string from;
  std::string to;
  line.Add("TABLE", from, "namespace.table")->required();
  line.Add("NEW", to, "namespace.table, or a name within the same namespace")->required();
  line.AddCatalog();
  line.Parse();
  api::RenameTable(*line.catalog().Open(), TableName::Parse(from), catalog::ParseNamespace(to));
}

void Alter(CommandLine& line) {
  api::Alterations wanted;
  std::optional<int> format_version;
  ScanSettings chosen;
  line.Add("--add", wanted.add, "Add a column")->type_name("'COLUMN TYPE [default VALUE]'");
  line.Add("--drop", wanted.drop, "Drop a column")->type_name("COLUMN");
  line.AddPairs("--rename", "OLD=NEW", wanted.rename, "Rename a column");
  line.Add("--widen", wanted.widen, "Give a column a wider type")->type_name("'COLUMN TYPE'");
  line.Add("--retype", wanted.retype,
           "Give a column any type that holds its values, and rewrite them")
      ->type_name("'COLUMN TYPE'");
  line.Add("--make-optional", wanted.make_optional, "Let a column hold nulls")->type_name("COLUMN");
  line.Add("--partition-by", wanted.partition_by,
           "Partition new files by these terms, or with '' by none");
  line.Add("--order-by", wanted.order_by, "Sort new files by these terms, or with '' by none");
  line.AddPairs("--property", "KEY=VALUE", wanted.properties, "Set a property of the table");
  line.Add("--unset-property", wanted.unset, "Remove one")->type_name("KEY");
  line.Add("--format-version", format_version, "Upgrade to this version");
  line.Add("--tag", wanted.tags, "Put a tag on the current snapshot")->type_name("NAME");
  line.Add("--branch", wanted.branches, "Put a branch on it")->type_name("NAME");
  AddSnapshotChoice(line, chosen, "Instead put it on");
  line.Add("--force", wanted.force, "Move main even if that drops commits of its own");
  line.Add("--drop-ref", wanted.drop_refs, "Remove a tag or branch")->type_name("NAME");
  const catalog::TableAddress table = ParseForWriting(line);
  if (format_version) wanted.properties["format-version"] = std::to_string(*format_version);
  api::AlterTable(table, wanted, chosen);
}

// Some catalogs refuse to be asked for a namespace within another.
bool IsNamespace(Catalog& catalog, const Namespace& space) {
  bool is_found = false;
  TryToCleanUp([&] { is_found = catalog.FindNamespace(space).has_value(); });
  return is_found;
}

void MaintainTable(CommandLine& line) {
  maintain::MaintainOptions options;
  line.Add("--keep-snapshots", options.retention.keep_snapshots,
           "Keep so many, whatever their age [the table's setting, else 1]")
      ->check(Between(1, INT64_MAX));
  AddAge(line, "--older-than", options.retention.older_than_ms,
         "Expire the others at this age [the table's setting, else 5d]");
  AddAge(line, "--orphans-older-than", options.orphan_age_ms,
         "Delete files that nothing refers to at this age [3d]");
  line.Add("--dry-run", options.dry_run, "Only say what would go");
  line.AddFormat();
  std::string what;
  bool all = false;
  auto* named =
      line.Add("TABLE", what,
               "namespace.table, a table's directory, or a namespace for all tables within it");
  line.Add("--all", all, "All tables of the catalog")->excludes(named);
  line.AddCatalog();
  line.Parse();
  if (what.empty() && !all) Fail(kUsage, "name a table or a namespace, or give --all");

  if (all) return maintain::MaintainAll(*line.catalog().Open(), {}, options, line.Printer());
  if (!line.catalog().IsLocation(what)) {
    const std::shared_ptr<Catalog> catalog = line.catalog().Open();
    const Namespace parts = catalog::ParseNamespace(what);
    if (parts.size() == 1 ||
        (!catalog->FindPointer(TableName::Parse(what)) && IsNamespace(*catalog, parts))) {
      catalog->LoadNamespace(parts);
      return maintain::MaintainAll(*catalog, parts, options, line.Printer());
    }
    return line.Print(maintain::Maintain(*catalog, TableName::Parse(what), options));
  }
  const auto [catalog, name] = line.catalog().AddressOf(what);
  line.Print(maintain::Maintain(*catalog, name, options));
}

void RepairTable(CommandLine& line) {
  bool applies = false;
  line.Add("--apply", applies, "Go on without what is damaged, as the report says");
  line.AddFormat();
  const auto [catalog, name] = ParseForWriting(line);
  maintain::Repair(*catalog, name, applies, line.Printer());
}

}  // namespace

std::vector<Command> TableCommands() {
  return {
      {"sql", Sql, "Query, change and export to Iceberg tables in SQL",
       R"("EXPORT TO PARQUET (table='shop.orders') AS SELECT * FROM 'orders.csv'")"},
      {"append", Append, "Append JSON rows as one snapshot",
       "plant.readings rows.jsonl --write-key batch-42 --partition-column ts"},
      {"add-files", AddFiles, "Make Parquet files part of a table, without rewriting them",
       "shop.clicks s3://lake/raw/clicks/"},
      {"scan", ScanTable, "Read a table's rows",
       R"(shop.orders --filter "total > 100" --select id,total -o large.csv)"},
      {"ls", List, "List namespaces and tables", "shop -l"},
      {"files", Files, "List a table's data and delete files", R"(shop.orders --filter "id = 7")"},
      {"describe", Describe, "Show a table's columns, layout and size", "shop.orders"},
      {"history", History, "List a table's snapshots and rollbacks", "shop.orders --format jsonl"},
      {"changes", Changes, "Show the rows that were inserted, updated and deleted",
       "shop.orders --since 2026-03-01"},
      {"delete", Delete, "Delete the rows that match a filter", R"(shop.orders --filter "id = 7")"},
      {"rollback", RollBackTable, "Make an earlier snapshot the current one",
       "shop.orders --ref before-import"},
      {"drop", Drop, "Take a table out of its catalog", "shop.orders --purge"},
      {"register", Register, "Add a table that is stored already to a catalog",
       "shop.orders s3://lake/orders/metadata/00007-1f0c.metadata.json --catalog glue://"},
      {"rename", Rename, "Give a table another name, and leave its files where they are",
       "shop.orders archive.orders_2025 --catalog glue://"},
      {"alter", Alter,
       "Change a table's columns, layout, properties, tags and branches, in one commit",
       "shop.orders --add 'note string' --partition-by 'month(placed_at)'"},
      {"maintain", MaintainTable, "Compact tables, expire their snapshots and remove orphan files",
       "plant.readings --keep-snapshots 10 --older-than 12h"},
      {"repair", RepairTable, "Find a table's damaged files, and go on without them",
       "shop.orders --apply"},
  };
}

}  // namespace calve::cli
