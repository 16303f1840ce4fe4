#pragma once

#include <histedit.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/text.h"

namespace calve::cli {

// Reads lines from the terminal, with editing, history and completion.
class LineEditor {
 public:
  // Returns the words that may replace `word`, which ends at the cursor in `line`.
  using Completer = std::function<Strings(const std::string& line, const std::string& word)>;

  LineEditor(std::string history_file, Completer complete);
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;

  // Returns the line with its newline, "" if a signal has cut it short, and nullopt at the end.
  std::optional<std::string> Read(std::string prompt);
  // Adds an entry to the history, and with `is_saved` also to its file.
  void Remember(const std::string& entry, bool is_saved);

 private:
  using HistoryPtr = std::unique_ptr<History, decltype(&history_end)>;

  static LineEditor& Of(EditLine* editor);
  HistoryPtr LoadHistory() const;
  unsigned char Complete();

  std::string history_file_;
  Completer complete_;
  std::string prompt_;
  HistoryPtr history_{nullptr, history_end};
  std::unique_ptr<EditLine, decltype(&el_end)> editor_{nullptr, el_end};
};

}  // namespace calve::cli
