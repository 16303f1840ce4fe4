#include "bindings.h"
#include "storage/location.h"

namespace calve::python {
namespace {

using storage::InputFile;

// A file that Python writes. It is durable once it is closed, as a commit may then refer to it.
struct NewFile {
  std::shared_ptr<Storage> storage;
  std::string location;
  std::shared_ptr<storage::OutputFile> output;
};

NewFile CreateNewFile(const std::shared_ptr<Storage>& storage, Text location) {
  // An object is replaced when its upload ends, but a local file must not exist.
  if (storage::IsLocal(location)) storage->Delete(location);
  return {storage, location, storage->Create(location)};
}

}  // namespace

void BindIo(nb::module_& module) {
  nb::class_<InputFile>(module, "InputFile")
      .def("size", Releasing(&InputFile::Size))
      .def("read", [](InputFile& file, int64_t offset, int64_t size) {
        return ToPython(Released([&] { return file.ReadRange(offset, size); }));
      });
  nb::class_<NewFile>(module, "NewFile")
      .def("write",
           [](NewFile& file, const nb::bytes& bytes) {
             Released([&] { file.output->Write(ViewOf(bytes)); });
           })
      .def("close", Releasing(+[](NewFile& file) {
             file.output->Close();
             file.storage->SyncNames({file.location});
           }));
  nb::class_<Storage>(module, "Storage")
      .def("open",
           Releasing(+[](Storage& storage, Text location) { return storage.Open(location, 0); }))
      .def("create", Releasing(CreateNewFile))
      .def("delete", Releasing(&Storage::Delete))
      .def("properties_for", Releasing(&Storage::PropertiesFor));
  module.def("storage", [](const Properties& properties) {
    return PythonEnvironment().storage({.properties = properties});
  });
}

}  // namespace calve::python
