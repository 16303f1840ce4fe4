#include "catalog/config.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/text.h"
#include "base/yaml.h"
#include "storage/location.h"

namespace calve::catalog {
namespace {

// A mistake in the file that calve describes itself, unlike yaml-cpp's other exceptions.
using Mistake = YAML::ParserException;

void Flatten(const YAML::Node& node, const std::string& key, Properties& properties, int& keys) {
  // YAML's aliases can form a circle, or double the keys at every level.
  constexpr size_t kMostKeyBytes = 1000;
  constexpr int kMostKeys = 100'000;
  if (key.size() > kMostKeyBytes) throw Mistake(node.Mark(), "the settings are nested too deeply");
  if (++keys > kMostKeys)
    throw Mistake(node.Mark(), Format("there are more than {} settings", kMostKeys));
  if (node.IsScalar()) properties[key] = node.Scalar();
  if (node.IsSequence() && key.ends_with(".scopes"))
    properties[key] = Join(node.as<Strings>(), ",");
  if (!node.IsMap()) return;
  for (const auto& member : node) {
    const auto name = member.first.as<std::string>();
    if (name == "<<")
      throw Mistake(member.first.Mark(), "<< is not supported; write the settings out");
    // The names of headers are sent as they are written.
    Flatten(member.second,
            (key.empty() ? "" : key + ".") + (name.starts_with("header.") ? name : Lower(name)),
            properties, keys);
  }
}

void ReadFile(const std::string& path, Config& config) {
  const YAML::Node root = LoadYaml(path);
  if (root.IsNull()) return;
  try {
    int keys = 0;
    for (const auto& member : root.as<std::map<std::string, YAML::Node>>()) {
      if (Lower(member.first) == "default-catalog")
        config.default_catalog = member.second.as<std::string>();
      if (Lower(member.first) != "catalog" || member.second.IsNull()) continue;
      for (const auto& [name, settings] : member.second.as<std::map<std::string, YAML::Node>>()) {
        Flatten(settings, "", config.catalogs[Lower(name)], keys);
      }
    }
  } catch (const YAML::Exception& error) {
    const bool is_own = dynamic_cast<const Mistake*>(&error) != nullptr;
    Fail(kInvalid, "{}, line {}: {}", path, error.mark.line + 1,
         is_own ? error.msg : "expected names with their settings");
  }
}

// PYICEBERG_CATALOG__LAKE__S3__ACCESS_KEY_ID is s3.access-key-id of the catalog "lake".
void ReadVariable(std::string_view variable, Config& config) {
  const size_t equals = variable.find('=');
  std::string key = Lower(variable.substr(0, equals));
  if (!key.starts_with("pyiceberg_") || equals == std::string_view::npos) return;
  for (size_t at = key.find("__"); at != std::string::npos; at = key.find("__"))
    key.replace(at, 2, ".");
  std::ranges::replace(key, '_', '-');
  const Strings parts = Split(key, '.');
  const std::string_view value = variable.substr(equals + 1);
  if (key == "pyiceberg-default-catalog") config.default_catalog = value;
  if (parts.size() > 2 && parts[0] == "pyiceberg-catalog")
    config.catalogs[parts[1]][Join({parts.begin() + 2, parts.end()}, ".")] = value;
}

}  // namespace

Config Config::Load() {
  Config config;
  const char* const directories[] = {std::getenv("PYICEBERG_HOME"), std::getenv("HOME"), "."};
  for (const char* directory : directories) {
    if (directory == nullptr) continue;
    const std::string path = storage::Child(directory, ".pyiceberg.yaml");
    if (access(path.c_str(), F_OK) != 0) continue;
    ReadFile(path, config);
    break;
  }
  for (char* const* variable = environ; *variable != nullptr; ++variable)
    ReadVariable(*variable, config);
  return config;
}

const Properties* Config::Find(const std::string& name) const {
  // The names of environment variables cannot distinguish "_" from "-".
  std::string dashed = Lower(name);
  std::ranges::replace(dashed, '_', '-');
  for (const std::string& key : {Lower(name), dashed}) {
    if (const auto found = catalogs.find(key); found != catalogs.end()) return &found->second;
  }
  return nullptr;
}

}  // namespace calve::catalog
