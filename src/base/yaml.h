#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace calve::inline base {

// Loads a settings file of up to 1 MiB. Errors name the line but never quote it: it may be secret.
YAML::Node LoadYaml(const std::string& path);

}  // namespace calve::inline base
