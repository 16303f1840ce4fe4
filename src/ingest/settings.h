#pragma once

#include <yaml-cpp/yaml.h>

#include <optional>

#include "base/fail.h"
#include "base/properties.h"
#include "base/text.h"

namespace calve::ingest {

// One value of a YAML file, which may be absent. A failure names its line, but never the value, as
// that may be a secret.
class Setting {
 public:
  static Setting FromFile(const std::string& path);

  explicit operator bool() const { return is_given_; }
  std::string Place() const { return Format("{}, line {}", file_, line_); }
  [[noreturn]] void Refuse(std::string_view complaint) const;

  // Gives what `parse` makes of the text, and blames this line for its errors.
  template <class Parse>
  auto Parsed(const Parse& parse) const {
    const std::string text = Text();
    try {
      return parse(text);
    } catch (const Error& error) {
      Fail(kInvalid, "{}: {}", Place(), error.what());
    }
  }

  // With ${VARIABLE} replaced.
  std::string Text(std::string_view fallback = "") const;
  std::string OneOf(const Strings& words, std::string_view fallback) const;
  bool Flag(bool fallback) const;
  int64_t Count(int64_t fallback, int64_t least = 1, int64_t most = INT32_MAX) const;
  // "4096", "64MiB" or "1 GB".
  int64_t Bytes(int64_t fallback, int64_t most) const;
  // Seconds, or an age such as "5m".
  int64_t Milliseconds(int64_t fallback) const;

  bool IsMap() const { return node_.IsMap(); }
  // Of a list. Anything else is its own only item.
  std::vector<Setting> Items() const;
  std::vector<std::pair<std::string, Setting>> Members() const;
  // Nested maps give dotted keys.
  Properties Flattened() const;
  // Refuses any other member. Names ignore case, and take "-" for "_".
  void Allow(const Strings& names) const;
  Setting operator[](std::string_view name) const;

 private:
  Setting(const YAML::Node& node, std::string file, std::string name, int line);

  YAML::Node node_;
  std::string file_;
  std::string name_;
  int line_;
  bool is_given_;
};

}  // namespace calve::ingest
