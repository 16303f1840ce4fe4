#pragma once

#include <string>
#include <string_view>

#include "base/text.h"

namespace CLI {
class App;
}

// The shells' scripts know no command or option. They ask the parser, by `calve __complete WORD…`.
namespace calve::cli {

constexpr std::string_view kCompleteCommand = "__complete";

// For bash, zsh or fish.
std::string_view CompletionScript(std::string_view shell);

// What the last of the words may become: lines of a word, a tab and its description.
// Where there are none, the shell offers files.
std::string Complete(const CLI::App& program, Strings words);

}  // namespace calve::cli
