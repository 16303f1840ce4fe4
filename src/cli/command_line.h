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

// What a command sees of its command line. It binds its options to variables, and calls Parse.
class CommandLine {
 public:
  CommandLine(const Command& program, Strings words);

  // Runs the command that the words name.
  void Run();

  // The variable's type says how an option is read. A name without a dash is a positional one.
  template <class T>
  CLI::Option* Add(const std::string& name, T& value, const std::string& help) {
    return command_->add_option(name, value, help);
  }
  // CLI11 would take an empty value, as of an unset shell variable, for no option at all.
  template <class T>
  CLI::Option* Add(const std::string& name, std::optional<T>& value, const std::string& help) {
    return command_->add_option_function<T>(
        name, [&value](const T& given) { value = given; }, help);
  }
  CLI::Option* Add(const std::string& name, std::string& text, const std::string& help);
  CLI::Option* Add(const std::string& name, bool& flag, const std::string& help);
  CLI::Option* Add(const std::string& name, Strings& repeated, const std::string& help);
  // `form` is how a pair looks, such as KEY=VALUE.
  void AddPairs(const std::string& name, const std::string& form, Properties& pairs,
                const std::string& help);
  // For a value that `take` parses itself.
  CLI::Option* AddParsed(const std::string& name,
                         const std::function<void(const std::string&)>& take,
                         const std::string& help);

  // --catalog and --set, which may also stand before any command.
  void AddCatalog();
  const catalog::CatalogChoice& catalog() const { return catalog_; }
  OutputOptions& AddFormat(const Strings& formats = {"table", "csv", "jsonl"});

  // Sets the variables. It ends the command instead if the user wants help or a completion.
  void Parse();

 private:
  // Where the words lead: to a command, and perhaps to an option that still lacks its value.
  struct Position {
    CLI::App* command = nullptr;
    const CLI::Option* lacks_value = nullptr;
  };

  void Declare(CLI::App& app, const Command& command, const std::string& path);
  Position Follow();
  [[noreturn]] void FailOnExtra(const std::string& word) const;

  Strings words_;
  // The word after them, if a shell wants it completed.
  std::optional<std::string> begun_;
  CLI::App program_;
  std::map<const CLI::App*, const Command*> commands_;
  // The one that options are added to.
  CLI::App* command_ = &program_;
  catalog::CatalogChoice catalog_{.environment = storage::SystemEnvironment()};
  OutputOptions output_;
};

CLI::Validator OneOf(const Strings& choices);
CLI::Validator Between(int64_t least, int64_t most);

}  // namespace calve::cli
