#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace calve {

enum class ErrorKind {
  kUsage,        // The command line is wrong.
  kInvalid,      // A statement, filter, name or value is wrong.
  kUnsupported,  // Valid, but beyond calve.
  kNoSuchTable,
  kNoSuchNamespace,
  kTableExists,
  kNamespaceExists,
  kNamespaceNotEmpty,
  kNoSuchFile,
  kCorrupt,
  kDenied,
  kQuery,  // The source database refused or broke off a query.
  kInterrupted,
  // The rest are worth retrying.
  kNoSpace,
  kUnavailable,
  kTimeout,
  kConflict,       // Another writer came first.
  kCommitUnknown,  // The commit may or may not have landed.
};

// How calve reports every failure but a lack of memory. what() is a sentence for the user.
class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }
  bool retryable() const { return kind_ >= ErrorKind::kNoSpace; }

 private:
  ErrorKind kind_;
};

// A stable name for programs, such as "no_such_table".
std::string_view NameOf(ErrorKind kind);

}  // namespace calve
