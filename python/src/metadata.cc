#include <arrow/type.h>

#include "bindings.h"
#include "catalog/catalog.h"
#include "files/data_writer.h"
#include "format/commit_json.h"
#include "format/manifest/avro.h"
#include "format/metadata_json.h"
#include "format/validity.h"
#include "storage/location.h"

namespace calve::python {
namespace {

// A table that is nothing but its metadata. Table.attached gives it a name and its storage.
Table TableOf(TableMetadata metadata) {
  return {.metadata = std::make_shared<const TableMetadata>(std::move(metadata))};
}

void BindSchemas(nb::module_& module) {
  module.def("no_rows", [](Text schema) {
    return ToStream({FieldsOf(schema), columns::StreamOf(Batches{})});
  });
  module.def("project", [](Text schema, const std::set<int>& ids) {
    return SchemaText({.fields = Project(FieldsOf(schema), ids)});
  });
  module.def("schema_from_arrow", [](const nb::capsule& arrow, int format_version) {
    const auto given = ImportSchema(arrow);
    Schema schema{.fields = columns::FromArrowSchema(*given, format_version)};
    // As in PyIceberg, a reserved name stays as it is.
    for (int i = 0; Field& field : schema.fields) field.name = given->field(i++)->name();
    int last_id = 0;
    AssignIds(schema.fields, last_id);
    return SchemaText(schema);
  });
  module.def("check_schema", [](Text schema, int format_version) {
    CheckUpdate(AddSchema{SchemaOf(schema)}, {.format_version = format_version});
  });
  module.def("name_mapping", [](Text schema) { return ExtendNameMapping("", FieldsOf(schema)); });
  module.def("escape_name", avro::EscapeName);
  module.def("suggestion", Suggestion);
}

}  // namespace

void BindMetadata(nb::module_& module) {
  BindSchemas(module);
  nb::class_<NewTable>(module, "NewTable")
      .def("__init__",
           [](NewTable* self, Text schema, Text location, const Terms& partition_by,
              const Terms& order_by, const Properties& properties,
              const Strings& identifier_columns) {
             new (self) NewTable{FieldsOf(schema),
                                 {.partition_by = partition_by,
                                  .order_by = order_by,
                                  .location = location,
                                  .properties = properties,
                                  .identifier_columns = identifier_columns,
                                  .adds_default_properties = false}};
           })
      .def("in_memory", [](const NewTable& self, Text uuid) {
        return TableOf(Apply(nullptr, table::DefineNewTable(self.columns, self.definition, uuid),
                             PythonEnvironment().runtime->NowMs()));
      });
  module.def("parse_metadata", [](const nb::bytes& bytes) {
    return TableOf(WithParseContext("the table's metadata",
                                    [&] { return ParseMetadata(std::string(ViewOf(bytes))); }));
  });
  module.def("apply", [](const Table& base, Text commit_json, Text base_location) {
    const Commit commit = CommitFromJson(ParseJson(commit_json));
    TableMetadata next = Apply(base.metadata.get(), commit, PythonEnvironment().runtime->NowMs());
    if (!base_location.empty())
      next.metadata_log.push_back({base.metadata->last_updated_ms, base_location});
    return TableOf(std::move(next));
  });
  module.def(
      "failed_requirement",
      [](const std::optional<Table>& base, Text commit_json) {
        return FailedRequirement(base ? base->metadata.get() : nullptr,
                                 CommitFromJson(ParseJson(commit_json)));
      },
      nb::arg().none(), nb::arg());
  module.def("directory_for", storage::DirectoryFor);
  module.def("data_location", files::DataLocation);
}

}  // namespace calve::python
