#pragma once

#include "cli/commands.h"

namespace calve::cli {

using Command = void (*)(const Arguments&);

// Returns nullptr once it has answered --help or --version itself. Wrong usage is a kUsage.
Command ParseCommandLine(int count, char** words, Arguments& arguments);

}  // namespace calve::cli
