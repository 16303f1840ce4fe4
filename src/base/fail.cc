#include "base/fail.h"

#include <cerrno>
#include <system_error>
#include <utility>

namespace calve::inline base {
namespace {

ErrorKind KindOfErrno(int code) {
  switch (code) {
    case ENOENT:
      return kNoSuchFile;
    case EACCES:
    case EPERM:
    case EROFS:
      return kDenied;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return kNoSpace;
    case EISDIR:
    case ENOTDIR:
    case EEXIST:
    case ELOOP:
    case ENAMETOOLONG:
      return kInvalid;
    default:
      return kUnavailable;
  }
}

}  // namespace

// Part of the public API.
[[gnu::visibility("default")]] std::string_view NameOf(ErrorKind kind) {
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

std::string FormatArguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

void FailWithErrno(std::string_view action, std::string_view path) {
  const int code = errno;
  Fail(KindOfErrno(code), "cannot {} {}: {}", action, path, std::generic_category().message(code));
}

}  // namespace calve::inline base
