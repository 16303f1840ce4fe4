#include "cli/command_line.h"

#include "base/fail.h"
#include "base/file.h"

namespace calve::cli {
namespace {

// Thrown to end a command once its help, version or completions have been printed.
struct Answered : std::exception {};

Strings CommandsOf(const CLI::App& group) {
  Strings names;
  for (const CLI::App* command : group.get_subcommands(nullptr))
    names.push_back(command->get_name());
  return names;
}

}  // namespace

void RunCommand(const Strings& words) {
  Command program{"calve", nullptr, "Apache Iceberg tables with no JVM and no cluster.",
                  R"(--catalog ./warehouse scan shop.orders --filter "total > 100")",
                  TableCommands()};
  for (const Command& command : ServiceCommands()) program.members.push_back(command);
  program.members.push_back({"completion", PrintCompletion,
                             "Print the script that lets a shell complete these commands", "bash"});
  CommandLine(program, words).Run();
}

CommandLine::CommandLine(const Command& program, Strings words)
    : words_(std::move(words)), program_(program.description, program.name) {
  if (words_.size() > 1 && words_[0] == "__complete") {
    partial_word_ = words_.back();
    words_ = Strings(words_.begin() + 1, words_.end() - 1);
    std::erase(words_, "=");  // Bash makes three words of --format=csv.
  }
  program_.set_version_flag("--version", "calve " CALVE_VERSION);
  program_.require_subcommand(0, 1);
  // Examples must stay on one line, to be copied.
  program_.get_formatter()->enable_footer_formatting(false);
  AddCatalog();
  Declare(program_, program, program.name);
}

void CommandLine::Declare(CLI::App& app, const Command& command, const std::string& path) {
  commands_[&app] = &command;
  app.footer(Format("Example:\n  {} {}", path, command.example));
  for (const Command& member : command.members) {
    CLI::App& inner = *app.add_subcommand(member.name, member.description);
    if (!member.members.empty()) inner.require_subcommand(1);
    Declare(inner, member, path + " " + member.name);
  }
}

CommandLine::Position CommandLine::FindPosition() {
  Position position{.command = &program_};
  for (const std::string& word : words_) {
    if (std::exchange(position.lacks_value, nullptr) != nullptr) continue;
    if (CLI::App* inner = position.command->get_subcommand_no_throw(word)) position.command = inner;
    const CLI::Option* option = position.command->get_option_no_throw(word);
    if (option != nullptr && option->nonpositional() && option->get_items_expected_max() > 0)
      position.lacks_value = option;
  }
  return position;
}

void CommandLine::Run() {
  command_ = FindPosition().command;
  try {
    if (const auto run = commands_.at(command_)->run)
      run(*this);
    else
      Parse();
  } catch (const Answered&) {
    return;
  }
}

void CommandLine::Parse() {
  if (partial_word_) {
    File::ForWriting("-").Write(Complete(*command_, FindPosition().lacks_value, *partial_word_));
    throw Answered{};
  }
  try {
    program_.parse(Strings(words_.rbegin(), words_.rend()));
  } catch (const CLI::Success& answer) {
    program_.exit(answer);
    throw Answered{};
  } catch (const CLI::ExtrasError&) {
    FailOnExtra(program_.remaining(true).at(0));
  } catch (const CLI::ParseError& error) {
    Fail(kUsage, "{}; see --help", error.what());
  }
  if (commands_.at(command_)->run == nullptr || !command_->parsed())
    Fail(kUsage, "name a command: {}; see --help", Join(CommandsOf(program_), ", "));
}

// The message shows only the part before any '=', as the value may be a secret.
void CommandLine::FailOnExtra(const std::string& word) const {
  const std::string name = Split(word, '=')[0];
  if (command_ == &program_)
    Fail(kUsage, "there is no command '{}'{}", name, Suggestion(name, CommandsOf(program_)));
  if (!word.starts_with('-'))
    Fail(kUsage, "there are too many arguments; put text with spaces in quotes");
  Strings options;
  for (const CLI::Option* option : command_->get_options()) {
    if (option->nonpositional()) options.push_back(option->get_name());
  }
  Fail(kUsage, "there is no option {}{}", name, Suggestion(name, options));
}

// An unset shell variable must not choose the default, such as another catalog.
CLI::Option* CommandLine::Add(const std::string& name, std::string& text, const std::string& help) {
  return command_->add_option(name, text, help)->check([](const std::string& given) {
    return given.empty() ? "the value is empty" : "";
  });
}

CLI::Option* CommandLine::Add(const std::string& name, bool& flag, const std::string& help) {
  return command_->add_flag(name, flag, help);
}

CLI::Option* CommandLine::Add(const std::string& name, Strings& repeated, const std::string& help) {
  CLI::Option* option = command_->add_option(name, repeated, help);
  return option->allow_extra_args(!option->nonpositional());
}

void CommandLine::AddPairs(const std::string& name, const std::string& form, Properties& pairs,
                           const std::string& help) {
  const auto take = [name, form, &pairs](const Strings& given) {
    for (const std::string& pair : given) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos || equals == 0) Fail(kUsage, "{} takes {}", name, form);
      pairs[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  };
  command_->add_option_function<Strings>(name, take, help)
      ->type_name(form)
      ->allow_extra_args(false);
}

CLI::Option* CommandLine::AddParsed(const std::string& name,
                                    const std::function<void(const std::string&)>& take,
                                    const std::string& help) {
  return command_->add_option_function<std::string>(name, take, help);
}

void CommandLine::AddCatalog() {
  Add("--catalog", catalog_.catalog,
      "A directory, a URI, or a name from .pyiceberg.yaml [./warehouse]");
  AddPairs("--set", "KEY=VALUE", catalog_.properties,
           "A catalog or storage property, under its PyIceberg name");
}

OutputOptions& CommandLine::AddFormat(const Strings& formats) {
  Add("--format", output_.format, "How to print the result [table]")->transform(OneOf(formats));
  return output_;
}

CLI::Validator OneOf(const Strings& choices) { return CLI::IsMember(choices, CLI::ignore_case); }

CLI::Validator Between(int64_t least, int64_t most) {
  return CLI::Range(least, most).description("");
}

}  // namespace calve::cli
