#pragma once

#include "exchange/optimization.hpp"
#include "run/optimizer_file.hpp"

namespace covey {

/// Works out what the update needs to know of each step. Its arguments must outlive it.
class Pacer {
 public:
  /// The file, which may be null, has the momenta.
  Pacer(const Optimization& optimization, const OptimizerFile* file, Index steps_per_epoch);

  /// For a step, counted from 0, and one of the groups.
  op::Pace pace(Index step, std::size_t group, double rate);

 private:
  /// NAdam's, over the run's first `steps`.
  struct Product {
    Index steps = 0;
    double value = 1;
  };

  double momentum(Index step, const UpdateGroup& group) const;
  void look_ahead(Index step, std::size_t group, op::Pace& pace);

  const Optimization& optimization_;
  const OptimizerFile* file_;
  Index steps_per_epoch_;
  std::vector<Product> products_;
};

}  // namespace covey
