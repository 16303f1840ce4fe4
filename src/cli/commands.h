#pragma once

#include <string>
#include <vector>

#include "base/text.h"

// The `calve` program. A *command* is a function that binds its options to variables, has its
// CommandLine (command_line.h) parse them, calls api or a lower folder, and prints the result. A
// *group*, such as `principal`, holds further commands.
//
// main.cc calls RunCommand, and turns an Error into a message and an exit status. Results go to
// stdout or a file through Print (output.h), and everything else to stderr through Log
// (messages.h).
//
// To add a command, write its function in table_commands.cc or service_commands.cc, and add a row
// to the list at the end of that file. Help and shell completion follow from the row and the
// options. The function must do no work before Parse, since it also runs for --help and for
// completion.
namespace calve::cli {

class CommandLine;

// A command, or a group of them.
struct Command {
  std::string name;
  // Declares the command's options, parses them, and does the work. It is null for a group.
  void (*run)(CommandLine&) = nullptr;
  std::string description;
  // The arguments of the example that --help shows.
  std::string example;
  std::vector<Command> members;
};

std::vector<Command> TableCommands();
std::vector<Command> ServiceCommands();

// Runs the command that the words name, or answers --help or --version. Wrong usage is a kUsage.
void RunCommand(const Strings& words);

}  // namespace calve::cli
