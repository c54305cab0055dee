#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string>
#include <string_view>

namespace covey {

/// Where a run stands, for the progress line.
struct ProgressLine {
  std::string title;    ///< "epoch 2/5"
  double fraction = 0;  ///< of that
  std::string details;
};

/// What the chief tells the user. On every other rank it is silent.
class Log {
 public:
  Log() = default;  ///< silent
  Log(std::FILE* stream, bool with_bar, std::FILE* warnings = stderr)
      : stream_(stream), warnings_(warnings), with_bar_(with_bar) {}
  Log(const Log&) = delete;
  Log& operator=(const Log&) = delete;
  ~Log() { erase_bar(); }

  template <class... Args>
  void line(fmt::format_string<Args...> text, Args&&... args) {
    write(stream_, fmt::format(text, std::forward<Args>(args)...));
  }
  /// A line of the banner.
  void fact(std::string_view topic, std::string_view text) { line("{:<8}{}", topic, text); }
  void warn(std::string_view text);
  std::FILE* warnings() const { return warnings_; }

  /// Whether `progress` would show anything now: a bar that is due, or else a line for a milestone.
  bool wants_progress(bool milestone) const;
  void progress(const ProgressLine& shown);

 private:
  void write(std::FILE* stream, std::string_view text);
  void erase_bar();

  std::FILE* stream_ = nullptr;
  std::FILE* warnings_ = nullptr;
  bool with_bar_ = false;
  double bar_drawn_at_ = 0;  ///< zero while no bar shows
};

}  // namespace covey
