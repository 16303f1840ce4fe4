#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace calve::input {

// Replaces each ${NAME} by that environment variable, so a password need not show in `ps`.
std::string ExpandVariables(std::string_view text);

// The secrets among a driver's options. Some drivers repeat them in their messages.
class Secrets {
 public:
  void Add(std::string_view option, const std::string& value);
  // Throws a driver's message with the secrets masked. `state`, the SQLSTATE, may be empty.
  [[noreturn]] void FailRedacted(std::string_view driver, std::string_view state,
                                 std::string_view message) const;

 private:
  Strings secrets_;
};

}  // namespace calve::input
