#include "base/fail.h"
#include "base/file.h"
#include "cli/command_line.h"

namespace calve::cli {
namespace {

constexpr std::string_view kBash = R"sh(_calve() {
  mapfile -t COMPREPLY < <(calve __complete "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" | cut -f1)
}
complete -o default -F _calve calve
)sh";

constexpr std::string_view kZsh = R"sh(#compdef calve
_calve() {
  local -a found=(${(f)"$(calve __complete "${(@)words[2,CURRENT-1]}" "$PREFIX")"})
  found=("${(@)found/$'\t'/:}")
  _describe calve found || _files
}
if [[ $funcstack[1] == _calve ]]; then _calve; else compdef _calve calve; fi
)sh";

constexpr std::string_view kFish = R"sh(function __calve
    set -l last (commandline -ct)
    set -g __calve_found (calve __complete (commandline -opc)[2..] "$last")
    set -q __calve_found[1]
end
complete -c calve -n __calve -f -a '(string join \n -- $__calve_found)'
)sh";

// CLI11 exposes an option's choices only in the name of its type, as in "TEXT:{csv,jsonl}".
Strings ChoicesOf(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const size_t open = type.find('{');
  if (open == std::string::npos) return {};
  return Split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

}  // namespace

void PrintCompletion(CommandLine& line) {
  std::string shell;
  line.Add("SHELL", shell, "The shell")
      ->check(CLI::IsMember(Strings{"bash", "zsh", "fish"}))
      ->required();
  line.Parse();
  File::ForWriting("-").Write(shell == "bash" ? kBash : shell == "zsh" ? kZsh : kFish);
}

std::string Complete(const CLI::App& command, const CLI::Option* lacks_value,
                     const std::string& prefix) {
  std::string lines;
  const auto offer = [&](const std::string& word, const std::string& description) {
    if (word.starts_with(prefix)) lines += Format("{}\t{}\n", word, description);
  };
  for (const CLI::Option* option : command.get_options()) {
    if (lacks_value != nullptr ? option == lacks_value : !option->nonpositional()) {
      for (const std::string& choice : ChoicesOf(*option)) offer(choice, "");
    } else if (lacks_value == nullptr && prefix.starts_with('-')) {
      offer(option->get_name(), option->get_description());
    }
  }
  for (const CLI::App* inner : command.get_subcommands(nullptr)) {
    if (lacks_value == nullptr) offer(inner->get_name(), inner->get_description());
  }
  return lines;
}

}  // namespace calve::cli
