#include "sql/duckdb/c_api.h"

#include <dlfcn.h>

#include "base/fail.h"

namespace calve::sql::duck {

const Api& api() {
  static const Api kApi = [] {
    void* library = dlopen("libduckdb.so", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) Fail(kUnsupported, "SQL needs the DuckDB library: {}", dlerror());
    const auto find = [&](const char* name) {
      void* function = dlsym(library, name);
      if (function == nullptr)
        Fail(kUnsupported, "the DuckDB library lacks {}; version 1.5 or later is needed", name);
      return function;
    };
    Api loaded{};
#define CALVE_LOAD(name, ...) \
  loaded.name = reinterpret_cast<decltype(loaded.name)>(find("duckdb_" #name));
    CALVE_DUCKDB_FUNCTIONS(CALVE_LOAD)
#undef CALVE_LOAD
    return loaded;
  }();
  return kApi;
}

void CheckConversion(Handle error_data) {
  const Owned<&Api::destroy_error_data> error(error_data);
  if (error_data != nullptr) throw Error(kQuery, api().error_data_message(error_data));
}

}  // namespace calve::sql::duck
