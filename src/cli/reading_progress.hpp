#pragma once

#include "base/error.hpp"
#include "base/log.hpp"
#include "base/stopwatch.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/pictures/picture_set.hpp"

namespace covey {

/// Shows the reading of many images in the log, and ends it if a stop signal was caught.
inline ReadingListener reading_progress_in(Log& log) {
  const auto progress = [&log, since_line = Stopwatch()](std::string_view activity, Index done,
                                                         Index total) mutable {
    constexpr double kSecondsBetweenLines = 5;
    if (stop_signal() != 0) fail("stopped by a signal; nothing was written");
    enter_phase(Phase::loading, 0);
    if (!log.wants_progress(since_line.seconds() > kSecondsBetweenLines)) return;
    since_line.lap();
    log.progress({std::string(activity), static_cast<double>(done) / static_cast<double>(total),
                  fmt::format("{} of {}", with_commas(done), counted(total, "image"))});
  };
  return {progress, [&log](std::string_view text) { log.warn(text); }};
}

/// For the end of a command's last line.
inline std::string skipped_text(Index files) {
  return files > 0 ? fmt::format("; skipped {}", counted(files, "file")) : "";
}

}  // namespace covey
