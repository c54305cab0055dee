#include "hessian/symmetric.hpp"

#include <Eigen/Eigenvalues>

#include "base/error.hpp"

namespace covey {

std::vector<Eigenpair> eigenpairs(std::span<const double> triangle, std::size_t size) {
  const auto n = static_cast<Eigen::Index>(size);
  Eigen::MatrixXd lower = Eigen::MatrixXd::Zero(n, n);
  auto next = triangle.begin();
  for (Eigen::Index row = 0; row < n; ++row) {
    for (Eigen::Index column = 0; column <= row; ++column) lower(row, column) = *next++;
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(lower);
  if (solver.info() != Eigen::Success) fail("Eigen could not diagonalise the Lanczos matrix");

  std::vector<Eigenpair> pairs;
  for (Eigen::Index i = n - 1; i >= 0; --i) {
    const double* vector = solver.eigenvectors().col(i).data();
    pairs.push_back({solver.eigenvalues()[i], {vector, vector + n}});
  }
  return pairs;
}

}  // namespace covey
