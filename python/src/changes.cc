#include "bindings.h"
#include "distribute/distribute.h"
#include "format/commit_json.h"
#include "format/validity.h"
#include "input/parquet/add_files.h"
#include "maintain/maintain.h"
#include "table/define/evolve.h"
#include "table/define/refs.h"
#include "table/read/scan.h"
#include "table/write/file_change.h"
#include "table/write/retype.h"
#include "table/write/write.h"

namespace calve::python {
namespace {

using table::ColumnEdit;
using Number = std::optional<int64_t>;

// A transaction that Python holds. Its steps are destroyed without the GIL, since the producer of a
// step's rows may wait for threads that need it.
class OpenTransaction {
 public:
  OpenTransaction(std::shared_ptr<Catalog> catalog, const Table& table)
      : catalog_(std::move(catalog)), name_(table.name) {
    Released([&] {
      steps_ = std::make_unique<table::Transaction>(*catalog_, name_, table.metadata->uuid);
    });
  }
  // Its first step creates the table.
  OpenTransaction(std::shared_ptr<Catalog> catalog, TableName name, const NewTable& wanted)
      : catalog_(std::move(catalog)), name_(std::move(name)) {
    Released([&] {
      auto steps = std::make_unique<table::Transaction>(*catalog_, name_, std::nullopt);
      steps->Add(
          table::PlanWrite(*catalog_, name_, std::make_shared<table::NoRows>(wanted.columns),
                           {.mode = table::WriteMode::kCreate, .definition = wanted.definition}));
      steps_ = std::move(steps);
    });
  }
  OpenTransaction(const OpenTransaction&) = delete;
  OpenTransaction& operator=(const OpenTransaction&) = delete;
  ~OpenTransaction() {
    const nb::gil_scoped_release released;
    Abandon();
  }

  bool is_open() const { return steps_ != nullptr; }
  void Abandon() { steps_ = nullptr; }
  Table Staged() { return steps().staged().value(); }
  Table Commit() {
    steps();
    table::CommitResult result = std::exchange(steps_, nullptr)->Commit();
    counts_ = result.counts;
    return std::move(result.table);
  }
  // The rows that the last write updated and inserted. Planning it again can change them.
  std::pair<int64_t, int64_t> counts() const { return {counts_.updated, counts_.inserted}; }

  void Write(const nb::capsule& rows, const table::WriteOptions& options) {
    std::function<RowStream()> open = ImportStream(rows);
    Released([&] {
      auto source = std::make_shared<table::StreamSource>(std::exchange(open, nullptr));
      table::ChangePlanner plan = table::PlanWrite(*catalog_, name_, std::move(source), options);
      counts_ = steps().Add(std::move(plan), options.snapshot).counts;
    });
  }

  void WriteDistributed(const std::function<std::vector<nb::bytes>(Text)>& write_files,
                        const Properties& storage_properties, const table::WriteOptions& options) {
    const auto run_workers = [write_files](Text job) {
      const nb::gil_scoped_acquire gil;
      Strings manifests;
      for (const nb::bytes& each : write_files(job))
        manifests.emplace_back(each.c_str(), each.size());
      return manifests;
    };
    steps().Add(distribute::PlanDistributedWrite(*catalog_, name_, storage_properties, run_workers,
                                                 options),
                options.snapshot);
  }

  void Delete(const table::WriteOptions& options) {
    steps().Add(table::PlanDelete(*catalog_, name_, options.filter, options.case_sensitive,
                                  options.snapshot.branch),
                options.snapshot);
  }

  void AddFiles(const Strings& locations, bool refuses_duplicates,
                const table::WriteOptions& options) {
    storage::SourceFiles files;
    for (Text location : locations) files.push_back({.name = location});
    steps().Add(input::PlanAddFiles(*catalog_, name_, std::move(files),
                                    {.refuses_duplicates = refuses_duplicates,
                                     .snapshot = options.snapshot,
                                     .on_file = [] { CountProgress(1); }}),
                options.snapshot);
  }

  void ChangeFiles(const std::vector<nb::dict>& added, const Strings& removed, const Table& seen,
                   const table::WriteOptions& options, bool removes_matches) {
    table::FileChange change{.removed = removed, .branch = options.snapshot.branch, .seen = seen};
    if (options.mode == table::WriteMode::kOverwriteWhere) {
      (removes_matches ? change.filter : change.read) = options.filter;
      change.case_sensitive = options.case_sensitive;
    }
    const Table table = Staged();
    for (const nb::dict& file : added) change.added.push_back(FileOf(file, *table.metadata));
    Released([&] {
      steps().Add(table::PlanFileChange(*catalog_, name_, std::move(change)), options.snapshot);
    });
  }

  void Define(std::function<calve::Commit(const TableMetadata&)> define) {
    steps().Add(table::PlanMetadataChange(*catalog_, name_, std::move(define)));
  }

 private:
  table::Transaction& steps() {
    if (!steps_) Fail(kInvalid, "the transaction has ended");
    return *steps_;
  }

  const std::shared_ptr<Catalog> catalog_;
  const TableName name_;
  std::unique_ptr<table::Transaction> steps_;
  table::RowCounts counts_;
};

// Makes a Transaction method that adds a step, which calls `change` with the method's arguments.
template <class... Args>
auto Defining(Commit (*change)(const TableMetadata&, Args...)) {
  return [change](OpenTransaction& transaction, const std::decay_t<Args>&... args) {
    const auto define = [=](const TableMetadata& table) { return change(table, args...); };
    Released([&] { transaction.Define(define); });
  };
}

table::EvolveOptions OptionsOf(bool case_sensitive, bool allows_incompatible) {
  return {case_sensitive, allows_incompatible, /*escapes_reserved_names=*/false};
}

Commit EditColumns(const TableMetadata& table, const std::vector<ColumnEdit>& edits,
                   bool case_sensitive, bool allows_incompatible) {
  return table::EvolveSchema(table, edits, OptionsOf(case_sensitive, allows_incompatible));
}

// Takes a commit in the REST protocol's JSON as it is. Its requirements must hold in each attempt.
Commit CheckedCommit(const TableMetadata& table, Text json) {
  Commit commit = CommitFromJson(ParseJson(json));
  if (const std::string failure = FailedRequirement(&table, commit); !failure.empty())
    Fail(kConflict, "a requirement of the commit does not hold: {}", failure);
  CheckCommit(commit, Apply(&table, commit, 0), false);
  return commit;
}

Commit SetOrder(const TableMetadata& table, const Terms& terms) {
  return table::AlterDefinition(table, {.order_by = terms});
}

Commit PutRef(const TableMetadata& table, Text name, int64_t snapshot_id, bool is_branch,
              std::optional<int> min_snapshots, Number max_snapshot_age_ms, Number max_ref_age_ms) {
  return table::SetRef(
      table, name, {snapshot_id, is_branch, min_snapshots, max_snapshot_age_ms, max_ref_age_ms});
}

Commit MakeCurrent(const TableMetadata& table, Number id, const std::optional<std::string>& ref) {
  const Snapshot* chosen = table::ChooseSnapshot(table, {.snapshot_id = id, .ref = ref});
  if (chosen == nullptr) Fail(kInvalid, "the table has no snapshot yet");
  if (ref && table.refs.at(*ref).is_branch)
    table::CheckFastForward(table, chosen->id, "force it by giving the branch's snapshot_id");
  return table::SetCurrent(table, chosen->id);
}

Commit RollBackToTime(const TableMetadata& table, int64_t timestamp_ms) {
  return table::RollBack(table, table::AncestorAt(table, timestamp_ms));
}

Stream MaintainTable(Catalog& catalog, const TableName& name, Number keep_snapshots,
                     const std::optional<std::string>& older_than,
                     const std::optional<std::string>& orphans_older_than, bool dry_run) {
  maintain::MaintainOptions options{.retention = {.keep_snapshots = keep_snapshots},
                                    .dry_run = dry_run};
  if (older_than) options.retention.older_than_ms = maintain::ParseAge(*older_than, "older_than");
  if (orphans_older_than)
    options.orphan_age_ms = maintain::ParseAge(*orphans_older_than, "orphans_older_than");
  return ToStream(maintain::Maintain(catalog, name, options));
}

Table Expire(Catalog& catalog, const Table& table, const std::set<int64_t>& snapshots) {
  return maintain::ExpireSnapshots(catalog, table, {.snapshot_ids = snapshots}).table;
}

void BindArguments(nb::module_& module) {
  nb::enum_<table::WriteMode>(module, "Write")
      .value("APPEND", table::WriteMode::kAppend)
      .value("OVERWRITE", table::WriteMode::kOverwriteWhere)
      .value("OVERWRITE_PARTITIONS", table::WriteMode::kOverwritePartitions)
      .value("UPSERT", table::WriteMode::kUpsert);
  nb::class_<table::WriteOptions>(module, "WriteOptions")
      .def("__init__",
           [](table::WriteOptions* self, table::WriteMode mode, Text filter, bool case_sensitive,
              const Properties& summary, const std::optional<std::string>& branch,
              const Strings& keys, bool updates, bool inserts) {
             new (self) table::WriteOptions{
                 .mode = mode,
                 .filter = expr::FilterFromJson(ParseJson(filter)),
                 .case_sensitive = case_sensitive,
                 .upsert = {keys, updates, inserts},
                 .snapshot = {.summary = summary,
                              .branch = branch.value_or(std::string(kMainBranch)),
                              .is_staged = !branch}};
           })
      .def_prop_rw(
          "summary", [](const table::WriteOptions& self) { return self.snapshot.summary; },
          [](table::WriteOptions& self, const Properties& summary) {
            self.snapshot.summary = summary;
          });

  nb::enum_<ColumnEdit::Kind>(module, "Edit")
      .value("ADD", ColumnEdit::kAdd)
      .value("UNITE", ColumnEdit::kUnionByName)
      .value("DROP", ColumnEdit::kDrop)
      .value("RENAME", ColumnEdit::kRename)
      .value("WIDEN", ColumnEdit::kWiden)
      .value("MAKE_OPTIONAL", ColumnEdit::kMakeOptional)
      .value("MAKE_REQUIRED", ColumnEdit::kMakeRequired)
      .value("DOCUMENT", ColumnEdit::kDocument)
      .value("SET_DEFAULT", ColumnEdit::kSetDefault)
      .value("MOVE_FIRST", ColumnEdit::kMoveFirst)
      .value("MOVE_BEFORE", ColumnEdit::kMoveBefore)
      .value("MOVE_AFTER", ColumnEdit::kMoveAfter)
      .value("IDENTIFY_BY", ColumnEdit::kSetIdentifierFields);
  nb::class_<ColumnEdit>(module, "ColumnEdit")
      .def("__init__",
           [](ColumnEdit* self, ColumnEdit::Kind kind, Text column, Text text, Text schema) {
             new (self)
                 ColumnEdit{kind, column, text, schema.empty() ? Field{} : FieldsOf(schema).at(0)};
           });

  nb::class_<Term>(module, "Term")
      .def("__init__", [](Term* self, Text column, Text transform, bool descending,
                          bool nulls_first, Text name) {
        new (self) Term{column, ParseTransform(transform), descending, nulls_first, name};
      });
}

}  // namespace

void BindChanges(nb::module_& module) {
  BindArguments(module);
  nb::class_<OpenTransaction>(module, "Transaction")
      .def(nb::init<std::shared_ptr<Catalog>, const Table&>())
      .def(nb::init<std::shared_ptr<Catalog>, TableName, const NewTable&>())
      .def_prop_ro("is_open", &OpenTransaction::is_open)
      .def_prop_ro("counts", &OpenTransaction::counts)
      .def("abandon", Releasing(&OpenTransaction::Abandon))
      .def("staged", &OpenTransaction::Staged)
      .def("commit", Releasing(&OpenTransaction::Commit))
      .def("write", &OpenTransaction::Write)
      .def("write_shared", Releasing(&OpenTransaction::WriteDistributed))
      .def("delete", Releasing(&OpenTransaction::Delete))
      .def("add_files", Releasing(&OpenTransaction::AddFiles))
      .def("change_files", &OpenTransaction::ChangeFiles)
      .def("apply", Defining(CheckedCommit))
      .def("edit_columns", Defining(EditColumns))
      .def("edit_spec", Defining(table::EvolveSpec))
      .def("set_order", Defining(SetOrder))
      .def("edit_properties", Defining(table::ChangeProperties))
      .def("put_ref", Defining(PutRef))
      .def("drop_ref", Defining(table::RemoveRef))
      .def("make_current", Defining(MakeCurrent))
      .def("roll_back", Defining(table::RollBack))
      .def("roll_back_to_time", Defining(RollBackToTime));
  module.def("check_column_edits", [](const Table& table, bool case_sensitive, bool incompatible) {
    return table::CheckColumnEdits(table.metadata, OptionsOf(case_sensitive, incompatible));
  });
  module.def("check_spec_edits", [](const Table& table, const Strings& removals,
                                    const Properties& renames, const Terms& additions) {
    table::EvolveSpec(*table.metadata, removals, renames, additions);
  });
  module.def("maintain", Releasing(MaintainTable));
  module.def("expire", Releasing(Expire));
  module.def("purge", Releasing(maintain::PurgeTable));
}

}  // namespace calve::python
