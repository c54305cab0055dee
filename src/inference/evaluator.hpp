#pragma once

#include <functional>
#include <optional>

#include "formats/snapshot.hpp"
#include "runtime/device.hpp"
#include "runtime/feeder.hpp"
#include "runtime/sequence.hpp"

namespace covey {

/// What a network made of a labelled sample.
struct Guess {
  std::int32_t prediction = 0;
  float probability = 0;  ///< of the prediction
  float loss = 0;
};

/// Runs a network in evaluation mode over a data set, each sample on exactly one rank.
/// All its calls are collective. Its arguments must outlive it.
class Evaluator {
 public:
  /// `batch` is how many samples a rank takes at a time.
  Evaluator(const Device& device, const Network& network, const Dataset& data, Index batch);

  /// The plain cross-entropy and the hits. Nothing if `interrupted` came true on any rank.
  std::optional<Tally> score(const std::function<bool()>& interrupted);
  /// This and `probabilities` fail on an output that is NaN, and name its sample.
  Tally score();
  /// Those of the last score that was whole and finite, in the order of the data, on the chief.
  std::vector<Guess> guesses() const;

  /// (samples, classes) in the order of the data, on the chief.
  Array probabilities();

 private:
  /// Calls `visit(sample, its log-probabilities)` for this rank's share, in order.
  using Visit = std::function<void(Index, std::span<const double>)>;
  void for_each_sample(const Visit& visit, const std::function<bool()>& interrupted);

  const Group& group_;
  const Dataset& data_;
  Index classes_;
  Range share_;
  Index batch_;
  std::optional<Feeder> feeder_;
  std::optional<Inbox> logits_;
  Program program_;
  Buffer arena_;
  Sequence sequence_;
  std::vector<Guess> guesses_;  ///< for this rank's share
};

}  // namespace covey
