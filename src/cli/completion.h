#pragma once

#include <string>
#include <string_view>

namespace CLI {
class App;
class Option;
}  // namespace CLI

// Shell completion. The scripts list no commands or options; they call `calve __complete WORD…`.
namespace calve::cli {

constexpr std::string_view kCompleteCommand = "__complete";

// `shell` is bash, zsh or fish.
std::string_view CompletionScript(std::string_view shell);

// Returns the completions of `prefix`, as a value of `lacks_value` if that is set, or else as a
// word after `command`. Each line is a word, a tab and a description. With no lines, the shell
// offers files.
std::string Complete(const CLI::App& command, const CLI::Option* lacks_value,
                     const std::string& prefix);

}  // namespace calve::cli
