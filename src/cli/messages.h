#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

// What goes to stderr.
namespace calve::cli {

// Writes a line, with its control characters escaped.
void Log(std::string_view line);

// One line that is redrawn as rows go by, if stderr is a terminal.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { Clear(); }

  void Update(int64_t rows, std::optional<double> done);
  // Erases the line, and restarts the clock.
  void Clear();

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool shown_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point drawn_;
};

}  // namespace calve::cli
