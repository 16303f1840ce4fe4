#include "sql/target.h"

#include <algorithm>

namespace calve {
namespace {

void Expect(const Properties& parameters, const std::string& mode, const Strings& required,
            const Strings& optional) {
  for (const std::string& name : required) {
    if (GetText(parameters, name).empty()) Fail(kInvalid, "{} needs the parameter {}", mode, name);
  }
  for (const auto& [name, value] : parameters) {
    const bool general = name == "icebergCatalog" || name == "directory";
    if (!general && std::ranges::count(required, name) + std::ranges::count(optional, name) == 0) {
      Fail(kInvalid, "the parameter {} does not go with {}", name, mode);
    }
  }
}

}  // namespace

TableAddress ResolveTarget(const Properties& parameters, const CatalogChoice& choice,
                           const std::function<std::shared_ptr<Catalog>()>& chosen) {
  const std::string kind = GetText(parameters, "icebergCatalog");
  const std::string mode = Format("icebergCatalog='{}'", kind);
  if (!kind.empty() && kind != "filesystem") Fail(kUnsupported, "{} is not supported", mode);
  if (parameters.contains("table")) {
    Expect(parameters, "table", {"table"}, {});
    return {.catalog = chosen(), .name = TableName::Parse(GetText(parameters, "table"))};
  }
  if (kind.empty())
    Fail(kInvalid,
         "say where to export to, with table='namespace.table' or with icebergCatalog='filesystem' "
         "and a directory");
  Expect(parameters, mode, {"directory"}, {});
  return choice.AddressOfDirectory(GetText(parameters, "directory"));
}

}  // namespace calve
