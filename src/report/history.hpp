#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/json.hpp"
#include "objective/scores.hpp"
#include "page/page.hpp"

namespace covey {

/// What the chief of a run spends its time on. Beside a GPU it feeds and waits instead of computing
/// and exchanging.
enum class TimeUse : std::uint8_t {
  loading,
  planning,
  computing,
  exchanging,
  feeding,
  waiting,
  validating,
  saving
};
inline constexpr std::array kTimeUseNames{"loading", "planning", "computing",  "exchanging",
                                          "feeding", "waiting",  "validating", "saving"};
using SecondsByUse = std::array<double, kTimeUseNames.size()>;

/// A run as the events of its metrics and its journal tell it.
struct History {
  struct Epoch {
    Index number = 0;
    Index step = 0;
    Scores train, validation;
    double images_per_second = 0;
    std::optional<double> guide_score;
  };
  struct Launch {
    Index step = 0;    ///< that it went on from
    Index epochs = 0;  ///< that it aimed for
    std::string task;  ///< the model and the data, in words
    std::string machine;
  };

  Index step = 0;             ///< the last that it knows of
  Index steps_per_epoch = 0;  ///< zero if that is unknown
  std::vector<Point> losses;  ///< of the logged steps
  std::vector<Point> rates;
  std::vector<Epoch> epochs;
  bool is_ended = false;           ///< by a callback
  std::optional<Scores> restored;  ///< of the model, if its weights are not the last epoch's
  std::vector<Launch> launches;
  SecondsByUse seconds{};
  Index timed_steps = 0;    ///< those that `seconds` covers
  std::string divergence;   ///< the message, if that is how the last launch ended
  std::string fingerprint;  ///< of the weights, if it ended otherwise

  std::string scored_on = "validation";  ///< what the data that it is scored on is called

  /// Passes over an event that it does not know.
  void add(const Json& event);

  /// One value of each epoch, over the epoch's number.
  std::vector<Point> curve(const std::function<double(const Epoch&)>& value) const;
  std::vector<Point> curve(Scores Epoch::* split, const ScoreKind& kind) const;
  /// The first with the best of this score in validation, or null.
  const Epoch* best_epoch(const ScoreKind& kind) const;
  /// Those that some epoch has, in training or validation.
  std::vector<ScoreKind> kinds() const;
  double total_seconds() const;
};

enum class RunStatus : std::uint8_t {
  finished,
  unfinished,
  diverged,
  failed,
  waiting,
  stopped,
  skipped
};
std::string status_text(RunStatus status);

/// What a run folder says of its run, short of the weights.
struct RunRecord {
  std::vector<page::Setting> settings;
  History history;
  Index epochs = 0;  ///< that it aims for
  std::optional<ScoreKind> monitor;
  bool finished = false;
  bool has_report = false;
  bool has_best = false;  ///< whether any data was allowed to pick an epoch

  /// That of best.h5, or null.
  const History::Epoch* best_epoch() const;
  /// One of the first three.
  RunStatus status() const;
};

}  // namespace covey
