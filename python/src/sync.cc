#include "sync/sync.h"

#include "bindings.h"

namespace calve::python {
namespace {

using sync::SyncOptions;

void Sync(SyncOptions options, Text catalog, const Properties& properties,
          const std::shared_ptr<Catalog>& open_catalog, nb::handle take_report) {
  options.catalog = {catalog, properties, PythonEnvironment()};
  options.open_catalog = open_catalog;
  options.log = [](Text line) { PythonEnvironment().runtime->Warn(line); };
  Released([&] {
    sync::Sync(options, [&](const TypedRows& rows) {
      const nb::gil_scoped_acquire gil;
      take_report(ToStream(rows));
    });
  });
}

}  // namespace

void BindSync(nb::module_& module) {
  nb::class_<SyncOptions>(module, "SyncOptions")
      .def(nb::init<>())
      .def_rw("source", &SyncOptions::source)
      .def_rw("target", &SyncOptions::target)
      .def_rw("schema", &SyncOptions::schema)
      .def_rw("tables", &SyncOptions::tables)
      .def_rw("excluded", &SyncOptions::excluded)
      .def_rw("included", &SyncOptions::included)
      .def_rw("partition_by", &SyncOptions::partition_by)
      .def_rw("format_version", &SyncOptions::format_version, nb::arg().none())
      .def_rw("cursor", &SyncOptions::cursor)
      .def_rw("adopts", &SyncOptions::adopts)
      .def_rw("captures", &SyncOptions::captures)
      .def_rw("follows", &SyncOptions::follows)
      .def_rw("interval_seconds", &SyncOptions::interval_seconds, nb::arg().none())
      .def_rw("listen", &SyncOptions::listen)
      .def_rw("dry_run", &SyncOptions::dry_run)
      .def_rw("verifies", &SyncOptions::verifies)
      .def_rw("removes_slot", &SyncOptions::removes_slot);
  module.def("sync", Sync, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace calve::python
