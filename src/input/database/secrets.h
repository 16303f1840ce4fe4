#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace calve::input {

// Replaces each ${NAME} by that environment variable, which keeps it out of `ps`.
std::string WithVariables(std::string_view text);

// The secrets among a driver's options. Some drivers repeat them in their messages.
class Secrets {
 public:
  void Note(std::string_view option, const std::string& value);
  // Throws what a driver said, with its SQLSTATE if it gave one, and without the secrets.
  [[noreturn]] void FailHidden(std::string_view driver, std::string_view state,
                               std::string_view message) const;

 private:
  Strings secrets_;
};

}  // namespace calve::input
