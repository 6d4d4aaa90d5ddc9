#include "progress_bar.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "words.h"

namespace cowl::cli {
namespace {

constexpr auto kQuietStart = std::chrono::milliseconds(500);
constexpr auto kRedraw = std::chrono::milliseconds(100);
constexpr std::string_view kWipeLine = "\r\x1b[K";
constexpr int64_t kBarWidth = 24;

bool IsCapableTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string Line(const Progress& progress) {
  if (progress.total <= 0)
    return fmt::format("{}: {} {}", progress.phase, WithCommas(progress.done), progress.unit);
  const int64_t done = std::clamp<int64_t>(progress.done, 0, progress.total);
  return fmt::format(
      "{} [{:<{}}] {}%  {} of {} {}", progress.phase, std::string(kBarWidth * done / progress.total, '#'),
      kBarWidth, 100 * done / progress.total, WithCommas(done), WithCommas(progress.total), progress.unit);
}

void Show(const std::string& text) { std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace

ProgressBar::ProgressBar() : on_terminal_(IsCapableTerminal()), next_draw_(Clock::now() + kQuietStart) {}

void ProgressBar::Update(const Progress& progress) {
  if (!on_terminal_) return;
  const std::lock_guard lock(mutex_);
  if (hidden_ || Clock::now() < next_draw_) return;
  next_draw_ = Clock::now() + kRedraw;
  shown_ = true;
  // A line that wraps cannot be wiped.
  Show(std::string(kWipeLine) + Line(progress).substr(0, TerminalWidth() - 1));
}

void ProgressBar::Clear(std::string_view text) {
  const std::lock_guard lock(mutex_);
  Show(std::string(shown_ ? kWipeLine : "").append(text));
  shown_ = false;
}

void ProgressBar::Hide(bool hidden) {
  {
    const std::lock_guard lock(mutex_);
    hidden_ = hidden;
  }
  Clear();
}

}  // namespace cowl::cli
