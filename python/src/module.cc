#include "api/requests.h"
#include "bindings.h"
#include "catalog/config.h"
#include "distribute/distribute.h"
#include "format/metadata_json.h"
#include "inspect/inspect.h"
#include "maintain/sharing.h"

namespace calve::python {
namespace {

struct Task {
  table::ScanTask task;
  std::shared_ptr<const TableMetadata> table;
};

std::string SchemaText(const Schema& schema) { return SerializeJson(ToJson(schema)); }

Table Create(Catalog& catalog, const TableName& name, Text schema, Text location,
             const Terms& partition_by, const Terms& order_by, const Properties& properties,
             const Strings& identifier_columns) {
  Fields columns = FieldsOf(schema);
  for (Field& column : columns) column.name = EscapeReserved(column.name);
  table::Definition definition{.partition_by = partition_by,
                               .order_by = order_by,
                               .location = location,
                               .properties = properties};
  for (Text column : identifier_columns)
    definition.identifier_columns.push_back(EscapeReserved(column));
  return table::CreateTable(catalog, name, columns, definition);
}

std::string AppendJson(Catalog& catalog, const TableName& name, const nb::bytes& json,
                       const AppendSettings& settings) {
  const std::string_view text(json.c_str(), json.size());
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

std::vector<Task> PlanTasks(const table::Scan& scan) {
  std::vector<Task> tasks;
  for (const table::TaskStream next = scan.Plan(); std::optional<table::ScanTask> task = next();)
    tasks.push_back({std::move(*task), scan.table().metadata});
  return tasks;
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
      .def("append_rows", AppendJson);
  module.def(
      "load_catalog", Releasing(+[](Text name, const Properties& properties, bool configured) {
        auto catalog = configured ? catalog::LoadCatalog(name, properties, PythonEnvironment())
                                  : catalog::MakeCatalog(name, properties, PythonEnvironment());
        // Makes a REST catalog log in, so that a wrong secret shows here, as in PyIceberg.
        catalog->Supports(catalog::Capability::kRenameAndRegister);
        return catalog;
      }));
  module.def("configured_catalogs", Releasing(+[] { return catalog::Config::Load().catalogs; }));
  module.def("default_catalog", Releasing(+[] { return catalog::Config::Load().DefaultName(); }));
}

void BindTable(nb::module_& module) {
  nb::class_<Table>(module, "Table")
      .def_ro("name", &Table::name)
      .def_ro("metadata_location", &Table::metadata_location)
      .def_prop_ro("uuid", [](const Table& table) { return table.metadata->uuid; })
      .def("metadata_json",
           Releasing(+[](const Table& table) { return SerializeMetadata(*table.metadata); }))
      .def("inspect", Releasing(Inspect))
      .def("scan", Releasing(MakeScan));
  module.def("open_table", Releasing(+[](Text location, bool moved, const Properties& properties) {
               return catalog::OpenTable(location, moved, properties, PythonEnvironment());
             }));
}

void BindSchemas(nb::module_& module) {
  module.def("no_rows", [](Text schema) {
    return ToStream({FieldsOf(schema), columns::StreamOf(Batches{})});
  });
  module.def("project", [](Text schema, const std::set<int>& ids) {
    return SchemaText({.fields = Project(FieldsOf(schema), ids)});
  });
  module.def("suggestion", Suggestion);
  module.def("schema_from_arrow", [](const nb::capsule& arrow, int format_version) {
    Schema schema{.fields = columns::FromArrowSchema(*ImportSchema(arrow), format_version)};
    int last_id = 0;
    AssignIds(schema.fields, last_id);
    return SchemaText(schema);
  });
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
      .def("to_json",
           [](const Task& task) { return distribute::SerializeTask(task.task, *task.table); });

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

  module.def("check_filter", [](Text filter) { expr::ParseFilter(filter); });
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
    return nb::bytes(manifest.data(), manifest.size());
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
  BindCatalog(module);
  BindTable(module);
  BindSchemas(module);
  BindScan(module);
  BindDistributedWork(module);
  BindChanges(module);
  BindSync(module);
}
