#pragma once

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/read_options.hpp"

namespace covey {

/// Shows a long reading in the log.
inline ReadingProgress reading_progress_in(Log& log) {
  return [&log, since_line = std::make_shared<Stopwatch>()](std::string_view activity, Index done,
                                                            Index total) {
    constexpr double kSecondsBetweenLines = 5;
    enter_phase(Phase::loading, 0);
    if (!log.wants_progress(since_line->seconds() > kSecondsBetweenLines)) return;
    since_line->lap();
    log.progress({std::string(activity), static_cast<double>(done) / static_cast<double>(total),
                  fmt::format("{} of {}", with_commas(done), counted(total, "sample"))});
  };
}

/// The same, which also ends the work once a signal has asked for that.
inline ReadingProgress until_stopped(const ReadingProgress& show) {
  return [show](std::string_view activity, Index done, Index total) {
    if (stop_signal() != 0) fail("stopped by a signal; nothing was written");
    show(activity, done, total);
  };
}

/// For the end of a command's last line.
inline std::string skipped_text(Index files) {
  return files > 0 ? fmt::format("; skipped {}", counted(files, "file")) : "";
}

}  // namespace covey
