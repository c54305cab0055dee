#pragma once

#include "formats/origin.hpp"
#include "run/settings.hpp"

/// How a run scales its inputs and its targets. What the user leaves unsaid stays as the weights of
/// --init know it, and a run that has begun keeps what it has stored.
namespace covey {

/// The scaling of one input.
class InputScaling {
 public:
  /// `known` is what the origin says of it, and `own` the model's mean and deviation.
  InputScaling(const TrainSettings& settings, const Description& model, std::size_t input,
               InputDescription known, const Normalization& own);

  /// Settles what the training inputs are divided by, and how they are standardised.
  void settle(InputDescription& input, Dataset& train, bool has_begun) const;
  /// Brings validation data into the range of the training data, or refuses it.
  void match(const InputDescription& input, Dataset& validation) const;
  /// The mean and the deviation that replace the model's, where they are not empty. Collective.
  Normalization normalization(const Group& group, const Dataset& train, bool has_begun) const;
  /// Those that the options give. Refuses lists that do not suit the channels.
  Normalization given(Index channels) const;
  std::optional<Standardize> standardize() const;

 private:
  void inherit(InputDescription& input, Dataset& train) const;
  bool is_given() const;

  const TrainSettings& settings_;
  bool is_side_table_, has_given_scale_, has_own_loss_;
  InputDescription known_;
  Normalization inherited_;  ///< the origin's, unless it has none or the model has its own
};

/// The task, with the origin's scaling of values if it has none of its own.
Task with_inherited_scaling(Task task, const Normalization& known, const TrainSettings& settings);

}  // namespace covey
