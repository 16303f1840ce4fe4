#pragma once

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "base/bytes.h"
#include "base/yaml.h"
#include "maintain/maintain.h"

namespace calve::ingest {

inline std::string Normalized(std::string_view name) {
  std::string plain = Lower(name);
  std::ranges::replace(plain, '-', '_');
  return plain;
}

// Other programs have other words for some settings, from which spelling alone would lead astray.
inline std::string SuggestionFor(const std::string& name, const Strings& names) {
  static const Properties kMeant = {{"primary_key", "key_columns"},
                                    {"key", "key_columns"},
                                    {"keys", "key_columns"},
                                    {"order_by", "order_column"},
                                    {"format", "payload"},
                                    {"host", "url"},
                                    {"broker", "url"},
                                    {"user", "username"},
                                    {"bootstrap.servers", "brokers"},
                                    {"bootstrap_servers", "brokers"},
                                    {"max_seconds", "buffer"}};
  const std::string meant = GetText(kMeant, Normalized(name));
  return Suggestion(std::ranges::count(names, meant) > 0 ? meant : name, names);
}

// One value of the file, which may be absent. A failure names its line, but never the value, as
// that may be a secret.
class Setting {
 public:
  Setting(const YAML::Node& node, std::string file, std::string name, int line)
      : node_(node), file_(std::move(file)), name_(std::move(name)), line_(line) {}

  explicit operator bool() const { return !node_.IsNull(); }
  bool IsMap() const { return node_.IsMap(); }
  std::string FileAndLine() const { return Format("{}, line {}", file_, line_); }

  [[noreturn]] void Refuse(std::string_view complaint) const {
    Fail(kInvalid, "{}: {} {}", FileAndLine(), name_, complaint);
  }

  // Returns the text, with each ${VARIABLE} replaced from the environment.
  std::string Text(std::string_view fallback = "") const {
    if (!*this) return std::string(fallback);
    if (!node_.IsScalar()) Refuse("must be one plain value");
    std::string text = node_.Scalar();
    for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at)) {
      const size_t end = text.find('}', at);
      if (end == std::string::npos) Refuse("has a ${ without its }");
      const std::string variable = text.substr(at + 2, end - at - 2);
      const char* value = std::getenv(variable.c_str());
      if (value == nullptr) Refuse(Format("needs the variable {}, which is not set", variable));
      text.replace(at, end + 1 - at, value);
      at += std::strlen(value);
    }
    return text;
  }

  std::string Required() const {
    std::string text = Text();
    if (text.empty()) Refuse("is missing or empty");
    return text;
  }

  std::string ReadableFile() const {
    std::string path = Text();
    if (*this && access(path.c_str(), R_OK) != 0) Refuse("names a file that cannot be read");
    return path;
  }

  // Applies `parse` to the text, and adds the file and line to its errors.
  template <class Parse>
  auto Parsed(const Parse& parse) const {
    const std::string text = Text();
    return Within([&] { return parse(text); });
  }

  template <class Work>
  auto Within(const Work& work) const {
    try {
      return work();
    } catch (const Error& error) {
      Fail(kInvalid, "{}: {}", FileAndLine(), error.what());
    }
  }

  std::string OneOf(const Strings& words, std::string_view fallback) const {
    std::string word = Lower(Text(fallback));
    if (*this && std::ranges::count(words, word) == 0)
      Refuse(Format("must be one of: {}", Join(words, ", ")));
    return word;
  }

  bool Flag(bool fallback) const {
    bool flag = fallback;
    if (*this && !YAML::convert<bool>::decode(YAML::Node(Lower(Text())), flag))
      Refuse("must be true or false");
    return flag;
  }

  int64_t Count(int64_t fallback, int64_t least = 1, int64_t most = INT32_MAX) const {
    if (!*this) return fallback;
    std::string digits = Text();
    std::erase(digits, '_');
    const std::optional<int64_t> count = ParseNumber<int64_t>(digits);
    if (!count || *count < least || *count > most)
      Refuse(Format("must be a whole number from {} to {}", least, most));
    return *count;
  }

  // Reads a size such as "4096", "64MiB" or "1 GB".
  int64_t Bytes(int64_t fallback, int64_t most) const {
    static const std::map<std::string, double> kUnits = {
        {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
        {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
    if (!*this) return fallback;
    std::string text = Lower(Text());
    std::erase_if(text, [](char c) { return c == '_' || c == ' '; });
    const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto unit = kUnits.find(text.substr(digits));
    const double bytes =
        unit == kUnits.end()
            ? 0
            : ParseNumber<double>(text.substr(0, digits)).value_or(0) * unit->second;
    if (bytes < 1 || bytes > static_cast<double>(most))
      Refuse(Format("must be a size such as 64MiB, of at most {}GiB", most / kMiB / 1024));
    return std::llround(bytes);
  }

  // Reads a number of seconds, or a duration such as "5m".
  int64_t Milliseconds(int64_t fallback) const {
    if (!*this) return fallback;
    const std::string text = Text();
    try {
      return maintain::ParseAge(ParseNumber<double>(text) ? text + "s" : text, "");
    } catch (const Error&) {
      Refuse("must be a number of seconds, or a number with s, m, h or d");
    }
  }

  // Returns the items of a list. Any other value counts as a list of one.
  std::vector<Setting> Items() const {
    if (!node_.IsSequence()) return *this ? std::vector{*this} : std::vector<Setting>();
    std::vector<Setting> items;
    for (const YAML::Node& item : node_)
      items.emplace_back(item, file_, name_, item.Mark().line + 1);
    return items;
  }

  std::vector<std::pair<std::string, Setting>> Members() const {
    if (*this && !node_.IsMap()) Refuse("must hold settings, each written as NAME: VALUE");
    std::vector<std::pair<std::string, Setting>> members;
    std::set<std::string> names;
    for (const auto& member : node_) {
      const std::string& name = member.first.Scalar();
      const Setting value(member.second, file_, name, member.first.Mark().line + 1);
      if (name == "<<") value.Refuse("is not supported; write the settings out");
      if (!names.insert(name).second) value.Refuse("is given twice");
      members.emplace_back(name, value);
    }
    return members;
  }

  // Nested maps give dotted keys.
  Properties Flattened() const {
    constexpr size_t kMostKeys = 1000;  // YAML's aliases can form a circle.
    Properties properties;
    auto members = Members();
    for (size_t i = 0; i < members.size(); ++i) {
      const auto [key, value] = members[i];
      if (members.size() > kMostKeys) Refuse(Format("has more than {} keys", kMostKeys));
      if (!value.IsMap()) {
        if (value) properties[key] = value.Text();
        continue;
      }
      for (const auto& [name, member] : value.Members())
        members.emplace_back(Format("{}.{}", key, name), member);
    }
    return properties;
  }

  // Refuses members that are not in `names`. Case is ignored, and "-" counts as "_".
  void Allow(const Strings& names) const {
    std::set<std::string> seen;
    for (const auto& [name, member] : Members()) {
      if (!seen.insert(Normalized(name)).second) member.Refuse("is given twice");
      // Without a space after the colon, a value is a part of its name.
      const std::string shown = Split(name, ':')[0];
      if (std::ranges::count(names, Normalized(name)) == 0) {
        Fail(kInvalid, "{}: there is no setting '{}' here{}", member.FileAndLine(), shown,
             shown == name ? SuggestionFor(name, names) : "; put a space after its colon");
      }
    }
  }

  Setting operator[](std::string_view name) const {
    for (const auto& [own, member] : Members()) {
      if (Normalized(own) == name) return member;
    }
    return {YAML::Node(), file_, std::string(name), line_};
  }

 private:
  YAML::Node node_;
  std::string file_;
  std::string name_;
  int line_;
};

}  // namespace calve::ingest
