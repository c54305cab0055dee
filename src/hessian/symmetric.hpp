#pragma once

#include <span>
#include <vector>

namespace covey {

struct Eigenpair {
  double value = 0;
  std::vector<double> vector;
};

/// All eigenpairs of a small symmetric matrix, the algebraically largest first. `triangle` holds
/// each column in turn, from its top to the diagonal.
std::vector<Eigenpair> eigenpairs(std::span<const double> triangle, std::size_t size);

}  // namespace covey
