#include "sql/duckdb.h"

#include <arrow/array/data.h>
#include <arrow/c/bridge.h>
#include <arrow/extension/bool8.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <filesystem>
#include <thread>

#include "base/arrow_import.h"
#include "base/bytes.h"
#include "base/file.h"
#include "base/json.h"
#include "base/parallel.h"
#include "base/pipeline.h"
#include "base/text.h"
#include "sql/flat_chunk.h"

namespace calve {
namespace {

using duck::api;
using duck::Api;
using duck::Owned;

constexpr int64_t kReadAheadBytes = 32 * kMiB;

struct OwnedResult {
  OwnedResult() = default;
  OwnedResult(const OwnedResult&) = delete;
  OwnedResult& operator=(const OwnedResult&) = delete;
  ~OwnedResult() { api().destroy_result(&value); }

  duck::Result value{};
};

// DuckDB goes on for paragraphs; the first has the cause.
std::string FirstParagraph(const std::string& message) {
  Strings lines;
  for (const std::string& line : Split(message, '\n')) {
    if (Trim(line).empty() || lines.size() == 6) break;
    lines.emplace_back(Trim(line));
  }
  return Join(lines, " ");
}

std::shared_ptr<arrow::Field> WithPackedBooleans(const std::shared_ptr<arrow::Field>& field) {
  const arrow::DataType& type = *field->type();
  arrow::FieldVector children;
  for (const auto& child : type.fields()) {
    const bool is_bool8 = child->type()->Equals(arrow::extension::bool8());
    children.push_back(is_bool8 ? child->WithType(arrow::boolean()) : WithPackedBooleans(child));
  }
  switch (type.id()) {
    case arrow::Type::STRUCT:
      return field->WithType(arrow::struct_(children));
    case arrow::Type::LIST:
      return field->WithType(arrow::list(children[0]));
    case arrow::Type::LARGE_LIST:
      return field->WithType(arrow::large_list(children[0]));
    case arrow::Type::MAP:
      return field->WithType(std::make_shared<arrow::MapType>(children[0]));
    case arrow::Type::FIXED_SIZE_LIST:
      return field->WithType(arrow::fixed_size_list(
          children[0], static_cast<const arrow::FixedSizeListType&>(type).list_size()));
    default:
      return field;
  }
}

void CheckDatabaseFile(const std::string& path) {
  std::string head(16, 0);
  File::ForReading(path).Read(head);
  if (head.substr(8, 4) == "DUCK") return;
  Fail(kInvalid,
       "{} is not a DuckDB database or a SQLite one; to read a CSV, Parquet or JSON file, name it "
       "in the query, as "
       "in FROM {}",
       path, Quote(path, '\''));
}

}  // namespace

QueryError QueryError::From(const char* message) {
  const std::string text = message != nullptr ? message : "the query failed";
  const size_t brace = text.find('{');
  const Json json = Json::parse(text.substr(std::min(brace, text.size())), nullptr, false);
  const Properties parts = json.is_object() ? ToProperties(json) : Properties{};
  const std::string cause = GetText(parts, "exception_message", text);
  ErrorKind kind = kQuery;
  if (cause.find("No space left") != std::string::npos) kind = kNoSpace;
  if (cause.find("Could not set lock") != std::string::npos) kind = kUnavailable;
  QueryError error(kind, FirstParagraph(cause));
  error.category = GetText(parts, "exception_type");
  error.position = ParseNumber<size_t>(GetText(parts, "position"));
  return error;
}

// One statement, from its start to its last row.
class DuckDb::Execution {
 public:
  Execution(DuckDb& database, const std::string& statement) : database_(database) {
    Owned<&Api::destroy_extracted> parts;
    // DuckDB makes several of some statements, such as PIVOT.
    const duck::Index count =
        api().extract_statements(database.connection(), statement.c_str(), parts.out());
    if (count == 0) database.Throw(api().extract_statements_error(parts.get()));
    for (duck::Index i = 0; i < count; ++i) {
      Owned<&Api::destroy_prepare> prepared;
      if (api().prepare_extracted_statement(database.connection(), parts.get(), i,
                                            prepared.out()) != duck::kSuccess) {
        database.Throw(api().prepare_error(prepared.get()));
      }
      api().destroy_result(&result_.value);
      if (api().execute_prepared_streaming(prepared.get(), &result_.value) != duck::kSuccess) {
        database.Throw(api().result_error(&result_.value));
      }
    }
    *options_.out() = api().result_get_arrow_options(&result_.value);
    schema_ = api().result_return_type(result_.value) == duck::kQueryResult
                  ? ReadSchema()
                  : arrow::schema(arrow::FieldVector{});
    is_flat_ = duck::IsFlat(*schema_);
  }

  const ArrowSchemaPtr& schema() const { return schema_; }

  std::optional<Batch> Next() {
    if (schema_->num_fields() == 0) return std::nullopt;
    const duck::Chunk chunk(api().fetch_chunk(result_.value));
    // A failure midway looks like the end, but for this.
    if (const char* error = api().result_error(&result_.value)) database_.Throw(error);
    if (chunk.get() == nullptr) return std::nullopt;
    if (is_flat_) return duck::CopyFlatChunk(chunk.get(), *schema_);
    ArrowArray array{};
    duck::CheckConversion(api().data_chunk_to_arrow(options_.get(), chunk.get(), &array));
    return FromRecordBatch(*Unwrap(arrow::ImportRecordBatch(&array, schema_)));
  }

 private:
  ArrowSchemaPtr ReadSchema() {
    std::vector<duck::LogicalType> owners;
    std::vector<duck::Handle> types;
    std::vector<const char*> names;
    for (duck::Index i = 0; i < api().column_count(&result_.value); ++i) {
      types.push_back(owners.emplace_back(api().column_logical_type(&result_.value, i)).get());
      names.push_back(api().column_name(&result_.value, i));
    }
    arrow::FieldVector fields;
    for (size_t i = 0; i < types.size(); ++i) {
      try {
        ArrowSchema one{};
        duck::CheckConversion(api().to_arrow_schema(options_.get(), &types[i], &names[i], 1, &one));
        const auto field = Imported(arrow::ImportSchema(&one))->field(0);
        // DuckDB's export of these does not match its own schema.
        if (field->ToString(true).find("geoarrow") != std::string::npos) Fail(kInvalid, "geometry");
        fields.push_back(database_.packs_nested_booleans_ ? WithPackedBooleans(field) : field);
      } catch (const Error& error) {
        Fail(
            kInvalid,
            "column '{}' has a type that cannot leave DuckDB ({}); cast it, for example to VARCHAR",
            names[i], QueryError::From(error.what()).what());
      }
    }
    return arrow::schema(fields);
  }

  DuckDb& database_;
  OwnedResult result_;
  Owned<&Api::destroy_arrow_options> options_;
  ArrowSchemaPtr schema_;
  bool is_flat_ = false;
};

class DuckDb::OpenStream {
 public:
  OpenStream(std::shared_ptr<DuckDb> database, std::string statement)
      : database_(std::move(database)) {
    database_->abandoned_ = false;
    const auto run = [this, statement = std::move(statement)](const Pipeline<Batch>::Emit& emit) {
      auto execution = std::make_unique<Execution>(*database_, statement);
      schema_ = execution->schema();
      emit({}, 0);
      try {
        while (const std::optional<Batch> batch = execution->Next()) emit(*batch, batch->Bytes());
      } catch (const QueryError& error) {
        if (!EqualsIgnoringCase(error.category, "interrupt") || database_->abandoned_) throw;
        execution = nullptr;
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
    database_->abandoned_ = true;
    std::jthread interrupter([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(1)))
        api().interrupt(database_->connection());
    });
    pipeline_.reset();
    interrupter = {};
    // The query's tasks run on until the next statement waits for them. Closing the connection
    // would too, but DuckDB skips that on a thread that an exception is unwinding.
    std::thread([this] {
      OwnedResult ignored;
      api().query(database_->connection(), "SELECT 1", &ignored.value);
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
  // With a single thread it cannot.
  [[noreturn]] void FindLostFailure(const std::string& query) {
    database_->Run("SET threads = 1");
    for (Execution again(*database_, query); !database_->abandoned_ && again.Next();) continue;
    Fail(kQuery, "the query failed midway, and DuckDB has lost the cause");
  }

  std::shared_ptr<DuckDb> database_;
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
  // Some versions declare a byte for each nested boolean, and then write a bit.
  const Batch probe = Execution(*this, "SELECT [true, true]").Next().value();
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

RowStream DuckDb::Stream(const std::string& statement) {
  if (statement.find('\0') != std::string::npos)
    Fail(kInvalid, "a statement cannot hold a NUL character");
  const auto stream = std::make_shared<OpenStream>(shared_from_this(), statement);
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

}  // namespace calve
