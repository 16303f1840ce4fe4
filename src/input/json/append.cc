#include "input/json/append.h"

#include <mutex>
#include <set>

#include "base/threads/interrupt.h"

namespace calve::input {
namespace {

constexpr int64_t kFirstWaitMs = 200;
constexpr int64_t kLongestWaitMs = 2000;
// Widening a column may rewrite the table's files. Such an append gets this much extra time, as it
// might otherwise time out on every retry.
constexpr int64_t kRetypeMs = int64_t{10} * 60 * 1000;

std::optional<Terms> PartitionTerms(const AppendOptions& options) {
  if (options.partition_column.empty()) {
    if (!options.partition_by.empty())
      Fail(kUsage, "partitioning by {} needs a partition column", options.partition_by);
    return std::nullopt;
  }
  const Transform transform =
      ParseTransform(options.partition_by.empty() ? "day" : options.partition_by);
  if (!transform.IsTemporal() && transform.kind != Transform::kIdentity) {
    Fail(kUsage, "cannot partition by '{}'; use hour, day, month, year or identity",
         options.partition_by);
  }
  return Terms{{.column = options.partition_column, .transform = transform}};
}

// Warns once per table and `subject`, so that a process with many appends does not repeat itself.
void WarnOnce(const Table& table, const std::string& subject, const std::string& message) {
  constexpr size_t kMostRemembered = 100'000;
  static std::mutex mutex;
  static std::set<std::string> warned;
  std::unique_lock lock(mutex);
  if (warned.size() >= kMostRemembered) warned.clear();
  const bool is_new = warned.insert(Format("{} {}", table.metadata->uuid, subject)).second;
  lock.unlock();
  if (is_new) table.runtime->Warn(Format("{}: {}", table.name.ToString(), message));
}

// Warns if an existing table differs from the declared columns or partitioning. The rows are not
// refused, since the table may have been altered on purpose.
void WarnOfContradictions(const Table& table, const AppendOptions& options) {
  const Fields& columns = table.metadata->CurrentSchema().fields;
  const auto warn = [&](const std::string& message) { WarnOnce(table, message, message); };
  for (const Field& declared : options.json.columns) {
    const Field* column = MatchField(columns, declared.name);
    if (column == nullptr) {
      warn(Format("the declared column '{}' is not in the table; add it with evolve or calve alter",
                  declared.name));
    } else if (ToString(column->type) != ToString(declared.type)) {
      warn(
          Format("column '{}' is declared as {}, but stays {}; calve alter --retype changes a type",
                 declared.name, ToString(declared.type), ToString(column->type)));
    }
  }
  const std::optional<Terms> wanted = PartitionTerms(options);
  if (!wanted) return;
  const PartitionSpec& spec = table.metadata->DefaultSpec();
  const Terms own = table::TermsOf(spec, columns);
  if (own.size() == 1 && own[0].transform == wanted->at(0).transform &&
      EscapeReserved(Lower(own[0].column)) == EscapeReserved(Lower(options.partition_column)))
    return;
  warn(
      Format("the table stays {}, whatever the partition column '{}' says; calve alter "
             "--partition-by changes that",
             spec.IsUnpartitioned() ? "unpartitioned" : "partitioned by " + ToString(spec, columns),
             options.partition_column));
}

table::Definition DefinitionOf(const AppendOptions& options) {
  table::Definition definition{.partition_by = PartitionTerms(options),
                               .properties = options.provenance.of_new_table};
  for (const Fields* columns : {&options.json.columns, &options.json.schema}) {
    ForEachField(*columns, [&](const Field& field, const std::string&) {
      if (field.type.HasNanos()) definition.format_version = 3;
    });
  }
  return definition;
}

// One odd value in the first rows makes a column text, in which 10 would come before 9 for ever.
class KeyedJson : public JsonSource {
 public:
  KeyedJson(const JsonInput& input, const AppendOptions& options,
            std::function<void(Rejects&)> keep = nullptr)
      : JsonSource(input, options.json, std::move(keep)),
        order_(options.key.order_column),
        is_typed_(MatchField(options.json.columns, order_) != nullptr ||
                  MatchField(options.json.schema, order_) != nullptr) {}

  RowStream Read(const Fields& columns, const Written& written) override {
    const Field* column = order_.empty() || is_typed_ ? nullptr : MatchField(columns, order_);
    if (column != nullptr && column->type.id == TypeId::kString) {
      Fail(kInvalid,
           "the order column '{0}' holds no number or time; if it should, or if text is to be "
           "compared as text, give its type in columns, as in '{0} long'",
           order_);
    }
    return JsonSource::Read(columns, written);
  }

 private:
  const std::string order_;
  const bool is_typed_;
};

table::CommitResult Write(Catalog& catalog, const TableName& name, JsonSource& source,
                          const table::WriteOptions& write, const AppendOptions& options) {
  const std::shared_ptr<table::RowSource> rows(&source, [](table::RowSource*) {});
  table::ChangePlanner plan = options.key.columns.empty()
                                  ? table::PlanWrite(catalog, name, rows, write)
                                  : table::PlanLatestRows(catalog, name, rows, write, options.key);
  return table::CommitChange(
      catalog, name, table::WithCheckpoint(std::move(plan), options.checkpoint), write.snapshot);
}

table::CommitResult WriteWithTimeout(Catalog& catalog, const TableName& name, JsonSource& source,
                                     const table::WriteOptions& write,
                                     const AppendOptions& options) {
  const std::optional<int64_t> timeout_ms = options.timeout_ms;
  Runtime& runtime = *catalog.environment().runtime;
  const InterruptScope deadline([&, start = runtime.SteadyMs()] {
    const int64_t extra_ms = source.is_surveyed() ? kRetypeMs : 0;
    if (timeout_ms && runtime.SteadyMs() - start >= *timeout_ms + extra_ms) {
      Fail(kTimeout, "the append to '{}' took longer than its timeout of {} s", name.ToString(),
           static_cast<double>(*timeout_ms) / 1000);
    }
  });
  while (true) {
    try {
      return Write(catalog, name, source, write, options);
    } catch (const WrongGuess& guess) {
      guess.outgrows_table ? source.SurveyAllRows() : source.InferFromAllRows();
    } catch (const Error& error) {
      // The guess may be at fault, as when the partition column first has a value in a later row.
      if (error.kind() != kInvalid || !source.IsGuessing()) throw;
      source.InferFromAllRows();
    }
  }
}

}  // namespace

void CheckRows(const TableMetadata* table, const JsonInput& input, const AppendOptions& options) {
  KeyedJson source(input, options);
  source.InferFromAllRows();
  const table::Definition definition = DefinitionOf(options);
  const Fields columns = table::WithTextForNulls(
      table != nullptr ? source.ColumnsFor(*table)
                       : source.NewColumns(definition.format_version.value_or(2)),
      [&](const table::FieldPath& path) { return source.Infers(path); });
  const Fields stored =
      options.key.columns.empty() ? columns : table::WithoutChangeColumns(columns);
  if (table == nullptr) table::DefineNewTable(stored, definition, "");
  if (table != nullptr && stored != table->CurrentSchema().fields)
    table::ExtendDefinition(*table, stored, {});
  const BatchStream rows = options.key.columns.empty()
                               ? source.Read(columns, nullptr).next
                               : table::ReadKeyedRows(source, stored, options.key);
  while (rows()) CheckInterrupt();
}

AppendResult AppendRows(Catalog& catalog, const TableName& name, const JsonInput& input,
                        const AppendOptions& options) {
  Runtime& runtime = *catalog.environment().runtime;
  table::WriteOptions write{.definition = DefinitionOf(options),
                            .definition_binds = false,
                            .snapshot = {.write_key = options.write_key,
                                         .summary = options.provenance.of_snapshot,
                                         .progress = options.progress}};
  // The write key lets a retry recognise an attempt that committed but whose reply was lost.
  if (options.write_key.empty() && options.retries > 0)
    write.snapshot.write_key = runtime.NewUuid();
  AppendResult result{.table = name.ToString()};
  const std::string& destination = options.json.rejects;
  std::string rejects_key =
      options.rejects_key.empty() ? write.snapshot.write_key : options.rejects_key;
  KeyedJson source(input, options, [&](Rejects& rejects) {
    if (destination == kNoRejects) return;
    if (!destination.empty()) return rejects.KeepInFile(destination);
    if (rejects_key.empty() && rejects.size() > 0) rejects_key = runtime.NewUuid();
    rejects.KeepInTable(catalog, name, rejects_key, options.provenance, options.progress);
  });
  if (!source.HasRows()) return result;

  Backoff backoff(runtime, kFirstWaitMs, kLongestWaitMs);
  bool may_have_landed = false;
  for (int retries_left = options.retries; !result.commit; --retries_left) {
    try {
      result.commit.emplace(WriteWithTimeout(catalog, name, source, write, options));
    } catch (const Error& error) {
      if (!error.retryable() || retries_left <= 0) throw;
      may_have_landed = may_have_landed || error.kind() == kCommitUnknown;
      runtime.Warn(Format("trying again, as {}", error.what()));
      backoff.Wait();
    }
  }
  if (result.commit->already_committed && !may_have_landed) return result;
  result.parse_failures = source.report().parse_failures;
  result.rejected_rows = source.rejected_rows();
  const Table& table = result.commit->table;
  const std::string fate = destination == kNoRejects ? ""
                           : destination.empty()
                               ? "; the row is kept in " + RejectsTableOf(name).ToString()
                               : "; the row is kept in " + destination;
  for (const ConversionReport::Notice& notice : source.report().notices) {
    if (notice.kind == ConversionReport::kIgnoredField)
      result.ignored_fields.push_back(notice.field);
    WarnOnce(table, Format("{} {}", int{notice.kind}, notice.field),
             Format("{}: {}{}{}", notice.file_and_line, notice.finding, notice.outcome, fate));
  }
  if (!result.commit->created) WarnOfContradictions(table, options);
  return result;
}

}  // namespace calve::input
