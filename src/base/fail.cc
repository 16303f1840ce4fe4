#include "base/fail.h"

#include <simdjson.h>

#include <cerrno>

#include "base/json.h"

namespace calve::inline base {
namespace {

ErrorKind KindOfErrno(int code) {
  const auto is = [&](auto... codes) { return ((code == codes) || ...); };
  if (is(ENOENT)) return kNoSuchFile;
  if (is(EACCES, EPERM, EROFS)) return kDenied;
  if (is(ENOSPC, EDQUOT, EFBIG)) return kNoSpace;
  return is(EISDIR, ENOTDIR, EEXIST, ELOOP, ENAMETOOLONG) ? kInvalid : kUnavailable;
}

}  // namespace

std::string FormatArguments(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string ParseFault(const std::exception& error) {
  const std::string_view text = error.what();
  if (const auto* json = dynamic_cast<const Json::exception*>(&error)) {
    constexpr int kKeyNotFound = 403;  // Its text has the key in quotes.
    if (json->id != kKeyNotFound) return "a value in its JSON has the wrong type or size";
    return Format("it lacks the member {}'",
                  text.substr(0, text.rfind('\'')).substr(text.find('\'')));
  }
  if (const auto* json = dynamic_cast<const simdjson::simdjson_error*>(&error)) {
    if (json->error() == simdjson::MEMALLOC) throw std::bad_alloc();  // No fault of the document.
    return "it is not JSON of the expected form";
  }
  return "its contents do not follow their format";
}

std::string UnexpectedFault(const std::exception& error) {
  if (dynamic_cast<const Error*>(&error) != nullptr) return error.what();
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr) return "out of memory";
  if (dynamic_cast<const Json::exception*>(&error) != nullptr)
    return "a reply or file is not as its specification says: " + ParseFault(error);
  // This is a bug, of which the library's text is the only trace.
  return Format("an unexpected failure ({})", error.what());
}

void FailWithErrno(std::string_view action, std::string_view path) {
  const int code = errno;
  Fail(KindOfErrno(code), "cannot {} {}: {}", action, path, std::generic_category().message(code));
}

}  // namespace calve::inline base
