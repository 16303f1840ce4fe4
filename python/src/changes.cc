#include "changes.h"

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/json.h"
#include "data/arrow_types.h"
#include "format/schema_json.h"
#include "maintain/maintain.h"
#include "streams.h"
#include "table/evolve.h"
#include "table/refs.h"
#include "table/scan.h"
#include "table/shared_work.h"
#include "table/write.h"

namespace calve::python {
namespace {

using Id = std::optional<int64_t>;
// Kind, column, text, and a schema of one field.
using EditTuples = std::vector<std::tuple<ColumnEdit::Kind, std::string, std::string, std::string>>;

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

  void Write(const nb::capsule& rows, WriteMode mode, Text filter, const Strings& keys,
             bool updates, bool inserts, bool case_sensitive, const Properties& summary,
             Text branch) {
    std::function<RowStream()> open = ImportStream(rows);
    Released([&] {
      auto source = std::make_shared<StreamSource>(std::exchange(open, nullptr));
      const WriteOptions options{.mode = mode,
                                 .filter = FilterFromJson(ParseJson(filter)),
                                 .case_sensitive = case_sensitive,
                                 .upsert = {keys, updates, inserts},
                                 .commit = {.snapshot = {.summary = summary, .branch = branch}}};
      counts_ =
          steps()
              .Add(PlanWrite(*catalog_, name_, std::move(source), options), options.commit.snapshot)
              .counts;
    });
  }

  void WriteShared(const std::function<std::vector<nb::bytes>(Text)>& write_files,
                   const Properties& storage_properties, WriteMode mode, Text filter,
                   bool case_sensitive, const Properties& summary, Text branch) {
    const auto distribute = [write_files](Text job) {
      const nb::gil_scoped_acquire gil;
      Strings manifests;
      for (const nb::bytes& each : write_files(job))
        manifests.emplace_back(each.c_str(), each.size());
      return manifests;
    };
    const WriteOptions options{.mode = mode,
                               .filter = FilterFromJson(ParseJson(filter)),
                               .case_sensitive = case_sensitive,
                               .commit = {.snapshot = {.summary = summary, .branch = branch}}};
    steps().Add(PlanSharedWrite(*catalog_, name_, storage_properties, distribute, options),
                options.commit.snapshot);
  }

  void Delete(Text filter, bool case_sensitive, const Properties& summary, Text branch) {
    steps().Add(
        PlanDelete(*catalog_, name_, FilterFromJson(ParseJson(filter)), case_sensitive, branch),
        {.summary = summary, .branch = branch});
  }

  void EditColumns(const EditTuples& tuples, bool case_sensitive, bool allows_incompatible) {
    std::vector<ColumnEdit> edits;
    for (const auto& [kind, column, text, schema] : tuples)
      edits.push_back({kind, column, text, schema.empty() ? Field{} : FieldsOf(schema).at(0)});
    Define(EvolveSchema, edits, EvolveOptions{case_sensitive, allows_incompatible});
  }

  void EditSpec(const Strings& removals, const Properties& renames, const TermTuples& additions) {
    Define(EvolveSpec, PartitionEdits{removals, renames, ToTerms(additions)});
  }

  void SetOrder(const TermTuples& terms) { Define(Reorder, ToTerms(terms)); }
  void EditProperties(const Properties& updates, const Strings& removals) {
    Define(ChangeProperties, updates, removals);
  }

  void PutRef(Text name, int64_t snapshot_id, bool is_branch, std::optional<int> min_snapshots,
              Id max_snapshot_age_ms, Id max_ref_age_ms) {
    Define(SetRef, name,
           SnapshotRef{snapshot_id, is_branch, min_snapshots, max_snapshot_age_ms, max_ref_age_ms});
  }

  void DropRef(Text name, bool is_branch) { Define(RemoveRef, name, is_branch); }
  void MakeCurrent(Id id, const std::optional<std::string>& ref) {
    Define([=](const TableMetadata& table) {
      return SetCurrent(table, ChooseSnapshot(table, {.snapshot_id = id, .ref = ref})->id);
    });
  }

  void RollBackTo(int64_t id) { Define(RollBack, id); }
  void RollBackToTime(int64_t timestamp_ms) {
    Define([=](const TableMetadata& table) {
      return RollBack(table, AncestorAt(table, timestamp_ms));
    });
  }

 private:
  Transaction& steps() {
    if (!steps_) Fail(kInvalid, "the transaction has ended");
    return *steps_;
  }

  template <class Change, class... Values>
  void Define(Change change, const Values&... values) {
    steps().Add(
        Redefining(*catalog_, name_, [=, change = std::move(change)](const TableMetadata& table) {
          return change(table, values...);
        }));
  }

  const std::shared_ptr<Catalog> catalog_;
  const TableName name_;
  std::unique_ptr<Transaction> steps_;
  RowCounts counts_;
};

Stream MaintainTable(Catalog& catalog, const TableName& name, Id keep_snapshots,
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

}  // namespace

Terms ToTerms(const TermTuples& tuples) {
  Terms terms;
  for (const auto& [column, transform, descending, nulls_first, name] : tuples)
    terms.push_back({column, ParseTransform(transform), descending, nulls_first, name});
  return terms;
}

Fields FieldsOf(Text schema_json) { return SchemaFromJson(ParseJson(schema_json)).fields; }

void BindChanges(nb::module_& module) {
  nb::enum_<WriteMode>(module, "Write")
      .value("APPEND", WriteMode::kAppend)
      .value("OVERWRITE", WriteMode::kOverwriteWhere)
      .value("OVERWRITE_PARTITIONS", WriteMode::kOverwritePartitions)
      .value("UPSERT", WriteMode::kUpsert);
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

  const auto any = nb::arg();
  const auto maybe = nb::arg().none();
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
      .def("edit_columns", Releasing(&OpenTransaction::EditColumns))
      .def("edit_spec", Releasing(&OpenTransaction::EditSpec))
      .def("set_order", Releasing(&OpenTransaction::SetOrder))
      .def("edit_properties", Releasing(&OpenTransaction::EditProperties))
      .def("put_ref", Releasing(&OpenTransaction::PutRef), any, any, any, maybe, maybe, maybe)
      .def("drop_ref", Releasing(&OpenTransaction::DropRef))
      .def("make_current", Releasing(&OpenTransaction::MakeCurrent), maybe, maybe)
      .def("roll_back", Releasing(&OpenTransaction::RollBackTo))
      .def("roll_back_to_time", Releasing(&OpenTransaction::RollBackToTime));
  module.def("maintain", Releasing(MaintainTable), any, any, maybe, maybe, maybe, any);
  module.def("expire", Releasing(Expire));
  module.def("purge", Releasing(PurgeTable));
}

}  // namespace calve::python
