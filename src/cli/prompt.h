#pragma once

#include "cli/messages.h"
#include "cli/output.h"
#include "sql/session.h"

namespace calve::cli {

// Reads statements from the terminal and runs them, until the user ends the input.
void RunPrompt(sql::Session& session, OutputOptions output, ProgressLine& progress);

}  // namespace calve::cli
