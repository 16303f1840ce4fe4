#include "cli/messages.h"

#include <unistd.h>

#include <cstdio>

#include "base/fail.h"
#include "cli/text_formats.h"

namespace calve::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{100};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

void Log(std::string_view line) { std::fputs((Printable(line) + "\n").c_str(), stderr); }

ProgressLine::ProgressLine() : enabled_(isatty(STDERR_FILENO) != 0) {}

void ProgressLine::Update(int64_t rows, std::optional<double> done) {
  const Clock::time_point now = Clock::now();
  if (!enabled_ || (now - drawn_ < kRedrawInterval && done != 1.0)) return;
  drawn_ = now;
  shown_ = true;
  const double seconds = std::chrono::duration<double>(now - start_).count();
  const std::string percent = done ? Format(", {:.0f}%", *done * 100) : "";
  std::fputs(Format("{}{} rows in {:.1f} s{}", kEraseLine, rows, seconds, percent).c_str(), stderr);
}

void ProgressLine::Clear() {
  if (std::exchange(shown_, false)) std::fputs(kEraseLine, stderr);
  start_ = Clock::now();
}

}  // namespace calve::cli
