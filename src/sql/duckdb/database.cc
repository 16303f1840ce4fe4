#include "sql/duckdb/database.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <duckdb/logging/log_manager.hpp>
#include <duckdb/parser/parser.hpp>
#include <filesystem>
#include <set>
#include <thread>

#include <arrow/type.h>
#include "base/bytes.h"
#include "base/file.h"
#include "base/json.h"
#include "base/threads/pipeline.h"
#include "sql/duckdb/collector.h"

namespace calve::sql {
namespace {

constexpr int64_t kReadAheadBytes = 32 * kMiB;

// DuckDB follows the cause of an error with advice on its extensions, its shell and its own file
// readers, little of which applies in calve. These are the ways in which such advice begins.
// clang-format off
constexpr std::array kAdviceStarts = {
    "\nPlease try installing", "\nPossible fixes", "\nPossible Solution", "Possible solutions:",
    "\nThe search space", "\nLaunch the", "\nStack Trace", "\n  file = ", "\n\nColumn ",
    "\n\nLINE ", "\nTry ", " Try setting", " Try increasing", ". However, you", ". See also"};
// clang-format on

// Returns DuckDB's explanation of an error as one line, without its advice.
std::string Explanation(std::string_view message) {
  constexpr size_t kMostLines = 12;
  const bool lacks_extension = Contains(message, "but it exists in the ") ||
                               Contains(message, "\nPlease try installing") ||
                               Contains(message, "\nInstall it first");
  for (const char* start : kAdviceStarts) message = message.substr(0, message.find(start));
  Strings lines = Split(message, '\n');
  std::erase_if(lines, [](const std::string& line) { return Trim(line).empty(); });
  if (lines.size() > kMostLines) {
    lines.resize(kMostLines);
    lines.emplace_back("…");
  }
  std::string text;
  for (const std::string& line : lines) {
    std::string_view part = Trim(line);
    if (part == "^" || (!text.empty() && part.find("INSTALL ") != std::string::npos)) continue;
    // Other lines continue a sentence, or a value that the message quotes.
    const bool is_new_item = line[0] == '\t' || line[0] == '*' || std::isupper(line[0] & 0xFF) != 0;
    if (part.starts_with("* ")) part = Trim(part.substr(1));
    if (!text.empty()) text += is_new_item && !std::strchr(".!?:,", text.back()) ? "; " : " ";
    text += part;
  }
  if (lacks_extension && text.ends_with('.')) text.pop_back();
  return lacks_extension ? text + "; calve does not come with that extension" : text;
}

void CheckDatabaseFile(const std::string& path) {
  std::string head(16, 0);
  File::ForReading(path).Read(head);
  if (head.substr(8, 4) == "DUCK") return;
  Fail(kInvalid,
       "{} is not a DuckDB database or a SQLite one; to read a CSV, Parquet or JSON file, name it "
       "in the query, as in FROM {}",
       path, Quote(path, '\''));
}

Json PlanOf(Database& database, const std::string& query) {
  try {
    return ParseJson(database.Run("EXPLAIN (FORMAT JSON) " + query));
  } catch (const Error&) {
    return {};  // Running the query will say what is wrong with it.
  }
}

// Whether a plan passes rows on as it reads them, and so needs next to no memory.
bool OnlyStreams(const Json& operators) {
  static const std::set<std::string, std::less<>> kStreaming = {
      "SEQ_SCAN",      "PROJECTION", "FILTER",          "UNION", "STREAMING_LIMIT",
      "CROSS_PRODUCT", "RANGE",      "GENERATE_SERIES", "UNNEST"};
  return std::ranges::all_of(operators, [](const Json& step) {
    return kStreaming.contains(Trim(step.value("name", ""))) &&
           OnlyStreams(Items(step, "children"));
  });
}

}  // namespace

QueryError ToQueryError(const duck::ErrorData& error) {
  const std::string category = duck::Exception::ExceptionTypeToString(error.Type());
  std::string cause = error.RawMessage();
  if (category == "Out of Memory") cause.insert(0, "DuckDB is out of memory: ");
  // DuckDB suggests its own system tables if it has no others.
  for (const char* system : {"pg_", "sqlite_", "duckdb_", "pragma_", "information_schema."}) {
    const size_t at = cause.find(Format("\nDid you mean \"{}", system));
    if (at != std::string::npos && cause.starts_with("Table "))
      cause = cause.substr(0, at) + " Name a table as namespace.table, and files as 'folder/*.csv'";
  }
  ErrorKind kind = kQuery;
  if (cause.find("No space left") != std::string::npos) kind = kNoSpace;
  if (cause.find("Could not set lock") != std::string::npos) kind = kUnavailable;
  const auto position = error.ExtraInfo().find("position");
  return {
      kind, Explanation(cause), category,
      position != error.ExtraInfo().end() ? ParseNumber<size_t>(position->second) : std::nullopt};
}

class Database::OpenStream {
 public:
  OpenStream(Database& database, const duck::SQLStatement& given, bool is_for_display)
      : database_(database), statement_(given.Copy()) {
    const auto run = [this, is_for_display](const Pipeline<Batch>::Emit& emit) {
      const auto start = [&](ArrowSchemaPtr schema) {
        schema_ = std::move(schema);
        emit({}, 0);
      };
      try {
        Collect(database_, *statement_, is_for_display, start, [&](Batch batch) {
          const int64_t bytes = batch.Bytes();
          emit(std::move(batch), bytes);
        });
      } catch (const duck::Exception& error) {
        database_.Throw(error);
      }
    };
    pipeline_ = std::make_unique<Pipeline<Batch>>(run, kReadAheadBytes);
  }

  OpenStream(const OpenStream&) = delete;
  OpenStream& operator=(const OpenStream&) = delete;

  // DuckDB forgets an interrupt that comes before its query starts, so it is repeated.
  ~OpenStream() {
    if (ended_) return;
    database_.abandoned_ = true;
    std::jthread interrupter([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
        database_.context().Interrupt();
    });
    pipeline_.reset();
    interrupter = {};
    // The query's tasks run on until the next statement waits for them. Closing the connection
    // would too, but DuckDB skips that on a thread that an exception is unwinding.
    std::thread([this] {
      // The pipeline can end before the interrupter has had a turn.
      database_.context().Interrupt();
      database_.connection_->Query("SELECT 1");
    }).join();
    database_.failure_ = nullptr;
    database_.abandoned_ = false;
  }

  ArrowSchemaPtr AwaitSchema() {
    Next();
    if (schema_->num_fields() == 0) Next();
    return schema_;
  }

  std::optional<Batch> Next() {
    std::optional<Batch> batch = pipeline_->Next();
    ended_ = !batch;
    return batch;
  }

 private:
  Database& database_;
  duck::unique_ptr<duck::SQLStatement> statement_;
  ArrowSchemaPtr schema_;
  bool ended_ = false;
  std::unique_ptr<Pipeline<Batch>> pipeline_;
};

struct Database::Instance {
  Instance(Runtime& runtime, void (*extend)(duck::DatabaseInstance&))
      : temporary_directory(Format("{}/calve-{}", File::TemporaryDirectory(), runtime.NewUuid())) {
    // The types of DuckDB's C++ interface change from one version to the next.
    if (duck::DuckDB::LibraryVersion() != std::string_view("v" CALVE_DUCKDB_VERSION)) {
      Fail(kUnsupported, "SQL needs version {} of the DuckDB library, not {}", CALVE_DUCKDB_VERSION,
           duck::DuckDB::LibraryVersion());
    }
    const Properties settings = {
        {"autoinstall_known_extensions", "false"},
        {"autoload_known_extensions", "false"},
        // The default export changes values, such as large UHUGEINTs and the offset of TIMETZ.
        {"arrow_lossless_conversion", "true"},
        // Or DuckDB would list the whole catalog to suggest a name for any that it does not know.
        {"catalog_error_max_schemas", "0"},
        {"enable_external_file_cache", "false"},
        {"temp_directory", temporary_directory},
        {"threads", std::to_string(Cores())}};
    duck::DBConfig config;
    for (const auto& [name, value] : settings) config.SetOptionByName(name, duck::Value(value));
    database = std::make_unique<duck::DuckDB>(nullptr, &config);
    extend(*database->instance);
  }

  const pid_t process = getpid();
  const std::string temporary_directory;
  std::unique_ptr<duck::DuckDB> database;
};

std::atomic<Database::Instance*> Database::idle_instance = nullptr;

Database::Database(Runtime& runtime, void (*extend)(duck::DatabaseInstance&)) {
  // After a fork, the database has lost its threads, so it cannot even be closed.
  Instance* idle = idle_instance.exchange(nullptr);
  if (idle != nullptr && idle->process == getpid()) instance_.reset(idle);
  if (!instance_ ||
      !instance_->temporary_directory.starts_with(File::TemporaryDirectory() + "/calve-"))
    instance_ = std::make_unique<Instance>(runtime, extend);
  connection_ = std::make_unique<duck::Connection>(*instance_->database);
  duck::ClientConfig& config = context().config;
  config.print_progress_bar = false;
  config.wait_time = 0;
}

void Database::Attach(const std::string& file) {
  MarkChanged();
  CheckDatabaseFile(file);
  std::string name = std::filesystem::path(file).stem();
  if (std::ranges::count(Strings{"memory", "main", "temp", "system", kCatalogName}, Lower(name)) >
      0)
    name += "_db";
  Run(Format("ATTACH {0} AS {1} (READ_ONLY); USE {1}.main", Quote(file, '\''), Quote(name, '"')));
}

Database::~Database() {
  // A query can turn logging on, which would show the next session's statements.
  TryToCleanUp([&] {
    if (duck::LogManager::Get(context()).GetConfig().enabled) MarkChanged();
  });
  connection_ = nullptr;
  // Only closing the database removes its temporary directory.
  std::error_code ignored;
  if (!is_reusable_ || std::filesystem::exists(instance_->temporary_directory, ignored)) return;
  Instance* none = nullptr;
  if (idle_instance.compare_exchange_strong(none, instance_.get()))
    std::ignore = instance_.release();
}

duck::vector<duck::unique_ptr<duck::SQLStatement>> Database::Parse(const std::string& text) {
  failure_ = nullptr;
  try {
    duck::Parser parser(context().GetParserOptions());
    parser.ParseQuery(text);
    context().HandlePragmaStatements(parser.statements);
    return std::move(parser.statements);
  } catch (const duck::Exception& error) {
    throw ToQueryError(error);
  }
}

duck::unique_ptr<duck::PendingQueryResult> Database::Start(const duck::SQLStatement& statement) {
  duck::case_insensitive_map_t<duck::BoundParameterData> values;
  for (const auto& [name, position] : statement.named_param_map) {
    if (statement.type == duck::StatementType::PREPARE_STATEMENT) break;
    if (!parameters.contains(name)) Fail(kInvalid, "the parameter ${} has no value", name);
    values[name] = parameters.at(name);
  }
  auto pending = context().PendingQuery(statement.Copy(), values,
                                        duck::QueryResultOutputType::FORCE_MATERIALIZED);
  if (pending->HasError()) Throw(pending->GetErrorObject());
  return pending;
}

duck::unique_ptr<duck::QueryResult> Database::Finish(duck::PendingQueryResult& pending) {
  duck::unique_ptr<duck::QueryResult> result = pending.Execute();
  if (result->HasError()) Throw(result->GetErrorObject());
  return result;
}

std::string Database::Run(const std::string& statement) {
  duck::Value value;
  for (const auto& part : Parse(statement)) {
    const duck::unique_ptr<duck::QueryResult> result = Finish(*Start(*part));
    if (const auto chunk = result->Fetch()) value = chunk->GetValue(chunk->ColumnCount() - 1, 0);
  }
  return value.IsNull() ? "" : value.ToString();
}

Properties Database::Set(const Properties& settings) {
  MarkChanged();
  Properties before;
  for (const auto& [name, value] : settings) {
    before[name] = Run(Format("SELECT current_setting('{}')", name));
    Run(Format("SET {} = {}", name, Quote(value, '\'')));
  }
  return before;
}

RowStream Database::Stream(const duck::SQLStatement& statement, bool is_for_display) {
  failure_ = nullptr;
  const auto stream = std::make_shared<OpenStream>(*this, statement, is_for_display);
  return {.schema = stream->AwaitSchema(), .next = [stream] { return stream->Next(); }};
}

void Database::InTransaction(const std::function<void()>& work) {
  try {
    context().RunFunctionInTransaction(work);
  } catch (const duck::Exception& error) {
    Throw(error);
  }
}

void Database::Throw(const duck::ErrorData& error) {
  MarkChanged();  // Some failures leave the database unusable.
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  throw ToQueryError(error);
}

Properties SettingsForExport(Database& database, const std::string& query) {
  const Json plan = PlanOf(database, query);
  if (plan.empty() || !OnlyStreams(plan)) return {};
  // By default DuckDB caches every block that it reads, up to most of the machine's memory.
  Properties settings = {{"memory_limit", Format("{}MiB", 48 + (16 * Cores()))}};
  // A plain table scan is a quarter of an export's work, so more threads only add overhead.
  const Json& root = plan.at(0);
  if (Trim(root.value("name", "")) == "SEQ_SCAN" &&
      !Items(root, "extra_info").contains("Filters")) {
    settings["threads"] = std::to_string((Cores() + 2) / 3);
  }
  return settings;
}

}  // namespace calve::sql
