#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace calve::inline base {

// A file of settings, of up to 1 MiB. A refusal names the line, and never repeats its text.
YAML::Node LoadYaml(const std::string& path);

}  // namespace calve::inline base
