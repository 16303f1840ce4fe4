#include "calve/error.h"

#include <utility>

// Part of the public API, so the C++ library has a copy of its own.
[[gnu::visibility("default")]] std::string_view calve::NameOf(ErrorKind kind) {
  using enum ErrorKind;
  static constexpr std::pair<ErrorKind, std::string_view> kNames[] = {
      {kUsage, "usage"},
      {kInvalid, "invalid"},
      {kUnsupported, "unsupported"},
      {kNoSuchTable, "no_such_table"},
      {kNoSuchNamespace, "no_such_namespace"},
      {kTableExists, "table_exists"},
      {kNamespaceExists, "namespace_exists"},
      {kNamespaceNotEmpty, "namespace_not_empty"},
      {kNoSuchFile, "no_such_file"},
      {kCorrupt, "corrupt"},
      {kDenied, "denied"},
      {kQuery, "query"},
      {kInterrupted, "interrupted"},
      {kNoSpace, "no_space"},
      {kUnavailable, "unavailable"},
      {kTimeout, "timeout"},
      {kConflict, "conflict"},
      {kCommitUnknown, "commit_unknown"}};
  static_assert(std::ssize(kNames) == static_cast<int>(kCommitUnknown) + 1);
  for (const auto& [known, name] : kNames) {
    if (known == kind) return name;
  }
  return "";
}
