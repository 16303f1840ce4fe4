#include "cli/parser.h"

#include <CLI/CLI.hpp>

#include "base/arithmetic.h"
#include "base/calendar.h"
#include "base/fail.h"
#include "base/file.h"
#include "cli/completion.h"

namespace calve::cli {
namespace {

int64_t ParseTime(const std::string& text) {
  if (const auto moment = ParseMoment(text))
    return static_cast<int64_t>(FloorDivide<Int128>(moment->TotalNanos(), 1'000'000));
  if (const auto epoch_ms = ParseNumber<int64_t>(text)) return *epoch_ms;
  Fail(kUsage,
       "--as-of takes a time such as 2026-03-01T12:00:00Z, or milliseconds since 1970, not '{}'",
       text);
}

void SetExample(CLI::App& command, const std::string& words) {
  std::string line = words;
  for (const CLI::App* each = &command; each != nullptr; each = each->get_parent())
    line = Format("{} {}", each->get_name(), line);
  command.footer("Example:\n  " + line);
}

class Parser {
 public:
  explicit Parser(Arguments& arguments) : arguments_(arguments) {
    app_.set_version_flag("--version", "calve " CALVE_VERSION);
    app_.require_subcommand(0, 1);
    // Examples must stay on one line, to be copied.
    app_.get_formatter()->enable_footer_formatting(false);
    SetExample(app_, R"(--catalog ./warehouse scan shop.orders --filter "total > 100")");
    AddCatalogOptions(app_);
    AddSql();
    AddAppend();
    AddIngest();
    AddScan();
    AddInspection();
    AddChanges();
    AddAlter();
    AddMaintain();
    AddServe();
    AddPrincipals();
    AddCompletion();
  }

  Command Parse(int count, char** words) {
    if (count > 2 && words[1] == kCompleteCommand) {
      File::ForWriting("-").Write(Complete(app_, {words + 2, words + count}));
      return nullptr;
    }
    try {
      app_.parse(count, words);
    } catch (const CLI::Success& answer) {
      app_.exit(answer);
      return nullptr;
    } catch (const CLI::ExtrasError&) {
      FailOnExtra(app_.remaining(true).at(0));
    } catch (const CLI::ParseError& error) {
      Fail(kUsage, "{}; see --help", error.what());
    }
    if (chosen_ == nullptr)
      Fail(kUsage, "name a command: {}; see --help", Join(CommandNames(), ", "));
    return chosen_;
  }

  bool Names(const std::string& command) const { return app_.got_subcommand(command); }

 private:
  Strings CommandNames() const {
    Strings names;
    for (const CLI::App* command : app_.get_subcommands(nullptr))
      names.push_back(command->get_name());
    return names;
  }

  // Only the word's name is repeated, as its value may be a secret.
  [[noreturn]] void FailOnExtra(const std::string& word) const {
    const std::string name = Split(word, '=')[0];
    if (app_.get_subcommands().empty())
      Fail(kUsage, "there is no command '{}'{}", name, Suggestion(name, CommandNames()));
    if (!word.starts_with('-'))
      Fail(kUsage, "there are too many arguments; put text with spaces in quotes");
    Strings options;
    const CLI::App* command = &app_;
    while (!command->get_subcommands().empty()) command = command->get_subcommands()[0];
    for (const CLI::Option* option : command->get_options()) {
      if (option->nonpositional()) options.push_back(option->get_name());
    }
    Fail(kUsage, "there is no option {}{}", name, Suggestion(name, options));
  }

  void AddCatalogOptions(CLI::App& app) {
    app.add_option("--catalog", arguments_.catalog,
                   "A directory, a URI, or a name from .pyiceberg.yaml [./warehouse]");
    app.add_option_function<Strings>(
           "--set",
           [this](const Strings& more) {
             arguments_.settings.insert(arguments_.settings.end(), more.begin(), more.end());
           },
           "A catalog or storage property, under its PyIceberg name")
        ->type_name("KEY=VALUE")
        ->allow_extra_args(false);
  }

  CLI::App& AddTo(CLI::App& group, const std::string& name, Command command,
                  const std::string& description, const std::string& example) {
    CLI::App& app = *group.add_subcommand(name, description);
    SetExample(app, example);
    app.callback([this, command] { chosen_ = command; });
    return app;
  }

  CLI::App& AddGroup(const std::string& name, const std::string& description,
                     const std::string& example) {
    CLI::App& group = *app_.add_subcommand(name, description)->require_subcommand(1);
    SetExample(group, example);
    return group;
  }

  CLI::App& Add(const std::string& name, Command command, const std::string& description,
                const std::string& example) {
    CLI::App& app = AddTo(app_, name, command, description, example);
    AddCatalogOptions(app);
    return app;
  }

  void AddFormat(CLI::App& app, const Strings& formats = {"table", "csv", "jsonl"}) {
    app.add_option("--format", arguments_.output.format, "How to print the result [table]")
        ->transform(CLI::IsMember(formats, CLI::ignore_case));
  }

  void AddTable(CLI::App& app) {
    app.add_option("TABLE", arguments_.table,
                   "namespace.table, or a table's directory or metadata file")
        ->required();
    app.add_flag("--moved", arguments_.moved,
                 "Read a table that was copied away from its recorded location");
  }

  CLI::App& AddWriting(const std::string& name, Command command, const std::string& description,
                       const std::string& example) {
    CLI::App& app = Add(name, command, description, example);
    app.add_option("TABLE", arguments_.table, "namespace.table, or a table's directory")
        ->required();
    return app;
  }

  // CLI11 would take an empty value, as of an unset shell variable, for no option at all.
  template <class T>
  static CLI::Option* AddOptional(CLI::App& app, const std::string& name, std::optional<T>& value,
                                  const std::string& description) {
    return app.add_option_function<T>(
        name, [&value](const T& given) { value = given; }, description);
  }

  static void AddRepeatable(CLI::App& app, const std::string& name, Strings& values,
                            const std::string& type, const std::string& description) {
    app.add_option(name, values, description)->type_name(type)->allow_extra_args(false);
  }

  void AddSnapshotChoice(CLI::App& app, const std::string& verb) {
    auto* by_id = AddOptional(app, "--snapshot", arguments_.scan.snapshot, verb + " this snapshot");
    const auto set_time = [this](const std::string& text) {
      arguments_.scan.as_of_ms = ParseTime(text);
    };
    auto* by_time =
        app.add_option_function<std::string>(
               "--as-of", set_time, verb + " the table as it was then; UTC without an offset")
            ->excludes(by_id);
    AddOptional(app, "--ref", arguments_.scan.ref, verb + " this tag or branch")
        ->excludes(by_id, by_time);
  }

  void AddRowChoice(CLI::App& app) {
    app.add_option("--filter", arguments_.scan.filter, "Only rows of which this is true");
    AddSnapshotChoice(app, "Read");
    AddOptional(app, "--since", arguments_.scan.since,
                "Only what was appended after this snapshot");
  }

  void AddSql() {
    CLI::App& sql =
        Add("sql", Sql, "Export a query to an Iceberg table, or query Iceberg tables and files",
            R"("EXPORT TO PARQUET (table='shop.orders') AS SELECT * FROM 'orders.csv'")");
    auto* statement = sql.add_option("STATEMENT", arguments_.statement,
                                     "One or more, between semicolons [standard input]");
    sql.add_option("-f,--file", arguments_.script_file, "Read the statements from a file")
        ->excludes(statement);
    sql.add_option("--source", arguments_.source,
                   "Where queries run: a DuckDB or SQLite file, postgresql://…, "
                   "odbc:CONNECTION-STRING or adbc:DRIVER?OPTIONS [embedded DuckDB]");
    AddFormat(sql);
  }

  void AddAppend() {
    CLI::App& append =
        AddWriting("append", Append, "Append JSON rows as one snapshot",
                   "plant.readings rows.jsonl --write-key batch-42 --partition-column ts");
    append.add_option("FILE", arguments_.files,
                      "An object, an array of objects, or JSON Lines [standard input]");
    AddOptional(append, "--write-key", arguments_.append.write_key,
                "A write with a key that the table holds adds nothing");
    append.add_option("--columns", arguments_.append.columns,
                      "Types for a new table, as in 'ts timestamptz, value double'");
    auto* column = append.add_option("--partition-column", arguments_.append.partition_column,
                                     "Partition a new table by this column");
    append.add_option("--partition-by", arguments_.append.partition_by, "[day]")
        ->transform(
            CLI::IsMember(Strings{"hour", "day", "month", "year", "identity"}, CLI::ignore_case))
        ->needs(column);
    append.add_flag("--evolve", arguments_.append.evolve, "Add unknown fields as columns");
    append.add_flag("--strict", arguments_.append.strict,
                    "Refuse the batch at the first value that does not parse");
    append.add_option("--rejects", arguments_.append.rejects,
                      "Add each row that lost a value or a field to this file");
    append
        .add_option("--timeout", arguments_.append.timeout_seconds,
                    "The deadline of one attempt, in seconds")
        ->check(CLI::Number.description(""));
    append
        .add_option("--retries", arguments_.append.retries,
                    "Further attempts after a failure that is worth it [0]")
        ->check(CLI::Range(0, 1'000'000).description(""));
    append.add_option("--function-id", arguments_.function_id, "Echoed as _metadata.functionId");
  }

  void AddIngest() {
    const auto add_config = [&](CLI::App& app) {
      app.add_option("CONFIG", arguments_.config_file, "The service's YAML file")->required();
    };
    add_config(Add("ingest", Ingest,
                   "Take rows by HTTP and MQTT, spool them, and append them in batches",
                   "plant.yaml"));
    CLI::App& group =
        AddGroup("dead-letter", "Handle what the ingest service set aside", "list plant.yaml");
    const auto add = [&](const std::string& name, Command command, const std::string& description,
                         const std::string& id) -> CLI::App& {
      CLI::App& app = AddTo(group, name, command, description, "plant.yaml" + id);
      add_config(app);
      app.add_option("ID", arguments_.letter, "Only this one");
      AddFormat(app);
      return app;
    };
    add("list", ListDeadLetters, "List the dead letters", "");
    add("show", ShowDeadLetters, "Show their messages", " readings-42.1");
    add("replay", ReplayDeadLetters, "Write them to their tables, each row once", " readings-42.1");
    add("drop", DropDeadLetters, "Delete one for good", " readings-42.1")
        .add_flag("--all", arguments_.all_letters, "Delete all of them");
  }

  void AddScan() {
    CLI::App& scan = Add("scan", ScanTable, "Read a table's rows",
                         R"(shop.orders --filter "total > 100" --select id,total -o large.csv)");
    AddTable(scan);
    AddRowChoice(scan);
    scan.add_option("--select", arguments_.scan.select, "Only these columns")
        ->type_name("A,B")
        ->delimiter(',')
        ->transform([](const std::string& name) { return std::string(Trim(name)); })
        ->allow_extra_args(false);
    scan.add_option("--limit", arguments_.scan.limit, "At most so many rows")
        ->check(CLI::Range(int64_t{0}, INT64_MAX).description(""));
    scan.add_option("-o,--output", arguments_.output.file,
                    "Write to a file, in the format of its ending");
    AddFormat(scan, {"table", "csv", "jsonl", "parquet", "arrow"});
  }

  void AddInspection() {
    CLI::App& list = Add("ls", List, "List namespaces and tables", "shop");
    list.add_option("NAMESPACE", arguments_.table, "Only within this one");
    AddFormat(list);
    CLI::App& files = Add("files", Files, "List a table's data and delete files",
                          R"(shop.orders --filter "id = 7")");
    AddRowChoice(files);
    for (CLI::App* command :
         {&Add("describe", Describe, "Show a table's columns, layout and size", "shop.orders"),
          &Add("history", History, "List a table's snapshots", "shop.orders --format jsonl"),
          &files}) {
      AddTable(*command);
      AddFormat(*command);
    }
  }

  void AddChanges() {
    CLI::App& deleting = AddWriting("delete", Delete, "Delete the rows that match a filter",
                                    R"(shop.orders --filter "id = 7")");
    deleting
        .add_option("--filter", arguments_.scan.filter, "Delete the rows of which this is true")
        ->required();
    deleting.add_option("--branch", arguments_.branch, "Delete from this branch [main]");
    AddOptional(deleting, "--write-key", arguments_.append.write_key,
                "A delete with a key that the table holds does nothing");
    AddFormat(deleting);
    AddSnapshotChoice(
        AddWriting("rollback", RollBackTable, "Make an earlier snapshot the current one",
                   "shop.orders --ref before-import"),
        "Return to");
    AddWriting("drop", Drop, "Take a table out of its catalog", "shop.orders --purge")
        .add_flag("--purge", arguments_.purge, "Delete its files too");
  }

  void AddAlter() {
    CLI::App& alter =
        AddWriting("alter", Alter,
                   "Change a table's columns, layout, properties, tags and branches, in one commit",
                   "shop.orders --add 'note string' --partition-by 'month(placed_at)'");
    Alterations& wanted = arguments_.alter;
    AddRepeatable(alter, "--add", wanted.add, "'COLUMN TYPE [default VALUE]'", "Add a column");
    AddRepeatable(alter, "--drop", wanted.drop, "COLUMN", "Drop a column");
    AddRepeatable(alter, "--rename", arguments_.renames, "OLD=NEW", "Rename a column");
    AddRepeatable(alter, "--widen", wanted.widen, "'COLUMN TYPE'", "Give a column a wider type");
    AddRepeatable(alter, "--make-optional", wanted.make_optional, "COLUMN",
                  "Let a column hold nulls");
    AddOptional(alter, "--partition-by", wanted.partition_by,
                "Partition new files by these terms, or with '' by none");
    AddOptional(alter, "--order-by", wanted.order_by,
                "Sort new files by these terms, or with '' by none");
    AddRepeatable(alter, "--property", arguments_.properties, "KEY=VALUE",
                  "Set a property of the table");
    AddRepeatable(alter, "--unset-property", wanted.unset, "KEY", "Remove one");
    alter.add_option("--format-version", arguments_.format_version, "Upgrade to this version");
    AddRepeatable(alter, "--tag", wanted.tags, "NAME", "Put a tag on the current snapshot");
    AddRepeatable(alter, "--branch", wanted.branches, "NAME", "Put a branch on it");
    AddSnapshotChoice(alter, "Instead put it on");
    AddRepeatable(alter, "--drop-ref", wanted.drop_refs, "NAME", "Remove a tag or branch");
  }

  void AddMaintain() {
    CLI::App& maintain = AddWriting("maintain", MaintainTable,
                                    "Compact a table, expire its snapshots and remove orphan files",
                                    "plant.readings --keep-snapshots 10 --older-than 12h");
    maintain
        .add_option("--keep-snapshots", arguments_.keep_snapshots,
                    "Keep so many, whatever their age [the table's setting, else 1]")
        ->check(CLI::Range(int64_t{1}, INT64_MAX).description(""));
    AddOptional(maintain, "--older-than", arguments_.older_than,
                "Expire the others at this age [the table's setting, else 5d]");
    AddOptional(maintain, "--orphans-older-than", arguments_.orphans_older_than,
                "Delete files that nothing refers to at this age [3d]");
    maintain.add_flag("--dry-run", arguments_.dry_run, "Only say what would go");
    AddFormat(maintain);
  }

  void AddState(CLI::App& app) {
    app.add_option(
        "--state", arguments_.state,
        "sqlite:///FILE or postgresql://… [$CALVE_STATE, else sqlite:///calve-state.db]");
  }

  CLI::Option* AddRole(CLI::App& app, const std::string& name, const std::string& description) {
    return app.add_option(name, arguments_.role, description)
        ->transform(CLI::IsMember(Strings{"reader", "writer", "admin"}, CLI::ignore_case));
  }

  void AddServe() {
    CLI::App& serve = Add("serve", ServeCatalog, "Serve a catalog by Iceberg's REST protocol",
                          "--warehouse ./lake --name analytics");
    serve.add_option("--warehouse", arguments_.warehouse,
                     "Keep the catalog in the state, and its tables in this location");
    serve.add_option("--name", arguments_.name, "What clients give as their warehouse [default]");
    AddState(serve);
    serve.add_option("--listen", arguments_.listen, "HOST:PORT [127.0.0.1:8181]");
    auto* certificate = serve.add_option("--tls-cert", arguments_.tls_certificate,
                                         "Speak HTTPS with this certificate chain, in PEM");
    certificate->needs(
        serve.add_option("--tls-key", arguments_.tls_key, "Its key, in PEM")->needs(certificate));
    serve.add_option("--token-seconds", arguments_.token_seconds, "How long a token lasts [3600]")
        ->check(CLI::Range(1, 86'400).description(""));
    AddRole(serve, "--anonymous", "Give this role to requests without a token");
  }

  void AddPrincipals() {
    CLI::App& group =
        AddGroup("principal", "Say who may use the catalog server", "add loader --role writer");
    const auto add = [&](const std::string& name, Command command, const std::string& description,
                         const std::string& example) -> CLI::App& {
      CLI::App& app = AddTo(group, name, command, description, example);
      if (name != "list") app.add_option("NAME", arguments_.name, "Also its client id")->required();
      AddState(app);
      AddFormat(app);
      return app;
    };
    CLI::App& adding = add("add", AddPrincipal, "Add a principal, and show its secret once",
                           "ana --role reader --namespace sales");
    AddRole(adding, "--role", "What it may do")->required();
    adding.add_option("--namespace", arguments_.namespaces, "Only within this one; repeatable")
        ->allow_extra_args(false);
    add("rotate", RotatePrincipal, "End its secret and tokens, and show a new secret", "ana");
    add("remove", RemovePrincipal, "Remove it, and end its tokens", "ana");
    add("list", ListPrincipals, "List the principals", "--format jsonl");
  }

  void AddCompletion() {
    const Command print = [](const Arguments& given) {
      File::ForWriting("-").Write(CompletionScript(given.shell));
    };
    AddTo(app_, "completion", print, "Print the script that lets a shell complete these commands",
          "bash")
        .add_option("SHELL", arguments_.shell, "The shell")
        ->check(CLI::IsMember(Strings{"bash", "zsh", "fish"}))
        ->required();
  }

  Arguments& arguments_;
  CLI::App app_{"Apache Iceberg tables with no JVM and no cluster.", "calve"};
  Command chosen_ = nullptr;
};

}  // namespace

Command ParseCommandLine(int count, char** words, Arguments& arguments) {
  Parser parser(arguments);
  try {
    return parser.Parse(count, words);
  } catch (const Error& error) {
    if (parser.Names("append")) ReplyToAppend(arguments, error);
    throw;
  }
}

}  // namespace calve::cli
