#include "sql/engine.h"

#include <dlfcn.h>

namespace calve::sql {

std::unique_ptr<Engine> OpenEngine(const EngineOptions& options) {
  using Open = Engine* (*)(const EngineOptions&);
  static const auto kOpen = [] {
    void* module = dlopen("libcalve_duckdb.so", RTLD_NOW | RTLD_LOCAL);
    if (module == nullptr) Fail(kUnsupported, "SQL needs the DuckDB library: {}", dlerror());
    return reinterpret_cast<Open>(dlsym(module, "CalveOpenEngine"));
  }();
  return std::unique_ptr<Engine>(kOpen(options));
}

}  // namespace calve::sql
