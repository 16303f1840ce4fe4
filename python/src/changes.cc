#include "bindings.h"
#include "data/arrow_types.h"
#include "maintain/maintain.h"
#include "table/evolve.h"
#include "table/refs.h"
#include "table/retype.h"
#include "table/rollback.h"
#include "table/scan.h"
#include "table/shared_work.h"
#include "table/write.h"

namespace calve::python {
namespace {

using Number = std::optional<int64_t>;

// The producer of a step's rows may wait for threads that need the GIL, so steps end without it.
class OpenTransaction {
 public:
  OpenTransaction(std::shared_ptr<Catalog> catalog, const Table& table)
      : catalog_(std::move(catalog)), name_(table.name) {
    Released(
        [&] { steps_ = std::make_unique<Transaction>(*catalog_, name_, table.metadata->uuid); });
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
    CommitResult result = std::exchange(steps_, nullptr)->Commit();
    counts_ = result.counts;
    return std::move(result.table);
  }
  // The rows that the last write updated and inserted. Planning it again can change them.
  std::pair<int64_t, int64_t> counts() const { return {counts_.updated, counts_.inserted}; }

  void Write(const nb::capsule& rows, const WriteOptions& options) {
    std::function<RowStream()> open = ImportStream(rows);
    Released([&] {
      auto source = std::make_shared<StreamSource>(std::exchange(open, nullptr));
      ChangePlanner plan = PlanWrite(*catalog_, name_, std::move(source), options);
      counts_ = steps().Add(std::move(plan), options.commit.snapshot).counts;
    });
  }

  void WriteShared(const std::function<std::vector<nb::bytes>(Text)>& write_files,
                   const Properties& storage_properties, const WriteOptions& options) {
    const auto distribute = [write_files](Text job) {
      const nb::gil_scoped_acquire gil;
      Strings manifests;
      for (const nb::bytes& each : write_files(job))
        manifests.emplace_back(each.c_str(), each.size());
      return manifests;
    };
    steps().Add(PlanSharedWrite(*catalog_, name_, storage_properties, distribute, options),
                options.commit.snapshot);
  }

  void Delete(Text filter, bool case_sensitive, const Properties& summary, Text branch) {
    steps().Add(
        PlanDelete(*catalog_, name_, FilterFromJson(ParseJson(filter)), case_sensitive, branch),
        {.summary = summary, .branch = branch});
  }

  void Define(std::function<calve::Commit(const TableMetadata&)> define) {
    steps().Add(Redefining(*catalog_, name_, std::move(define)));
  }

 private:
  Transaction& steps() {
    if (!steps_) Fail(kInvalid, "the transaction has ended");
    return *steps_;
  }

  const std::shared_ptr<Catalog> catalog_;
  const TableName name_;
  std::unique_ptr<Transaction> steps_;
  RowCounts counts_;
};

// A method of transactions that adds `change` as a step, with the arguments of the call.
template <class... Args>
auto Defining(Commit (*change)(const TableMetadata&, Args...)) {
  return [change](OpenTransaction& transaction, const std::decay_t<Args>&... args) {
    const auto define = [=](const TableMetadata& table) { return change(table, args...); };
    Released([&] { transaction.Define(define); });
  };
}

Commit EditColumns(const TableMetadata& table, const std::vector<ColumnEdit>& edits,
                   bool case_sensitive, bool allows_incompatible) {
  return EvolveSchema(table, edits, {case_sensitive, allows_incompatible});
}

Commit EditSpec(const TableMetadata& table, const Strings& removals, const Properties& renames,
                const Terms& additions) {
  return EvolveSpec(table, {removals, renames, additions});
}

Commit PutRef(const TableMetadata& table, Text name, int64_t snapshot_id, bool is_branch,
              std::optional<int> min_snapshots, Number max_snapshot_age_ms, Number max_ref_age_ms) {
  return SetRef(table, name,
                {snapshot_id, is_branch, min_snapshots, max_snapshot_age_ms, max_ref_age_ms});
}

Commit MakeCurrent(const TableMetadata& table, Number id, const std::optional<std::string>& ref) {
  const Snapshot* chosen = ChooseSnapshot(table, {.snapshot_id = id, .ref = ref});
  if (chosen == nullptr) Fail(kInvalid, "the table has no snapshot yet");
  if (ref && table.refs.at(*ref).is_branch)
    CheckFastForward(table, chosen->id, "force it by giving the branch's snapshot_id");
  return SetCurrent(table, chosen->id);
}

Commit RollBackToTime(const TableMetadata& table, int64_t timestamp_ms) {
  return RollBack(table, AncestorAt(table, timestamp_ms));
}

Stream MaintainTable(Catalog& catalog, const TableName& name, Number keep_snapshots,
                     const std::optional<std::string>& older_than,
                     const std::optional<std::string>& orphans_older_than, bool dry_run) {
  MaintainOptions options{.retention = {.keep_snapshots = keep_snapshots}, .dry_run = dry_run};
  if (older_than) options.retention.older_than_ms = ParseAge(*older_than, "older_than");
  if (orphans_older_than)
    options.orphan_age_ms = ParseAge(*orphans_older_than, "orphans_older_than");
  const TypedRows report = Maintain(catalog, name, options);
  return Stream({.schema = ToArrowSchema(report.columns), .next = report.next});
}

Table Expire(Catalog& catalog, const Table& table, const std::set<int64_t>& snapshots) {
  return ExpireSnapshots(catalog, table, {.exactly = snapshots}).table;
}

void BindArguments(nb::module_& module) {
  nb::enum_<WriteMode>(module, "Write")
      .value("APPEND", WriteMode::kAppend)
      .value("OVERWRITE", WriteMode::kOverwriteWhere)
      .value("OVERWRITE_PARTITIONS", WriteMode::kOverwritePartitions)
      .value("UPSERT", WriteMode::kUpsert);
  nb::class_<WriteOptions>(module, "WriteOptions")
      .def("__init__",
           [](WriteOptions* self, WriteMode mode, Text filter, bool case_sensitive,
              const Properties& summary, Text branch, const Strings& keys, bool updates,
              bool inserts) {
             new (self)
                 WriteOptions{.mode = mode,
                              .filter = FilterFromJson(ParseJson(filter)),
                              .case_sensitive = case_sensitive,
                              .upsert = {keys, updates, inserts},
                              .commit = {.snapshot = {.summary = summary, .branch = branch}}};
           })
      .def_prop_rw(
          "summary", [](const WriteOptions& self) { return self.commit.snapshot.summary; },
          [](WriteOptions& self, const Properties& summary) {
            self.commit.snapshot.summary = summary;
          });

  nb::enum_<ColumnEdit::Kind>(module, "Edit")
      .value("ADD", ColumnEdit::kAdd)
      .value("UNITE", ColumnEdit::kUnite)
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
      .value("IDENTIFY_BY", ColumnEdit::kIdentifyBy);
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
      .def_prop_ro("is_open", &OpenTransaction::is_open)
      .def_prop_ro("counts", &OpenTransaction::counts)
      .def("abandon", Releasing(&OpenTransaction::Abandon))
      .def("staged", &OpenTransaction::Staged)
      .def("commit", Releasing(&OpenTransaction::Commit))
      .def("write", &OpenTransaction::Write)
      .def("write_shared", Releasing(&OpenTransaction::WriteShared))
      .def("delete", Releasing(&OpenTransaction::Delete))
      .def("edit_columns", Defining(EditColumns))
      .def("edit_spec", Defining(EditSpec))
      .def("set_order", Defining(Reorder))
      .def("edit_properties", Defining(ChangeProperties))
      .def("put_ref", Defining(PutRef))
      .def("drop_ref", Defining(RemoveRef))
      .def("make_current", Defining(MakeCurrent))
      .def("roll_back", Defining(RollBack))
      .def("roll_back_to_time", Defining(RollBackToTime));
  module.def("maintain", Releasing(MaintainTable));
  module.def("expire", Releasing(Expire));
  module.def("purge", Releasing(PurgeTable));
}

}  // namespace calve::python
