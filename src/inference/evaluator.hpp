#pragma once

#include <functional>
#include <optional>

#include "compile/network.hpp"
#include "objective/objective.hpp"
#include "runtime/executable.hpp"
#include "runtime/feeder.hpp"

namespace covey {

/// How a network did on a whole data set.
struct Evaluation {
  Tally tally;
  std::shared_ptr<const Scorer> scorer;  ///< which has the details
};

/// Runs a network in evaluation mode over a data set, each sample on exactly one rank.
/// All its calls are collective. Its arguments must outlive it and its results.
class Evaluator {
 public:
  /// `batch` is how many samples a rank takes at a time.
  Evaluator(const Device& device, const Network& network, const Objective& objective,
            const Dataset& data, Index batch);

  /// Nothing if `interrupted` came true on any rank. The loss may be NaN.
  std::optional<Evaluation> try_to_score(const std::function<bool()>& interrupted);
  /// This and `predictions` fail on an output that is NaN, and name its sample.
  std::optional<Evaluation> score(const std::function<bool()>& interrupted);
  Evaluation score();

  /// A row for each sample in the order of the data, on the chief.
  Array predictions();

 private:
  /// Calls `visit(row, its outputs)` for this rank's share, in order.
  using Visit = std::function<void(Index, std::span<double>)>;
  void for_each_sample(const Visit& visit, const std::function<bool()>& interrupted);

  const Group& group_;
  const Objective& objective_;
  const Dataset& data_;
  Index outputs_;  ///< of a sample
  Range share_;
  Index batch_;
  std::optional<Feeder> feeder_;
  std::optional<Inbox> inbox_;
  Tensor output_;
  Executable executable_;
};

}  // namespace covey
