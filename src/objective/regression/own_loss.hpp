#pragma once

#include "objective/regression/regression.hpp"

namespace covey {

/// An output whose mean is the loss. Whatever that is held against is among the model's inputs.
class OwnLoss final : public Regression {
 public:
  using Regression::Regression;

  /// Zeros, which only give the loss its samples.
  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;
};

}  // namespace covey
