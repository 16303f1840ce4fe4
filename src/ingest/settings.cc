#include "ingest/settings.h"

#include <yaml-cpp/depthguard.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/bytes.h"
#include "base/text_file.h"
#include "maintain/maintain.h"

namespace calve::ingest {
namespace {

std::string Normalized(std::string_view name) {
  std::string plain = Lower(name);
  std::ranges::replace(plain, '-', '_');
  return plain;
}

// For the lines at which the parser gave up.
std::string_view HintFor(std::string_view lines) {
  const auto has = [&](std::string_view text) { return lines.find(text) != std::string::npos; };
  if (has("\t")) return "; indent with spaces, not tabs";
  if (has("\u00A0")) return "; replace the no-break space with a plain one";
  if (has("```")) return "; remove the fence of backticks";
  if (has("\r") && !has("\r\n")) return "; end lines with LF or CRLF";
  return has("{") ? "; within braces, a value with braces needs quotes" : "";
}

}  // namespace

Setting::Setting(const YAML::Node& node, std::string file, std::string name, int line)
    : node_(node),
      file_(std::move(file)),
      name_(std::move(name)),
      line_(line),
      is_given_(!node.IsNull()) {}

Setting Setting::FromFile(const std::string& path) {
  const std::string text = ReadTextFile(path, 1);
  try {
    return {YAML::Load(text), path, "the configuration", 1};
  } catch (const YAML::DeepRecursion& error) {
    Fail(kInvalid, "{}, line {}: the settings are nested too deeply", path, error.mark.line + 1);
  } catch (const YAML::Exception& error) {
    const Strings lines = Split(text, '\n');
    const size_t line = std::clamp<int64_t>(error.mark.line, 0, std::ssize(lines) - 1);
    Fail(kInvalid, "{}, line {}: this is not YAML ({}){}", path, line + 1, Split(error.msg, ':')[0],
         HintFor(lines[line > 0 ? line - 1 : 0] + "\n" + lines[line]));
  }
}

void Setting::Refuse(std::string_view complaint) const {
  Fail(kInvalid, "{}: {} {}", Place(), name_, complaint);
}

std::string Setting::Text(std::string_view fallback) const {
  if (!is_given_) return std::string(fallback);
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

std::string Setting::OneOf(const Strings& words, std::string_view fallback) const {
  std::string word = Lower(Text(fallback));
  if (is_given_ && std::ranges::count(words, word) == 0)
    Refuse(Format("must be one of: {}", Join(words, ", ")));
  return word;
}

bool Setting::Flag(bool fallback) const {
  bool flag = fallback;
  if (is_given_ && !YAML::convert<bool>::decode(YAML::Node(Lower(Text())), flag))
    Refuse("must be true or false");
  return flag;
}

int64_t Setting::Count(int64_t fallback, int64_t least, int64_t most) const {
  if (!is_given_) return fallback;
  std::string digits = Text();
  std::erase(digits, '_');
  const std::optional<int64_t> count = ParseNumber<int64_t>(digits);
  if (!count || *count < least || *count > most)
    Refuse(Format("must be a whole number from {} to {}", least, most));
  return *count;
}

int64_t Setting::Bytes(int64_t fallback, int64_t most) const {
  static const std::map<std::string, double> kUnits = {
      {"", 1},      {"b", 1},        {"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
      {"tb", 1e12}, {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}, {"tib", 0x1p40}};
  if (!is_given_) return fallback;
  std::string text = Lower(Text());
  std::erase_if(text, [](char c) { return c == '_' || c == ' '; });
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto unit = kUnits.find(text.substr(digits));
  const double bytes = unit == kUnits.end()
                           ? 0
                           : ParseNumber<double>(text.substr(0, digits)).value_or(0) * unit->second;
  if (bytes < 1 || bytes > static_cast<double>(most))
    Refuse(Format("must be a size such as 64MiB, of at most {}GiB", most / kMiB / 1024));
  return std::llround(bytes);
}

int64_t Setting::Milliseconds(int64_t fallback) const {
  if (!is_given_) return fallback;
  const std::string text = Text();
  try {
    return ParseAge(ParseNumber<double>(text) ? text + "s" : text, "");
  } catch (const Error&) {
    Refuse("must be a number of seconds, or a number with s, m, h or d");
  }
}

std::vector<Setting> Setting::Items() const {
  if (!node_.IsSequence()) return is_given_ ? std::vector{*this} : std::vector<Setting>();
  std::vector<Setting> items;
  for (const YAML::Node& item : node_) items.push_back({item, file_, name_, item.Mark().line + 1});
  return items;
}

std::vector<std::pair<std::string, Setting>> Setting::Members() const {
  if (is_given_ && !node_.IsMap()) Refuse("must hold settings, each written as NAME: VALUE");
  std::vector<std::pair<std::string, Setting>> members;
  std::set<std::string> names;
  for (const auto& member : node_) {
    const std::string& name = member.first.Scalar();
    const Setting value(member.second, file_, name, member.first.Mark().line + 1);
    if (!names.insert(name).second) value.Refuse("is given twice");
    members.emplace_back(name, value);
  }
  return members;
}

Properties Setting::Flattened() const {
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

void Setting::Allow(const Strings& names) const {
  std::set<std::string> seen;
  for (const auto& [name, member] : Members()) {
    if (!seen.insert(Normalized(name)).second) member.Refuse("is given twice");
    // Without a space after the colon, a value is a part of its name.
    const std::string shown = Split(name, ':')[0];
    if (std::ranges::count(names, Normalized(name)) == 0) {
      Fail(kInvalid, "{}: there is no setting '{}' here{}", member.Place(), shown,
           shown == name ? Suggestion(name, names) : "; put a space after its colon");
    }
  }
}

Setting Setting::operator[](std::string_view name) const {
  for (const auto& [own, member] : Members()) {
    if (Normalized(own) == name) return member;
  }
  return {YAML::Node(), file_, std::string(name), line_};
}

}  // namespace calve::ingest
