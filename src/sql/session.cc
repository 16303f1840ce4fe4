#include "sql/session.h"

#include <arrow/type.h>

#include "base/threads/interrupt.h"
#include "sql/definitions.h"
#include "sql/export_columns.h"
#include "sql/export_parameters.h"
#include "table/write/retype.h"

namespace calve::sql {
namespace {

constexpr int64_t kHeldBytes = 16 * kMiB;
constexpr int64_t kFirstReportMs = 10'000;
constexpr int64_t kReportIntervalMs = 60'000;

// Reads the rows now, for a consumer that gets them later.
TypedRows Saved(TypedRows rows) {
  if (rows.columns.empty()) return rows;
  columns::SavedBatches saved(kHeldBytes);
  saved.AddAll(rows.next);
  return {std::move(rows.columns), saved.Read()};
}

// Counts the runs that rivals have made stale, and tells when to give up.
class Reruns {
 public:
  explicit Reruns(Runtime& runtime) : runtime_(runtime) {}

  bool Allow(const StaleRead& stale) {
    const int64_t now_ms = runtime_.SteadyMs();
    if (count_++ == 0) start_ms_ = now_ms;
    if (now_ms - start_ms_ >= report_ms_) {
      report_ms_ += kReportIntervalMs;
      runtime_.Warn(Format(
          "other writers have changed the rows that were read {} times; still trying", count_));
    }
    return now_ms - start_ms_ < stale.retry_timeout_ms;
  }

  void Reset() {
    count_ = 0;
    report_ms_ = kFirstReportMs;
  }

 private:
  Runtime& runtime_;
  int count_ = 0;
  int64_t start_ms_ = 0;
  int64_t report_ms_ = kFirstReportMs;
};

}  // namespace

Session::Session(SqlOptions options)
    : options_(std::move(options)), catalog_(options_.open_catalog) {}

// The steps may hold streams of the engine.
Session::~Session() { transaction_.Reset(); }

std::shared_ptr<Catalog> Session::catalog() {
  if (!catalog_) catalog_ = options_.catalog.Open();
  return catalog_;
}

// Opens either `source_` or `engine_`.
void Session::Connect() {
  if (source_ || engine_) return;
  const catalog::CatalogChoice& choice = options_.catalog;
  input::Source source =
      input::OpenSource(options_.source, choice.properties, choice.environment.runtime);
  if (source && options_.arguments.parameters.schema)
    Fail(kUnsupported, "only the embedded DuckDB takes parameters, and no other source");
  source_ = std::move(source);
  if (source_) return;
  engine_ = OpenEngine({.database_file = options_.source,
                        .choice = choice,
                        .catalog = [this] { return catalog(); },
                        .transaction = transaction_,
                        .arguments = options_.arguments});
}

// A transaction's results are held back until it ends, so that it can be run again unseen.
TypedRows Session::Run(std::string_view script, const TakeRows& take) {
  script = WithoutByteOrderMark(script);
  std::string numbered;
  if (const ArrowSchemaPtr& given = options_.arguments.parameters.schema)
    script = numbered = NumberParameters(script, given->field_names());
  const std::vector<Statement> statements = ParseScript(script);
  Reruns reruns(*options_.catalog.environment.runtime);
  std::optional<size_t> first;  // Of the transaction, if it can be run again.
  std::vector<TypedRows> results;
  for (size_t next = 0; next < statements.size();) {
    if (!transaction_.is_explicit) {
      transaction_.Reset();
      first = next;
    }
    const bool is_last = next + 1 == statements.size();
    // A rollback leaves settings as they are, so a second run would not start as the first did.
    if (const auto* query = std::get_if<Query>(&statements[next]);
        query != nullptr && query->control == Control::kSetting)
      first.reset();
    try {
      results.push_back(RunStatement(statements[next++], script));
      if (transaction_.is_explicit && !(is_last && options_.is_interactive))
        results.back() = Saved(std::move(results.back()));
    } catch (const StaleRead& stale) {
      EndTransaction(false);
      if (!first || !reruns.Allow(stale)) throw;
      results.clear();
      next = *first;
      continue;
    } catch (...) {
      has_failed_ = transaction_.is_explicit;
      if (!has_failed_) transaction_.Reset();
      throw;
    }
    if (transaction_.is_explicit && !is_last) continue;
    if (transaction_.is_explicit && transaction_.has_changes() && !options_.is_interactive)
      Fail(kInvalid,
           "the script ends inside a transaction, so nothing of it was committed; add COMMIT");
    reruns.Reset();
    for (const TypedRows& rows : std::span(results).first(results.size() - (is_last ? 1 : 0))) {
      if (!rows.columns.empty()) take(rows);
    }
    if (is_last) break;
    results.clear();
  }
  return std::move(results.back());
}

TypedRows Session::RunStatement(const Statement& statement, std::string_view script) {
  const auto* exported = std::get_if<Export>(&statement);
  const Query& query = exported != nullptr ? exported->query : std::get<Query>(statement);
  if (has_failed_ && query.control != Control::kCommit && query.control != Control::kRollback)
    Fail(kInvalid, "a statement of this transaction has failed, so it takes no more");
  try {
    TypedRows rows = exported != nullptr ? RunExport(*exported) : RunQuery(query);
    if (transaction_.is_explicit || !transaction_.has_changes()) return rows;
    transaction_.Commit();
    rows = Saved(std::move(rows));
    ForgetCopiesOfChanged();
    return rows;
  } catch (const QueryError& error) {
    if (!error.position) throw;
    const size_t offset = error.category == "Parser"
                              ? FirstCodePoints(query.text, *error.position).size()
                              : *error.position;
    Fail(error.kind(), "{} ({})", error.what(), LineAndColumn(script, query.offset + offset));
  } catch (const Error& error) {
    if (error.kind() != kTableExists || exported == nullptr) throw;
    Fail(kTableExists, "{}; add ifDirExists='append' or ifDirExists='overwrite'", error.what());
  }
}

TypedRows Session::RunQuery(const Query& query) {
  Connect();
  if (source_) return columns::WithTypes(source_({.statement = query.text}));
  if (transaction_.is_explicit &&
      (query.control == Control::kCommit || query.control == Control::kRollback)) {
    EndTransaction(query.control == Control::kCommit);
    return {};
  }
  const auto write = [&](const catalog::TableAddress& target, const std::string& text,
                         const Strings& names, const table::WriteOptions& options) {
    try {
      return Write(target, text, names, options, {}, "Rows Inserted");
    } catch (QueryError& error) {
      const size_t begin = query.text.find(text);
      if (error.position && begin != std::string::npos) *error.position += begin;
      if (begin == std::string::npos) error.position.reset();
      throw;
    }
  };
  if (auto rows =
          RunDefinition(query.text, {*engine_, transaction_, [this] { return catalog(); }, write}))
    return std::move(*rows);
  TypedRows rows = engine_->Run(query.text);
  transaction_.is_explicit = transaction_.is_explicit || query.control == Control::kBegin;
  // A statement without a result may have kept the rows that it read.
  if (rows.columns.empty() && !transaction_.has_changes())
    copied_.merge(transaction_.SnapshotsRead());
  return rows;
}

// The tables are committed first, since DuckDB's scratch tables can always follow.
void Session::EndTransaction(bool commits) {
  if (!transaction_.is_explicit) return;
  const bool has_failed = std::exchange(has_failed_, false);
  try {
    if (commits && has_failed)
      Fail(kInvalid, "a statement of this transaction has failed, so it was rolled back");
    if (commits && transaction_.has_changes()) {
      engine_->CheckCommit();
      transaction_.Commit();
      ForgetCopiesOfChanged();
    }
  } catch (...) {
    transaction_.Reset();
    TryToCleanUp([&] { engine_->Run("ROLLBACK"); });
    throw;
  }
  transaction_.Reset();
  // What has landed must not be reported as interrupted.
  if (const auto failure = TryToCleanUp([&] { engine_->Run(commits ? "COMMIT" : "ROLLBACK"); }))
    Fail(*failure, "DuckDB could not end the transaction for its own tables");
}

TypedRows Session::RunExport(const Export& statement) {
  const catalog::TableAddress target =
      TargetOf(statement.parameters, options_.catalog, [this] { return catalog(); });
  table::WriteOptions options = statement.options;
  options.definition.location = GetText(statement.parameters, "directory");
  return Write(target, statement.query.text, {}, options, statement.parameters, "Rows Exported");
}

TypedRows Session::Write(const catalog::TableAddress& target, const std::string& query,
                         const Strings& names, table::WriteOptions options,
                         const Properties& parameters, const std::string& count_name) {
  const auto request = std::make_shared<input::SourceRequest>(query, true);
  const bool evolves = Lower(GetText(parameters, "evolve")) == "true";
  const Strings variants = parameters.contains("variantColumns")
                               ? Split(GetText(parameters, "variantColumns"), ',')
                               : Strings();
  const std::optional<int> version = table::VersionIn(options.definition);
  request->has_spatial_types = version.value_or(3) >= 3;
  options.check = [this, request, version, mode = options.mode](const Table& base) {
    request->has_spatial_types = version.value_or(base.metadata->format_version) >= 3;
    if (mode != table::WriteMode::kAppend) RefuseOlderCopy(base);
    if (mode == table::WriteMode::kOverwrite) return;
    request->table_columns = table::ColumnsWithUnknownForNulls(base);
    request->inferred_ids = table::InferredColumns(base.metadata->properties).all;
  };
  const auto untune = std::make_shared<std::function<void()>>();
  const auto add = [&](bool may_tune) -> const table::Change& {
    const auto open = [=, this] {
      Connect();
      if (may_tune && !source_) *untune = engine_->TuneForExport(query);
      // A file's payloads must become variants before one struct is inferred for them all.
      Fields destination = request->table_columns;
      for (const std::string& name : variants) {
        if (MatchField(destination, Trim(name)) == nullptr)
          destination.push_back(
              {.name = std::string(Trim(name)), .type = Primitive(TypeId::kVariant)});
      }
      RowStream rows = source_ ? source_(*request) : engine_->Export(query, destination);
      return Retyped(Renamed(WithProgress(std::move(rows)), names), variants,
                     request->has_spatial_types);
    };
    const Cleanup restore([&] {
      if (*untune) (*untune)();
    });
    const auto rows = std::make_shared<table::StreamSource>(open, evolves);
    return transaction_.Add(target, table::PlanWrite(*target.catalog, target.name, rows, options),
                            options.snapshot);
  };
  const table::Change* change = nullptr;
  try {
    // DuckDB gives up a whole transaction when it runs out of memory.
    change = &add(!transaction_.is_explicit);
  } catch (const QueryError& error) {
    // Very large values can exceed the lowered memory limit, so the export is tried without it.
    if (error.category != "Out of Memory" || !std::exchange(*untune, nullptr)) throw;
    change = &add(false);
  }
  // The count is read after the commit, in which a rival may turn out to have had the write key.
  const Fields columns = {{.id = 1, .name = count_name, .type = Primitive(TypeId::kLong)}};
  return {columns, [columns, change, count = BatchStream()]() mutable {
            if (count) return count();
            RowsBuilder rows(columns);
            rows.Add({change->counts.given});
            return (count = rows.Finish().next)();
          }};
}

RowStream Session::WithProgress(RowStream rows) {
  if (rows.schema->num_fields() == 0) Fail(kInvalid, "what follows AS must be a query");
  if (!options_.progress) return rows;
  rows.next = [this, next = std::move(rows.next), count = int64_t{0}]() mutable {
    std::optional<Batch> batch = next();
    count += batch ? batch->rows : 0;
    const auto done = engine_ ? engine_->Progress() : std::nullopt;
    options_.progress(count, batch ? done : 1.0);
    return batch;
  };
  return rows;
}

// Replacing a table by an older copy of itself would drop the rows that came in between.
void Session::RefuseOlderCopy(const Table& base) {
  const auto copy = copied_.find(base.metadata->uuid);
  if (copy == copied_.end() || copy->second == transaction_.BaseSnapshots().at(copy->first)) return;
  copied_.erase(copy);
  Fail(kConflict,
       "table '{}' changed while the query read it, or after an earlier statement did, so it was "
       "not overwritten; run the script again",
       base.name.ToString());
}

// The session's own change to the version that it copied is no reason to refuse a later one.
void Session::ForgetCopiesOfChanged() {
  for (const auto& [uuid, snapshot] : transaction_.BaseSnapshots()) {
    if (copied_.contains(uuid) && copied_.at(uuid) == snapshot) copied_.erase(uuid);
  }
}

}  // namespace calve::sql
