#include "sql/duckdb/database.h"

#include <arrow/array/data.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <filesystem>
#include <set>
#include <thread>

#include "base/bytes.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "base/threads/pipeline.h"
#include "base/threads/threads.h"
#include "sql/duckdb/result.h"

namespace calve::sql {
namespace {

using duck::api;
using duck::Api;
using duck::ArrowResult;
using duck::Owned;
using duck::OwnedResult;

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

Json PlanOf(DuckDb& database, const std::string& query) {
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

QueryError QueryError::From(const char* message) {
  const std::string text = message != nullptr ? message : "the query failed";
  const size_t brace = text.find('{');
  const Json json = Json::parse(text.substr(std::min(brace, text.size())), nullptr, false);
  const Properties parts = json.is_object() ? ToProperties(json) : Properties{};
  const std::string category = GetText(parts, "exception_type");
  // An error that is not JSON starts with its category, as in "Invalid Input Error: ".
  const size_t label = text.substr(0, 32).find(" Error: ");
  std::string cause = GetText(parts, "exception_message",
                              label == std::string::npos ? text : text.substr(label + 8));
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
  QueryError error(kind, Explanation(cause));
  error.category = category;
  error.position = ParseNumber<size_t>(GetText(parts, "position"));
  return error;
}

class DuckDb::OpenStream {
 public:
  OpenStream(DuckDb& database, std::string statement) : database_(database) {
    database_.abandoned_ = false;
    const auto run = [this, statement = std::move(statement)](const Pipeline<Batch>::Emit& emit) {
      auto result = std::make_unique<ArrowResult>(database_, statement);
      schema_ = result->schema();
      emit({}, 0);
      try {
        while (const std::optional<Batch> batch = result->Next()) emit(*batch, batch->Bytes());
      } catch (const QueryError& error) {
        if (!EqualsIgnoringCase(error.category, "interrupt") || database_.abandoned_) throw;
        result = nullptr;
        FindLostFailure(statement);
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
        api().interrupt(database_.connection());
    });
    pipeline_.reset();
    interrupter = {};
    // The query's tasks run on until the next statement waits for them. Closing the connection
    // would too, but DuckDB skips that on a thread that an exception is unwinding.
    std::thread([this] {
      OwnedResult ignored;
      api().query(database_.connection(), "SELECT 1", &ignored.value);
    }).join();
  }

  ArrowSchemaPtr AwaitSchema() {
    Next();
    return schema_;
  }

  std::optional<Batch> Next() {
    std::optional<Batch> batch = pipeline_->Next();
    ended_ = !batch;
    return batch;
  }

 private:
  // DuckDB 1.5 can report the failure of one of its threads as an interrupt, and forget the cause.
  // Running the query again on a single thread throws the real error.
  [[noreturn]] void FindLostFailure(const std::string& query) {
    database_.Run("SET threads = 1");
    for (ArrowResult again(database_, query); !database_.abandoned_ && again.Next();) continue;
    Fail(kQuery, "the query failed midway, and DuckDB has lost the cause");
  }

  DuckDb& database_;
  ArrowSchemaPtr schema_;
  bool ended_ = false;
  std::unique_ptr<Pipeline<Batch>> pipeline_;
};

DuckDb::DuckDb(const std::string& file, Runtime& runtime) {
  const Properties settings = {
      {"autoinstall_known_extensions", "false"},
      {"autoload_known_extensions", "false"},
      // The default export changes values, such as large UHUGEINTs and the offset of TIMETZ.
      {"arrow_lossless_conversion", "true"},
      {"enable_external_file_cache", "false"},
      {"temp_directory", Format("{}/calve-{}", File::TemporaryDirectory(), runtime.NewUuid())},
      {"threads", std::to_string(Cores())}};
  Owned<&Api::destroy_config> config;
  api().create_config(config.out());
  for (const auto& [name, value] : settings)
    api().set_config(config.get(), name.c_str(), value.c_str());
  char* message = nullptr;
  const int status = api().open_ext(nullptr, database_.out(), config.get(), &message);
  const std::unique_ptr<char, void (*)(void*)> owner(message, api().free);
  if (status != duck::kSuccess ||
      api().connect(database_.get(), connection_.out()) != duck::kSuccess)
    Throw(message);
  Run("SET errors_as_json = true; SET enable_progress_bar = true; SET enable_progress_bar_print = "
      "false; SET progress_bar_time = 0");
  // Some versions of DuckDB declare nested booleans as bytes, but export them as bits.
  const Batch probe = ArrowResult(*this, "SELECT [true, true]").Next().value();
  packs_nested_booleans_ = *probe.columns[0]->child_data[0]->GetValues<uint8_t>(1) != 1;
  if (file.empty()) return;

  CheckDatabaseFile(file);
  std::string name = std::filesystem::path(file).stem();
  if (name == "memory" || name == "main" || name == "temp" || name == "system") name += "_db";
  Run(Format("ATTACH {0} AS {1} (READ_ONLY); USE {1}.main", Quote(file, '\''), Quote(name, '"')));
}

std::string DuckDb::Run(const std::string& statement) {
  OwnedResult result;
  if (api().query(connection(), statement.c_str(), &result.value) != duck::kSuccess)
    Throw(api().result_error(&result.value));
  const std::unique_ptr<char, void (*)(void*)> text(
      api().value_varchar(&result.value, api().column_count(&result.value) - 1, 0), api().free);
  return text ? text.get() : "";
}

Properties DuckDb::Set(const Properties& settings) {
  Properties before;
  for (const auto& [name, value] : settings) {
    before[name] = Run(Format("SELECT current_setting('{}')", name));
    Run(Format("SET {} = {}", name, Quote(value, '\'')));
  }
  return before;
}

RowStream DuckDb::Stream(const std::string& statement) {
  const auto stream = std::make_shared<OpenStream>(*this, statement);
  return {.schema = stream->AwaitSchema(), .next = [stream] { return stream->Next(); }};
}

std::optional<double> DuckDb::Progress() const {
  const double percentage = api().query_progress(connection()).percentage;
  return percentage > 0 ? std::optional(percentage / 100) : std::nullopt;
}

void DuckDb::RecordFailure(std::exception_ptr failure) {
  const std::scoped_lock lock(mutex_);
  if (!failure_) failure_ = std::move(failure);
}

void DuckDb::Throw(const char* message) {
  const std::scoped_lock lock(mutex_);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  throw QueryError::From(message);
}

Properties SettingsForExport(DuckDb& database, const std::string& query) {
  const Json plan = PlanOf(database, query);
  if (plan.empty() || !OnlyStreams(plan)) return {};
  // By default DuckDB caches every block that it reads, up to most of the machine's memory.
  Properties settings = {{"memory_limit", Format("{}MiB", 48 + (16 * Cores()))}};
  // A plain table scan is a third of an export's work, so more threads only add overhead.
  const Json& root = plan.at(0);
  if (Trim(root.value("name", "")) == "SEQ_SCAN" &&
      !Items(root, "extra_info").contains("Filters")) {
    settings["threads"] = std::to_string((Cores() + 2) / 3);
  }
  return settings;
}

}  // namespace calve::sql
