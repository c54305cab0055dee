#pragma once

#include "data/dataset.hpp"
#include "objective/task.hpp"

namespace covey {

/// What the samples of a split are, for the log.
class Census {
 public:
  Census() = default;
  /// Collective.
  Census(const Group& group, const Task& task, const Dataset& data);

  /// "300 of 12x12x3, values 0 to 239, divided by 255; in each class 100, 100, 100"
  const std::string& text() const { return text_; }

  /// For the census of the training data: a warning of classes that only `validation` has. If that
  /// lacks others too, the two seem to be labelled differently, which must be `accepted`. That is
  /// null where they are parts of one array.
  std::optional<std::string> doubt_of_classes(const Task& task, const Census& validation,
                                              const Accepted* accepted) const;

 private:
  std::string name_, text_;
  std::vector<double> counts_;  ///< of each class, if they are complete
};

}  // namespace covey
