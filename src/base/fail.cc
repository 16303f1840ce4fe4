#include "base/fail.h"

#include <cerrno>
#include <system_error>

namespace calve {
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
  switch (kind) {
    case kUsage:
      return "usage";
    case kInvalid:
      return "invalid";
    case kUnsupported:
      return "unsupported";
    case kNoSuchTable:
      return "no_such_table";
    case kNoSuchNamespace:
      return "no_such_namespace";
    case kTableExists:
      return "table_exists";
    case kNamespaceExists:
      return "namespace_exists";
    case kNamespaceNotEmpty:
      return "namespace_not_empty";
    case kNoSuchFile:
      return "no_such_file";
    case kCorrupt:
      return "corrupt";
    case kDenied:
      return "denied";
    case kQuery:
      return "query";
    case kInterrupted:
      return "interrupted";
    case kNoSpace:
      return "no_space";
    case kUnavailable:
      return "unavailable";
    case kTimeout:
      return "timeout";
    case kConflict:
      return "conflict";
    case kCommitUnknown:
      return "commit_unknown";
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

}  // namespace calve
