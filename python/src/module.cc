#include "api/requests.h"
#include "bindings.h"
#include "catalog/config.h"
#include "distribute/distribute.h"
#include "format/metadata_json.h"
#include "input/parquet/add_files.h"
#include "inspect/inspect.h"
#include "maintain/sharing.h"
#include "table/read/changes.h"

namespace calve::python {
namespace {

struct Task {
  table::ScanTask task;
  std::shared_ptr<const TableMetadata> table;
};

Table Create(Catalog& catalog, const TableName& name, const NewTable& wanted) {
  return table::CreateTable(catalog, name, wanted.columns, wanted.definition);
}

std::string AppendJson(Catalog& catalog, const TableName& name, const nb::bytes& json,
                       const AppendSettings& settings) {
  const std::string_view text = ViewOf(json);
  return Released(
      [&] { return input::ResultJson(api::AppendText(catalog, name, text, settings)); });
}

// If `appended` is set, the scan reads only appended rows. It holds the snapshot to start from, and
// whether that snapshot's own rows are included.
table::Scan MakeScan(const Table& table, Text filter, const Strings& columns, bool case_sensitive,
                     std::optional<int64_t> snapshot_id, std::optional<int64_t> limit,
                     const std::optional<std::pair<std::optional<int64_t>, bool>>& appended) {
  return {table,
          {.filter = expr::FilterFromJson(ParseJson(filter)),
           .columns = columns,
           .case_sensitive = case_sensitive,
           .limit = limit,
           .snapshot_id = snapshot_id,
           .only_appended = appended.has_value(),
           .since_snapshot_id = appended ? appended->first : std::nullopt,
           .includes_since = appended && appended->second}};
}

Stream Inspect(const Table& table, Text name, std::optional<int64_t> snapshot_id, Text filter,
               bool case_sensitive) {
  return ToStream(inspect::MetadataTable(table, name,
                                         {.filter = expr::FilterFromJson(ParseJson(filter)),
                                          .case_sensitive = case_sensitive,
                                          .snapshot_id = snapshot_id}));
}

Stream Changes(const Table& table, Text since, Text until) {
  return ToStream(table::ReadChanges(table, table::ParseSnapshotChoice(*table.metadata, since),
                                     table::ParseSnapshotChoice(*table.metadata, until)));
}

std::vector<Task> PlanTasks(const table::Scan& scan) {
  std::vector<Task> tasks;
  for (const table::TaskStream next = scan.Plan(); std::optional<table::ScanTask> task = next();)
    tasks.push_back({std::move(*task), scan.table().metadata});
  return tasks;
}

Table Attached(Table table, const TableName& name, Text metadata_location,
               const std::shared_ptr<Storage>& storage) {
  table.name = name;
  table.metadata_location = metadata_location;
  table.storage = storage;
  table.runtime = PythonEnvironment().runtime;
  return table;
}

nb::list FilesToPython(const DataFiles& files, const TableMetadata& table) {
  nb::list converted;
  for (const DataFile& file : files) converted.append(ToPython(file, table));
  return converted;
}

nb::list Adopt(const Table& table, const Strings& locations) {
  storage::SourceFiles sources;
  for (Text location : locations) sources.push_back({.name = location});
  DataFiles files;
  for (auto& adopted : Released([&] { return input::AdoptFiles(table, sources, {}); }))
    files.push_back(std::move(adopted.file));
  return FilesToPython(files, *table.metadata);
}

nb::list WriteFiles(const Table& table, const nb::capsule& rows) {
  std::function<RowStream()> open = ImportStream(rows);
  const DataFiles files = Released([&] {
    DataFiles written = files::WriteDataFiles(std::exchange(open, nullptr)(), *table.metadata,
                                              *table.storage, *table.runtime, {});
    Strings paths;
    for (const DataFile& file : written) paths.push_back(file.path);
    table.storage->SyncNames(paths);
    return written;
  });
  return FilesToPython(files, *table.metadata);
}

// Each task is a data file and its delete files.
Stream ReadFiles(const Table& table, Text columns, Text filter, bool case_sensitive,
                 const std::vector<std::pair<nb::dict, std::vector<nb::dict>>>& files) {
  const Fields& schema = table.metadata->CurrentSchema().fields;
  const Expr bound = expr::Bind(expr::FilterFromJson(ParseJson(filter)), schema, case_sensitive);
  std::vector<table::ScanTask> tasks;
  for (const auto& [file, deletes] : files) {
    tasks.push_back({.file = FileOf(file, *table.metadata), .residual = bound});
    for (const nb::dict& each : deletes)
      tasks.back().deletes.push_back(std::make_shared<DataFile>(FileOf(each, *table.metadata)));
  }
  return Stream(
      table::ReadTasks(table, schema, FieldsOf(columns), table::StreamOf(std::move(tasks))));
}

// `find_rows` is called only until this returns, so the caller's reference keeps it alive.
Stream Sql(Text script, Text source, Text catalog, const Properties& properties,
           const std::shared_ptr<Catalog>& open_catalog,
           const std::optional<nb::capsule>& parameters, nb::handle find_rows) {
  std::function<RowStream()> open = parameters ? ImportStream(*parameters) : nullptr;
  const auto find = [find_rows](Text name) -> std::optional<RowStream> {
    std::function<RowStream()> found;
    if (const nb::gil_scoped_acquire gil;
        const auto rows = nb::cast<std::optional<nb::capsule>>(find_rows(name)))
      found = ImportStream(*rows);
    return found ? std::optional(found()) : std::nullopt;
  };
  return Released([&] {
    return Stream(api::LastRowsOf(
        script, {.source = source,
                 .catalog = {catalog, properties, PythonEnvironment()},
                 .open_catalog = open_catalog,
                 .arguments = {open ? std::exchange(open, nullptr)() : RowStream(), find}}));
  });
}

void BindCatalog(nb::module_& module) {
  nb::class_<TableName>(module, "TableName")
      .def(nb::init<Namespace, std::string>())
      .def_ro("space", &TableName::space)
      .def_ro("name", &TableName::name);
  module.def("parse_namespace", catalog::ParseNamespace);
  nb::class_<AppendSettings>(module, "AppendSettings")
      .def(nb::init<std::optional<std::string>, Text, Text, Text, bool, bool, Text,
                    std::optional<double>, int>());

  nb::class_<Catalog>(module, "Catalog")
      .def_prop_ro("properties", &Catalog::properties)
      .def("list_namespaces", Releasing(&Catalog::ListNamespaces))
      .def("find_namespace", Releasing(&Catalog::FindNamespace))
      .def("load_namespace", Releasing(&Catalog::LoadNamespace))
      .def("create_namespace", Releasing(&Catalog::CreateNamespace))
      .def("update_namespace", Releasing(&Catalog::UpdateNamespace))
      .def("drop_namespace", Releasing(&Catalog::DropNamespace))
      .def("list_tables", Releasing(&Catalog::ListTables))
      .def("find_table", Releasing(&Catalog::FindTable))
      .def("load_table", Releasing(&Catalog::LoadTable))
      .def("drop_table", Releasing(maintain::DropTable))
      .def("rename_table", Releasing(&Catalog::RenameTable))
      .def("register_table", Releasing(maintain::RegisterTable))
      .def("create_table", Releasing(Create))
      .def("append_rows", AppendJson)
      .def("list_views", Releasing(&Catalog::ListViews))
      .def("find_view", Releasing(+[](Catalog& catalog, const TableName& name) {
             const std::optional<catalog::View> view = catalog.FindView(name);
             return view ? std::optional(view->metadata_json) : std::nullopt;
           }))
      .def("create_view", Releasing(+[](Catalog& catalog, const TableName& name, Text request) {
             catalog.CreateView(name, ParseJson(request), false);
           }))
      .def("register_view", Releasing(&Catalog::RegisterView))
      .def("drop_view", Releasing(&Catalog::DropView));
  module.def("load_catalog", Releasing(+[](Text name, const Properties& properties) {
               auto catalog = catalog::MakeCatalog(name, properties, PythonEnvironment());
               // Makes a REST catalog log in, so that a wrong secret shows here, as in PyIceberg.
               catalog->Supports(catalog::Capability::kRenameAndRegister);
               return catalog;
             }));
  module.def("configured_catalog", Releasing(+[](Text name) {
               const catalog::Config config = catalog::Config::Load();
               return config.Find(name) != nullptr ? *config.Find(name) : Properties();
             }));
  module.def("catalog_type", catalog::TypeOf);
  module.def("configured_catalogs", Releasing(+[] { return catalog::Config::Load().catalogs; }));
  module.def("default_catalog", Releasing(+[] { return catalog::Config::Load().DefaultName(); }));
}

void BindTable(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def_ro("name", &Table::name)
      .def_ro("metadata_location", &Table::metadata_location)
      .def_prop_ro("uuid", [](const Table& table) { return table.metadata->uuid; })
      .def_prop_ro("format_version",
                   [](const Table& table) { return table.metadata->format_version; })
      .def_ro("storage", &Table::storage)
      .def_prop_ro("location", [](const Table& table) { return table.metadata->location; })
      .def("attached", Attached)
      .def("adopt", Adopt)
      .def("write_files", WriteFiles)
      .def("read_files", ReadFiles)
      .def("metadata_json",
           Releasing(+[](const Table& table) { return SerializeMetadata(*table.metadata); }))
      .def("inspect", Releasing(Inspect))
      .def("changes", Releasing(Changes))
      .def("scan", Releasing(MakeScan));
  module.def("open_table", Releasing(+[](Text location, bool moved, const Properties& properties) {
               return catalog::OpenTable(location, moved, properties, PythonEnvironment());
             }));
}

void BindScan(nb::module_& module) {
  nb::class_<Stream>(module, "Stream")
      .def(
          "__arrow_c_stream__", [](Stream& stream, nb::handle) { return stream.Export(); },
          nb::arg("requested_schema") = nb::none())
      .def("rethrow_failure", &Stream::RethrowFailure);

  nb::class_<Task>(module, "Task")
      .def_prop_ro("path", [](const Task& task) { return task.task.file.path; })
      .def_prop_ro("rows", [](const Task& task) { return task.task.file.rows; })
      .def_prop_ro("bytes", [](const Task& task) { return task.task.file.bytes; })
      .def("file", [](const Task& task) { return ToPython(task.task.file, *task.table); })
      .def("residual", [](const Task& task) { return ToPython(task.task.residual); })
      .def("deletes", [](const Task& task) {
        nb::list deletes;
        for (const auto& file : task.task.deletes) deletes.append(ToPython(*file, *task.table));
        return deletes;
      });

  nb::class_<table::Scan>(module, "Scan")
      .def("schema_json", [](const table::Scan& scan) { return SchemaText(scan.schema()); })
      .def("columns_json",
           [](const table::Scan& scan) { return SchemaText({.fields = scan.columns()}); })
      .def("to_json", Releasing(distribute::SerializeScan))
      .def("count", Releasing(+[](const table::Scan& scan) { return scan.Count(); }))
      .def("plan", Releasing(PlanTasks))
      .def("shared_plan",
           Releasing(+[](const table::Scan& scan) { return distribute::ScanPlan(scan); }))
      .def("stream", Releasing(+[](const table::Scan& scan) { return Stream(scan.Read()); }))
      .def("read_all",
           Releasing(+[](const table::Scan& scan) { return Stream(scan.Read(INT64_MAX)); }));

  module.def("sql", Sql, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg());
}

void BindDistributedWork(nb::module_& module) {
  nb::class_<distribute::ScanPlan>(module, "SharedPlan")
      .def_prop_ro("stored_bytes", &distribute::ScanPlan::stored_bytes)
      .def("split", [](const distribute::ScanPlan& plan, size_t count) {
        nb::list groups;
        for (distribute::TaskGroup& group : Released([&] { return plan.Split(count); }))
          groups.append(nb::make_tuple(group.stored_bytes, std::exchange(group.tasks, {})));
        return groups;
      });
  module.def("read_share", Releasing(+[](Text scan, Text tasks) {
               return Stream(distribute::ReadTaskGroup(scan, tasks, PythonEnvironment()));
             }));
  module.def("write_share", [](Text job, const nb::capsule& rows) {
    std::function<RowStream()> open = ImportStream(rows);
    const std::string manifest = Released([&] {
      return distribute::WriteOnWorker(job, std::exchange(open, nullptr)(), PythonEnvironment());
    });
    return ToPython(manifest);
  });
}

}  // namespace
}  // namespace calve::python

NB_MODULE(_core, module) {
  using namespace calve::python;
  // Other libraries keep streams and tables until after the interpreter's end.
  nb::set_leak_warnings(false);
  SetUpCalls();
  module.attr("version") = CALVE_VERSION;
  module.def("watch_progress", WatchProgress, nb::arg().none());
  BindCatalog(module);
  BindTable(module);
  BindValues(module);
  BindMetadata(module);
  BindManifests(module);
  BindIo(module);
  BindScan(module);
  BindDistributedWork(module);
  BindChanges(module);
  BindSync(module);
}
