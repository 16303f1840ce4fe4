#include "cli/prompt.h"

#include <algorithm>
#include <atomic>
#include <csignal>
#include <set>

#include "base/properties.h"
#include "base/threads/interrupt.h"
#include "cli/line_editor.h"

namespace calve::cli {
namespace {

constexpr const char* kHelp =
    "End a statement with a semicolon, as in SHOW TABLES; Tab completes names, and Ctrl-D leaves.";

std::atomic<bool> pressed_ctrl_c = false;

// Returns nullopt if the text ends within a string or a comment.
std::optional<std::vector<Token>> TokensOf(const std::string& text) {
  try {
    return Tokenize(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

// It errs on the safe side: all that such a statement loses is its place in the history file.
bool MayHoldSecret(const std::string& statement) {
  std::string text = Lower(statement);
  std::erase_if(text, [](char c) { return c == '_' || c == '-'; });
  for (const char* word :
       {"secret", "passw", "pwd", "token", "credential", "authoriz", "accesskey", "accountkey",
        "apikey", "privatekey", "encryptionkey", "parquetkey", "sse.key"}) {
    if (Contains(text, word)) return true;
  }
  // A URL may have a password before its host, or a signature in its query.
  return std::ranges::any_of(Split(text, '\''), [](const std::string& part) {
    return part.find_first_of("@?", part.find("://")) != std::string::npos;
  });
}

std::string AsTyped(const std::string& name) {
  const auto tokens = TokensOf(name);
  const bool is_word =
      tokens && tokens->front().kind == Token::kWord && tokens->front().text == name;
  return is_word ? name : Quote(name, '"');
}

// Offers the catalog's tables, and the columns of those that the statement names.
Strings Completions(Catalog& catalog, const std::string& statement, const std::string& word) {
  const std::string text = Lower(statement);
  const std::string qualifier = word.substr(0, word.rfind('.') + 1);
  std::set<std::string> names;
  for (const Namespace& space : catalog.NamespacesFrom({})) {
    const std::string prefix = AsTyped(Join(space, ".")) + ".";
    if (!Contains(text, Lower(prefix)) && !Lower(prefix).starts_with(Lower(word))) continue;
    for (const std::string& view : catalog.ListViews(space)) names.insert(prefix + AsTyped(view));
    for (const std::string& table : catalog.ListTables(space)) {
      const std::string name = prefix + AsTyped(table);
      names.insert(name);
      if (!Contains(text, Lower(name))) continue;
      const Table loaded = catalog.LoadTable({space, table});
      for (const Field& column : loaded.metadata->CurrentSchema().fields) {
        if (qualifier != prefix) names.insert(qualifier + AsTyped(column.name));
      }
    }
  }
  const auto bare = [](std::string name) {
    std::erase(name, '"');
    return Lower(name);
  };
  std::erase_if(names,
                [&](const std::string& name) { return !bare(name).starts_with(bare(word)); });
  return {names.begin(), names.end()};
}

class Prompt {
 public:
  Prompt(sql::Session& session, OutputOptions output, ProgressLine& progress)
      : session_(session),
        output_(std::move(output)),
        progress_(progress),
        editor_(GetVariable("HOME") + "/.calve_history", std::bind_front(&Prompt::Complete, this)) {
    output_.fits_screen = true;
  }

  void Run() {
    Log(kHelp);
    while (const std::optional<std::string> script = ReadScript()) {
      editor_.Remember(*script, !MayHoldSecret(*script));
      Execute(*script);
    }
    if (session_.is_in_transaction()) Log("calve: the open transaction was rolled back");
  }

 private:
  std::optional<std::string> ReadScript() {
    for (typed_.clear();;) {
      pressed_ctrl_c = false;
      CheckInterrupt();
      const std::optional<std::string> line =
          editor_.Read(!typed_.empty()                ? "  ...> "
                       : session_.is_in_transaction() ? "calve*> "
                                                      : "calve> ");
      if (!line) return std::nullopt;
      typed_ = line->empty() ? "" : typed_ + *line;
      std::string script(Trim(typed_));
      for (const char* word : {"exit", "quit", "exit;", "quit;", ".exit", ".quit", "\\q"}) {
        if (EqualsIgnoringCase(script, word)) return std::nullopt;
      }
      if (script.starts_with('.') || script.starts_with('\\') ||
          EqualsIgnoringCase(script, "help")) {
        Log(kHelp);
        typed_.clear();
        continue;
      }
      const auto tokens = TokensOf(script);
      if (tokens && tokens->size() == 1) typed_.clear();
      if (tokens && tokens->size() > 1 && tokens->end()[-2].Is(";")) return script;
    }
  }

  void Execute(const std::string& script) {
    const auto print = [this](const TypedRows& rows) {
      progress_.Clear();
      Print(rows, output_);
      // To stop a query early would end its transaction.
      while (session_.is_in_transaction() && rows.next()) continue;
    };
    const auto start = std::chrono::steady_clock::now();
    progress_.Clear();
    try {
      if (const TypedRows last = session_.Run(script, print); !last.columns.empty()) print(last);
      Log(Format("({:.3f} s)",
                 std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()));
    } catch (const Error& error) {
      progress_.Clear();
      Log(Format("calve: {}", error.what()));
      if (session_.is_in_transaction())
        Log("calve: the transaction has failed; end it with ROLLBACK");
    }
  }

  Strings Complete(const std::string& line, const std::string& word) {
    Strings names;
    TryToCleanUp([&] { names = Completions(*session_.catalog(), typed_ + line, word); });
    return names;
  }

  sql::Session& session_;
  OutputOptions output_;
  ProgressLine& progress_;
  LineEditor editor_;
  std::string typed_;  // The earlier lines of the statement.
};

}  // namespace

void RunPrompt(sql::Session& session, OutputOptions output, ProgressLine& progress) {
  struct sigaction action{};
  action.sa_handler = [](int) { pressed_ctrl_c = true; };
  sigaction(SIGINT, &action, nullptr);
  const InterruptScope scope([] {
    if (pressed_ctrl_c) Fail(kInterrupted, "interrupted");
  });
  Prompt(session, std::move(output), progress).Run();
}

}  // namespace calve::cli
