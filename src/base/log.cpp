#include "base/log.hpp"

#include <algorithm>

#include "base/stopwatch.hpp"
#include "base/text.hpp"

namespace covey {

void Log::warn(std::string_view text) { write(warnings_, fmt::format("covey: warning: {}", text)); }

bool Log::wants_progress(bool milestone) const {
  constexpr double kRedrawSeconds = 0.1;
  if (stream_ == nullptr) return false;
  return with_bar_ ? steady_seconds() - bar_drawn_at_ > kRedrawSeconds : milestone;
}

void Log::progress(const ProgressLine& shown) {
  if (!with_bar_) {
    line("{}  {}", shown.title, shown.details);
    return;
  }
  constexpr std::size_t kWidth = 12;
  const auto filled = static_cast<std::size_t>(std::clamp(shown.fraction, 0.0, 1.0) * kWidth);
  // Wrapping is off while the bar is drawn, or a narrow terminal would fill with old bars.
  fmt::print(stream_, "\r\x1b[?7l{} [{:<{}}] {}\x1b[K\x1b[?7h", shown.title,
             std::string(filled, '='), kWidth, shown.details);
  std::fflush(stream_);
  bar_drawn_at_ = steady_seconds();
}

// A log that can no longer be written is no reason to stop training, so failures are ignored.
void Log::write(std::FILE* stream, std::string_view text) {
  if (stream == nullptr) return;
  erase_bar();
  std::fputs(printable(text).append("\n").c_str(), stream);
  std::fflush(stream);
}

void Log::erase_bar() {
  if (std::exchange(bar_drawn_at_, 0) == 0) return;
  std::fputs("\r\x1b[K", stream_);
  std::fflush(stream_);
}

}  // namespace covey
