#include "cli/line_editor.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstdlib>

#include "base/fail.h"
#include "cli/text_formats.h"

namespace calve::cli {
namespace {

constexpr int kHistoryEntries = 2000;
constexpr size_t kMostChoices = 100;

bool IsPasting() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0;
}

std::string CommonStart(const Strings& words) {
  std::u32string start = ToCodePoints(words[0]);
  for (const std::string& word : words)
    start.erase(std::ranges::mismatch(start, ToCodePoints(word)).in1, start.end());
  return FromCodePoints(start);
}

}  // namespace

LineEditor::LineEditor(std::string history_file, Completer complete)
    : history_file_(std::move(history_file)), complete_(std::move(complete)) {
  // In any other locale, libedit drops the letters that are not ASCII.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // A bundled ncurses would look only where it was built.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);
  history_ = LoadHistory();
  // The prompt goes to stderr, so that results can be redirected.
  editor_.reset(el_init("calve", stdin, stderr, stderr));
  EditLine* editor = editor_.get();
  el_set(editor, EL_CLIENTDATA, this);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_SIGNAL, 1);
  el_set(editor, EL_HIST, history, history_.get());
  el_set(editor, EL_PROMPT, +[](EditLine* self) { return Of(self).prompt_.data(); });
  el_set(
      editor, EL_ADDFN, "complete", "Complete a name",
      +[](EditLine* self, int) { return Of(self).Complete(); });
  el_set(editor, EL_BIND, "^I", "complete", nullptr);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_set(editor, EL_BIND, "\\e[3~", "ed-delete-next-char", nullptr);
  el_source(editor, nullptr);
}

std::optional<std::string> LineEditor::Read(std::string prompt) {
  prompt_ = std::move(prompt);
  int count = 0;
  if (const char* line = el_gets(editor_.get(), &count)) return line;
  const bool is_cut_short = count < 0 && errno == EINTR;
  std::fputs("\n", stderr);
  return is_cut_short ? std::optional<std::string>("") : std::nullopt;
}

// The file is read again, since another prompt may have added to it. Only its owner can read it.
void LineEditor::Remember(const std::string& entry, bool is_saved) {
  HistEvent event;
  history(history_.get(), &event, H_ENTER, entry.c_str());
  if (!is_saved) return;
  const HistoryPtr saved = LoadHistory();
  history(saved.get(), &event, H_ENTER, entry.c_str());
  history(saved.get(), &event, H_SAVE, history_file_.c_str());
}

LineEditor& LineEditor::Of(EditLine* editor) {
  void* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return *static_cast<LineEditor*>(self);
}

LineEditor::HistoryPtr LineEditor::LoadHistory() const {
  HistoryPtr entries(history_init(), history_end);
  HistEvent event;
  history(entries.get(), &event, H_SETSIZE, kHistoryEntries);
  history(entries.get(), &event, H_SETUNIQUE, 1);
  history(entries.get(), &event, H_LOAD, history_file_.c_str());
  return entries;
}

unsigned char LineEditor::Complete() {
  EditLine* editor = editor_.get();
  const LineInfo& line = *el_line(editor);
  const std::string before(line.buffer, line.cursor);
  const std::string word = before.substr(before.find_last_of(" \t\n(),;=<>+-*/|") + 1);
  // A tab that indents a line or is part of pasted text stays a tab.
  if (Trim(before).empty() || IsPasting()) {
    el_insertstr(editor, "\t");
    return CC_REFRESH;
  }
  Strings choices = complete_({line.buffer, line.lastchar}, word);
  if (choices.empty()) return CC_ERROR;
  if (const std::string start = CommonStart(choices);
      choices.size() == 1 || start.size() > word.size()) {
    el_deletestr(editor, static_cast<int>(ToCodePoints(word).size()));
    el_insertstr(editor, start.c_str());
    return CC_REFRESH;
  }
  if (choices.size() > kMostChoices) {
    choices.resize(kMostChoices);
    choices.emplace_back("…");
  }
  std::fputs(Format("\n{}\n", Printable(Join(choices, "  "))).c_str(), stderr);
  return CC_REDISPLAY;
}

}  // namespace calve::cli
