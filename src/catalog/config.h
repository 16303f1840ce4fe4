#pragma once

#include <map>
#include <string>

#include "base/properties.h"

namespace calve::catalog {

// PyIceberg's settings: the first .pyiceberg.yaml in $PYICEBERG_HOME, the home directory or the
// working directory, with the PYICEBERG_* variables laid over it.
struct Config {
  std::string default_catalog;                 // Empty if not set.
  std::map<std::string, Properties> catalogs;  // By name in lower case.

  static Config Load();
  // Returns nullptr if no catalog of that name is configured.
  const Properties* Find(const std::string& name) const;
  std::string DefaultName() const { return default_catalog.empty() ? "default" : default_catalog; }
};

}  // namespace calve::catalog
