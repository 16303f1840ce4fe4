#include "storage/location.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/text.h"

namespace calve::storage {
namespace {

std::string_view WithoutTrailingSlashes(std::string_view location) {
  while (location.size() > 1 && location.ends_with('/') && !location.ends_with("://"))
    location.remove_suffix(1);
  return location;
}

std::string Canonical(std::string_view location) {
  if (!IsLocal(location))
    return Format("{}{}", StoreOf(location),
                  WithoutTrailingSlashes(location.substr(location.find(':'))));
  std::error_code ignored;
  return std::filesystem::weakly_canonical(Absolute(PathPart(location)), ignored);
}

// As Azure does, turns backslashes into slashes and drops the dots that end a name.
std::string NormalizeAzurePath(std::string_view directory) {
  std::string kept;
  for (const char c : directory) {
    const bool ends_name = c == '/' || c == '\\';
    if (ends_name) kept.erase(kept.find_last_not_of('.') + 1);
    kept += ends_name ? '/' : c;
  }
  return kept;
}

}  // namespace

std::string SchemeOf(std::string_view location) {
  const auto scheme = location.substr(0, location.find(':'));
  const bool valid =
      std::ranges::all_of(scheme, [](char c) { return IsLetter(c) || IsDigit(c) || c == '+'; });
  return valid && location.substr(scheme.size()).starts_with(":/") ? Lower(scheme) : "";
}

bool IsLocal(std::string_view location) {
  const std::string scheme = SchemeOf(location);
  return scheme.empty() || scheme == "file";
}

std::string_view StoreOf(std::string_view location) {
  static const std::map<std::string_view, std::string_view> kStores = {
      {"s3", "s3"},      {"s3a", "s3"},       {"s3n", "s3"},          {"gs", "gs"},
      {"gcs", "gs"},     {"abfs", "abfs"},    {"abfss", "abfs"},      {"wasb", "abfs"},
      {"wasbs", "abfs"}, {"hdfs", "webhdfs"}, {"webhdfs", "webhdfs"}, {"swebhdfs", "webhdfs"}};
  const auto found = kStores.find(SchemeOf(location));
  return found == kStores.end() ? "" : found->second;
}

std::string_view PathPart(std::string_view location) {
  if (!SchemeOf(location).empty()) {
    location.remove_prefix(location.find(':') + 1);
    if (location.starts_with("//"))
      location.remove_prefix(std::min(location.find('/', 2), location.size()));
  }
  while (location.starts_with("./")) location.remove_prefix(2);
  return location;
}

std::string_view AuthorityOf(std::string_view location) {
  if (SchemeOf(location).empty()) return {};
  location.remove_prefix(location.find(':') + 1);
  return location.starts_with("//") ? location.substr(2, location.find('/', 2) - 2) : "";
}

std::string Child(std::string_view directory, std::string_view name) {
  return Format("{}{}{}", directory, directory.ends_with('/') ? "" : "/", name);
}

std::string PathSegment(std::string_view name) {
  // To other engines "?" and "#" end a path, and to access policies "*" and "$" are patterns.
  const bool safe = std::ranges::none_of(name, [](unsigned char c) {
    return c < ' ' || c == '/' || c == '\\' || c == '?' || c == '#' || c == '*' || c == '$';
  });
  const std::string segment = safe ? std::string(name) : PercentEncode(name);
  // Azure drops a final dot, and "." and ".." are no names.
  if (name == "..") return "%2E%2E";
  return segment.ends_with('.') ? segment.substr(0, segment.size() - 1) + "%2E" : segment;
}

std::string Parent(std::string_view location) {
  const size_t slash = WithoutTrailingSlashes(location).rfind('/');
  if (slash == std::string_view::npos) return ".";
  // The roots "/" and "s3://" keep their slash.
  const bool is_root = slash == 0 || location.substr(0, slash).ends_with(":/");
  return std::string(location.substr(0, slash + (is_root ? 1 : 0)));
}

std::string BaseName(std::string_view location) {
  location = WithoutTrailingSlashes(location);
  return std::string(location.substr(location.rfind('/') + 1));
}

std::string Absolute(std::string_view location) {
  if (location.empty()) Fail(kInvalid, "a location cannot be empty");
  if (location.starts_with("~/"))
    Fail(kInvalid, "only a shell knows what ~ means in {}; write the directory out", location);
  if (!SchemeOf(location).empty()) return std::string(WithoutTrailingSlashes(location));
  const std::filesystem::path path = std::filesystem::absolute(location);
  // After a link, ".." is not the directory that the text suggests.
  const bool climbs = std::ranges::count(path, "..") > 0;
  return std::string(
      WithoutTrailingSlashes((climbs ? weakly_canonical(path) : path.lexically_normal()).native()));
}

std::optional<std::string> CanonicalPrefix(std::string_view location) {
  const std::string_view path = WithoutTrailingSlashes(PathPart(location));
  const std::string_view authority = AuthorityOf(location);
  if (Contains(location, '\0')) return std::nullopt;
  if (IsLocal(location)) {
    if (!path.starts_with('/') || !(authority.empty() || authority == "localhost"))
      return std::nullopt;
    // Resolve links one segment at a time. weakly_canonical would miss a dangling link, and a link
    // that comes after "missing/..".
    std::filesystem::path resolved = "/";
    std::error_code failed;
    for (const std::string& part : Split(path, '/')) {
      if (part == "..") return std::nullopt;
      if (part.empty() || part == ".") continue;
      resolved /= part;
      if (!is_symlink(resolved, failed)) continue;
      resolved = canonical(resolved, failed);
      if (failed) return std::nullopt;
    }
    return Child(resolved.native(), "");
  }
  const std::string slashed =
      StoreOf(location) == "abfs" ? NormalizeAzurePath(Child(path, "")) : Child(path, "");
  for (const char* odd : {"//", "/./", "/../"}) {
    if (Contains(slashed, odd)) return std::nullopt;
  }
  if ((authority.empty() && SchemeOf(location) != "hdfs") || StoreOf(location).empty())
    return std::nullopt;
  return Format("{}://{}{}", StoreOf(location), authority, slashed);
}

bool IsInside(std::string_view location, std::string_view prefix) {
  const std::optional<std::string> inner = CanonicalPrefix(location);
  return inner && inner->starts_with(prefix);
}

bool SameLocation(std::string_view a, std::string_view b) {
  return a == b || Canonical(a) == Canonical(b);
}

}  // namespace calve::storage
