#include "table/write/write.h"

#include <algorithm>

#include "storage/location.h"
#include "table/define/refs.h"
#include "table/read/scan.h"
#include "table/write/retype.h"
#include "table/write/row_delta.h"

namespace calve::table {
namespace {

template <class Wanted>
const Wanted* FindUpdate(const Commit& commit) {
  for (const Update& update : commit.updates) {
    if (const auto* found = std::get_if<Wanted>(&update)) return found;
  }
  return nullptr;
}

// Returns the metadata to write files for: the staged table without its history. If the change adds
// a sort order, the files get that order even if it does not become the table's default.
TableMetadata LayoutFor(const Change& change) {
  TableMetadata layout = *change.staged.metadata;
  layout.snapshots.clear();
  layout.refs.clear();
  if (const auto* added = FindUpdate<AddSortOrder>(change.metadata_update)) {
    layout.default_sort_order_id =
        std::ranges::find(layout.sort_orders, added->order.fields, &SortOrder::fields)->id;
  }
  return layout;
}

void WarnOfCaseCollisions(const Fields& columns, Runtime& runtime) {
  std::map<std::string, std::string> paths;
  ForEachField(columns, [&](const Field&, const std::string& path) {
    const auto [other, is_new] = paths.emplace(Lower(path), path);
    if (is_new) return;
    runtime.Warn(
        Format("the columns '{}' and '{}' differ only in case, so Trino, and Spark by default, "
               "cannot tell them apart",
               other->second, path));
  });
}

// Fails, before any file is written, if the options do not fit the table.
void CheckOptions(const WriteOptions& options, const Table& table) {
  const TableMetadata& metadata = *table.metadata;
  if (options.mode == WriteMode::kOverwritePartitions && metadata.DefaultSpec().IsUnpartitioned())
    Fail(kInvalid, "table '{}' has no partitions to overwrite", table.name.ToString());
  if (options.mode == WriteMode::kOverwriteWhere)
    expr::Bind(options.filter, metadata.CurrentSchema().fields, options.case_sensitive);
  HeadOf(metadata, options.snapshot.branch);
}

// Records the location that a write asked for if the catalog chose another, so a repeat is valid.
constexpr const char* kAskedLocation = "calve.asked-location";

bool IsAt(const TableMetadata& table, const std::string& location) {
  return location.empty() || storage::SameLocation(storage::Absolute(location), table.location) ||
         GetText(table.properties, kAskedLocation) == location;
}

// Rows are matched to a new table's columns by position and name, so the catalog must keep both.
bool AreNamedAlike(const Fields& a, const Fields& b) {
  return std::ranges::equal(a, b, [](const Field& x, const Field& y) {
    return Lower(x.name) == Lower(y.name) && AreNamedAlike(x.type.fields, y.type.fields);
  });
}

// The data files of a write. Later attempts reuse them for as long as they fit the table.
class WrittenFiles {
 public:
  WrittenFiles(DataFiles files, Table written_for) : written_for_(std::move(written_for)) {
    delta_.Reset(std::move(files));
  }

  bool Fit(const TableMetadata& table) const {
    return files::FilesFit(*written_for_.metadata, table);
  }

  RowStream ReadBack() const {
    const Fields& columns = written_for_.metadata->CurrentSchema().fields;
    std::vector<ScanTask> tasks;
    for (const DataFile& file : delta_.rows_to_add()) tasks.push_back({.file = file});
    return ReadTasks(written_for_, columns, columns, StreamOf(std::move(tasks)));
  }

  // Adds the files to the change, and removes the rows that the write's mode replaces.
  void AddTo(Change& change, const WriteOptions& options) {
    for (const DataFile& file : delta_.rows_to_add()) change.counts.given += file.rows;
    const std::string& branch = options.snapshot.branch;
    if (options.mode == WriteMode::kOverwritePartitions)
      delta_.RemovePartitions(change.staged, branch);
    if (options.mode == WriteMode::kOverwriteWhere) {
      change.replaces_all = options.filter.op == expr::Op::kTrue;
      const Fields& columns = change.staged.metadata->CurrentSchema().fields;
      if (!change.replaces_all)
        delta_.RemoveWhere(change.staged, branch,
                           expr::Bind(options.filter, columns, options.case_sensitive));
    }
    delta_.ApplyTo(change);
  }

 private:
  Table written_for_;
  RowDelta delta_;
};

// The step that PlanWrite returns. Its members keep work from one attempt to the next.
class Write {
 public:
  Write(Catalog& catalog, TableName name, std::shared_ptr<RowSource> source, WriteOptions options)
      : catalog_(catalog),
        name_(std::move(name)),
        source_(std::move(source)),
        options_(std::move(options)) {}

  Change Plan(const Table* base, StepContext& context) {
    Change change = base == nullptr                   ? Create(context.files)
                    : IsStillCreating(*base, context) ? FinishCreating(*base)
                                                      : AdaptExisting(*base, context);
    catalog::RequireRef(change.staged, options_.snapshot.branch);
    const auto* added = FindUpdate<AddSchema>(change.metadata_update);
    if (added != nullptr && !std::exchange(has_warned_, true))
      WarnOfCaseCollisions(added->schema.fields, *runtime_);
    TableMetadata layout = LayoutFor(change);
    if (options_.mode == WriteMode::kUpsert) {
      upsert_.Plan(layout, options_.snapshot.branch, options_.files, change);
      return change;
    }
    CheckOptions(options_, change.staged);
    if (!written_ || !written_->Fit(layout)) {
      const std::shared_ptr<Storage>& storage = change.staged.storage;
      const RowStream rows = source_->Read(layout.CurrentSchema().fields, ReadBack());
      DataFiles files = files::WriteDataFiles(rows, layout, *storage, *runtime_, options_.files);
      const auto metadata = std::make_shared<const TableMetadata>(std::move(layout));
      written_ = WrittenFiles(std::move(files), {.metadata = metadata, .storage = storage});
    }
    written_->AddTo(change, options_);
    return change;
  }

 private:
  Change Create(NewFiles& files) {
    const Fields proposed = source_->NewColumns(options_.definition.format_version.value_or(2));
    const Fields columns = WithTextForNulls(proposed, infers_);
    const catalog::NewTableLocation target =
        LocateOrCreate(Apply(nullptr, DefineNewTable(columns, options_.definition, uuid_), 0));
    if (target.staged && !AreNamedAlike(target.staged->CurrentSchema().fields, columns))
      Fail(kUnsupported, "the catalog would give '{}' other columns", name_.ToString());
    Definition definition = options_.definition;
    definition.location = target.location;
    return WithInferredRecorded(target.staged
                                    ? DefineAsStaged(*target.staged, DefinitionFor(*target.staged))
                                    : DefineNewTable(columns, definition, uuid_),
                                {.name = name_,
                                 .storage = files.Track(target.storage),
                                 .runtime = runtime_,
                                 .restrictions = target.restrictions},
                                proposed, InferredColumns({}), 0);
  }

  // Asks the catalog where the new table goes. If the catalog cannot stage it, this creates an
  // unfinished table and throws kTableExists, on which the transaction plans again with that table.
  catalog::NewTableLocation LocateOrCreate(TableMetadata draft) {
    // Some REST catalogs keep one staged creation for each name. Two writers that asked again after
    // each conflict would replace each other's for ever.
    if (!was_staged_) {
      try {
        catalog::NewTableLocation target = catalog_.LocateNewTable(name_, draft);
        was_staged_ = target.staged != nullptr;
        return target;
      } catch (const catalog::NoStaging&) {  // NOLINT(bugprone-empty-catch)
      }
    }
    if (options_.has_rows) draft.properties[kUnfinishedProperty] = "true";
    has_created_ = catalog_.CreateEmpty(name_, draft);
    Fail(kTableExists, "the catalog has the name '{}', but shows no such table", name_.ToString());
  }

  // Whether this write is still creating `base`. A caller that has loaded an unfinished table has
  // seen its columns and expects them to stay, so for that caller the table exists.
  bool IsStillCreating(const Table& base, const StepContext& context) const {
    return options_.has_rows ? IsUnfinished(*base.metadata) && context.may_create : has_created_;
  }

  Change FinishCreating(const Table& base) {
    if (!options_.has_rows) return ChangeBy({}, base);
    RequireWritable(catalog_, name_, &base);
    const Definition definition = DefinitionFor(*base.metadata);
    const Fields proposed = source_->NewColumns(definition.format_version.value_or(2));
    return WithInferredRecorded(
        FinishTable(*base.metadata, WithTextForNulls(proposed, infers_), definition), base,
        proposed, InferredColumns({}), 0);
  }

  // Returns the write's definition for a new table whose location the catalog has chosen.
  Definition DefinitionFor(const TableMetadata& table) const {
    Definition definition = options_.definition;
    if (IsAt(table, definition.location)) return definition;
    runtime_->Warn(Format("the catalog puts '{}' in {}, not in {}", name_.ToString(),
                          table.location, definition.location));
    definition.properties[kAskedLocation] = definition.location;
    return definition;
  }

  // Returns the commit as a change that also records which fields above `last_old_id` are inferred.
  Change WithInferredRecorded(Commit commit, const Table& base, const Fields& proposed,
                              InferredColumns inferred, int last_old_id) const {
    Change change = ChangeBy(commit, base);
    const TableMetadata& staged = *change.staged.metadata;
    for (size_t i = 0; i < proposed.size() && staged.last_column_id > last_old_id; ++i)
      inferred.AddNewFields(proposed[i], staged.CurrentSchema().fields[i], infers_, last_old_id);
    inferred.Record(staged.properties, commit);
    if (commit.updates.size() == change.metadata_update.updates.size()) return change;
    return ChangeBy(std::move(commit), base);
  }

  RowSource::Written ReadBack() const {
    if (!written_) return nullptr;
    return [this] { return written_->ReadBack(); };
  }

  Change AdaptExisting(const Table& base, StepContext& context) {
    RequireWritable(catalog_, name_, &base);
    const TableMetadata& table = *base.metadata;
    const Definition definition = options_.definition_binds ? options_.definition : Definition{};
    if (options_.mode == WriteMode::kCreate)
      Fail(kTableExists, "table '{}' already exists", name_.ToString());
    if (!IsAt(table, definition.location)) {
      Fail(kInvalid, "table '{}' is in {}, not in {}", name_.ToString(), table.location,
           definition.location);
    }
    if (options_.check) options_.check(base);
    InferredColumns inferred(table.properties);
    if (options_.mode != WriteMode::kOverwrite) {
      const columns::Shape values = inferred.all.empty()
                                        ? columns::Shape{}
                                        : source_->SummarizeValues(table, inferred, ReadBack());
      const Table widened =
          values.members.empty() ? base : retyper_.Widen(base, values, inferred, context);
      const TableMetadata& now = *widened.metadata;
      const Fields proposed = source_->ColumnsFor(now);
      return WithInferredRecorded(
          ExtendDefinition(now, WithTextForNulls(proposed, infers_), definition), widened, proposed,
          std::move(inferred), now.last_column_id);
    }
    // Branches share the table's schema.
    if (options_.snapshot.branch != kMainBranch)
      Fail(kInvalid,
           "an overwrite may change the table's columns, so it takes no branch; add "
           "overwriteWhere='true'");
    const Fields proposed =
        source_->NewColumns(definition.format_version.value_or(table.format_version));
    // A column whose type the user declared must not become one that calve may retype, since a
    // rollback may bring its old rows back.
    ForEachField(table.CurrentSchema().fields, [&](const Field& field, const std::string&) {
      if (!inferred.all.contains(field.id)) inferred.declared.insert(field.id);
    });
    Change change = WithInferredRecorded(
        ReplaceDefinition(table, WithTextForNulls(proposed, infers_), definition), base, proposed,
        std::move(inferred), 0);
    change.summary = SummarizeDefinitionChange(table, *change.staged.metadata);
    change.replaces_all = true;
    return change;
  }

  Catalog& catalog_;
  const TableName name_;
  const std::shared_ptr<RowSource> source_;
  const WriteOptions options_;
  const std::shared_ptr<Runtime> runtime_ = catalog_.environment().runtime;
  const std::string uuid_ = runtime_->NewUuid();
  bool has_warned_ = false;
  bool was_staged_ = false;
  bool has_created_ = false;
  const IsInferred infers_ = std::bind_front(&RowSource::Infers, source_);
  std::optional<WrittenFiles> written_;
  Retyper retyper_;
  Upsert upsert_{options_.upsert, options_.case_sensitive,
                 [this] { return source_->Read({}, nullptr); }};
};

}  // namespace

ChangePlanner PlanWrite(Catalog& catalog, TableName name, std::shared_ptr<RowSource> source,
                        WriteOptions options) {
  return std::bind_front(
      &Write::Plan,
      std::make_shared<Write>(catalog, std::move(name), std::move(source), std::move(options)));
}

ChangePlanner PlanWriteOfFiles(Catalog& catalog, TableName name,
                               std::function<DataFiles(const Table&)> write_files,
                               WriteOptions options) {
  auto plan = [written = std::make_shared<std::optional<WrittenFiles>>(),
               write_files = std::move(write_files),
               options = std::move(options)](const Table& table) {
    if (!written->has_value()) {
      if (options.mode == WriteMode::kUpsert)
        Fail(kUnsupported, "workers cannot upsert; give the rows as an Arrow stream");
      CheckOptions(options, table);
      written->emplace(write_files(table), table);
    }
    if (!written->value().Fit(*table.metadata)) {
      Fail(kConflict,
           "the columns or layout of table '{}' changed while the workers wrote, so nothing was "
           "committed; write again",
           table.name.ToString());
    }
    Change change = ChangeBy(EmptyCommit(*table.metadata), table);
    written->value().AddTo(change, options);
    return change;
  };
  return OnExisting(catalog, std::move(name), std::move(plan));
}

ChangePlanner PlanDelete(Catalog& catalog, TableName name, Filter filter, bool case_sensitive,
                         std::string branch) {
  auto plan = [delta = std::make_shared<RowDelta>(), filter = std::move(filter), case_sensitive,
               branch = std::move(branch)](const Table& table) {
    Change change = ChangeBy(EmptyCommit(*table.metadata), table);
    delta->RemoveWhere(table, branch,
                       expr::Bind(filter, table.metadata->CurrentSchema().fields, case_sensitive));
    delta->ApplyTo(change);
    return change;
  };
  return OnExisting(catalog, std::move(name), std::move(plan));
}

CommitResult WriteTable(Catalog& catalog, const TableName& name, RowSource& source,
                        const WriteOptions& options) {
  const std::shared_ptr<RowSource> borrowed(&source, [](RowSource*) {});
  return CommitChange(catalog, name, PlanWrite(catalog, name, borrowed, options), options.snapshot);
}

Table CreateTable(Catalog& catalog, const TableName& name, const Fields& columns,
                  const Definition& definition) {
  NoRows source(columns);
  return WriteTable(catalog, name, source,
                    {.mode = WriteMode::kCreate, .definition = definition, .has_rows = false})
      .table;
}

}  // namespace calve::table
