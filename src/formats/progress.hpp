#pragma once

#include <limits>

#include "formats/attributes.hpp"
#include "objective/outputs.hpp"
#include "objective/tally.hpp"

namespace covey {

/// What --schedule plateau remembers.
struct Plateau {
  double least_badness = std::numeric_limits<double>::infinity();
  Index idle_epochs = 0;  ///< since that was reached, or the rate was last cut
  Index cuts = 0;
};

/// Tells at a glance whether two sets of weights are the same, bit for bit.
struct Fingerprint {
  std::uint32_t checksum = 0;

  static Fingerprint of(const NamedArrays& weights);
  /// Eight hexadecimal digits.
  std::string text() const;
  std::string sentence() const { return "the fingerprint of the weights is " + text(); }
};

/// How far a run has come. With the weights and the optimiser's state it is all of a run's state.
struct Progress {
  Index step = 0;      ///< steps taken
  Index epoch = 0;     ///< epochs finished and scored
  Tallies current;     ///< of the epoch under way
  double seconds = 0;  ///< that its steps have taken
  Tallies train;       ///< of the last finished epoch, as is the validation
  Scores validation;
  bool is_ended = false;  ///< by a callback, so that it is finished whatever its epochs
  Index best_epoch = 0;
  double best_loss = std::numeric_limits<double>::infinity();    ///< in that epoch
  double best_score = std::numeric_limits<double>::quiet_NaN();  ///< that made it the best
  Plateau plateau;
  /// The rates that the script has set, one for each group of parameters. Empty for the schedule's.
  std::vector<double> set_rates;
  // These are not stored.
  Fingerprint fingerprint;  ///< once a launch has ended
  std::optional<double>
      guide_score;  ///< of the last epoch, if other data than the validation's chooses

  /// The last epoch's scores, as `train_NAME` and `val_NAME`. Without validation those are null.
  Json scores_json() const {
    return train.scores().json("train_", kBasicScores).with(validation.counted_json("val_"));
  }
};

/// As a saved model has it, whose outputs are these.
void store(const Progress& progress, const Outputs& outputs, Attributes& attributes);
Progress progress_in(const Attributes& attributes, const Outputs& outputs);

/// Gives all ranks the chief's, but for the score of its guide.
void broadcast(const Group& group, Progress& progress, const Outputs& outputs);

}  // namespace covey
