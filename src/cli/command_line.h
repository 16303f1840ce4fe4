#pragma once

#include <CLI/CLI.hpp>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "catalog/open.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace calve::cli {

// The arguments of one run. A command binds its options to variables, and then calls Parse.
class CommandLine {
 public:
  CommandLine(const Command& program, Strings words);

  // Runs the command that the words name.
  void Run();

  // The variable's type decides how an option is read. A name without a dash is positional.
  template <class T>
  CLI::Option* Add(const std::string& name, T& value, const std::string& help) {
    return command_->add_option(name, value, help);
  }
  // CLI11 on its own would treat an empty value, as from an unset shell variable, as absent.
  template <class T>
  CLI::Option* Add(const std::string& name, std::optional<T>& value, const std::string& help) {
    return command_->add_option_function<T>(
        name, [&value](const T& given) { value = given; }, help);
  }
  CLI::Option* Add(const std::string& name, std::string& text, const std::string& help);
  CLI::Option* Add(const std::string& name, bool& flag, const std::string& help);
  CLI::Option* Add(const std::string& name, Strings& repeated, const std::string& help);
  // Adds a repeatable option of pairs. `form` shows one in the help, such as KEY=VALUE.
  void AddPairs(const std::string& name, const std::string& form, Properties& pairs,
                const std::string& help);
  // Adds an option whose value `take` parses.
  CLI::Option* AddParsed(const std::string& name,
                         const std::function<void(const std::string&)>& take,
                         const std::string& help);

  // Adds --catalog and --set, which may also come before any command.
  void AddCatalog();
  const catalog::CatalogChoice& catalog() const { return catalog_; }
  // Adds --format, which Print obeys.
  OutputOptions& AddFormat(const Strings& formats = {"table", "csv", "jsonl"});
  void Print(const TypedRows& rows) const { cli::Print(rows, output_); }
  TakeRows Printer() const { return std::bind_front(&CommandLine::Print, this); }

  // Sets the variables. If the user wants help or a completion, prints that and ends the command.
  void Parse();

 private:
  // The command that the words name, and the last option if it still lacks its value.
  struct Position {
    CLI::App* command = nullptr;
    const CLI::Option* lacks_value = nullptr;
  };

  void Declare(CLI::App& app, const Command& command, const std::string& path);
  Position FindPosition();
  [[noreturn]] void FailOnExtra(const std::string& word) const;

  Strings words_;
  // The unfinished word after `words_`, if a shell has asked to complete it.
  std::optional<std::string> partial_word_;
  CLI::App program_;
  std::map<const CLI::App*, const Command*> commands_;
  // The command to which Add adds options.
  CLI::App* command_ = &program_;
  catalog::CatalogChoice catalog_{.environment = storage::SystemEnvironment()};
  OutputOptions output_;
};

CLI::Validator OneOf(const Strings& choices);
CLI::Validator Between(int64_t least, int64_t most);

// The `completion` command. Its scripts list no commands or options, but call `calve __complete`.
void PrintCompletion(CommandLine& line);
// Returns the completions of `prefix`, as a value of `lacks_value` if that is set, or else as a
// word after `command`. Each line is a word, a tab and a description. With no lines, the shell
// offers files.
std::string Complete(const CLI::App& command, const CLI::Option* lacks_value,
                     const std::string& prefix);

}  // namespace calve::cli
