#pragma once

#include "base/random.hpp"
#include "cluster/group.hpp"
#include "hdf5/bundle.hpp"
#include "hessian/symmetric.hpp"

namespace covey {

/// Below this share of a matrix's norm, float32 products hold only rounding.
inline constexpr double kProductNoise = 1e-6;

/// The Lanczos process with full reorthogonalisation, for a symmetric matrix that its caller
/// multiplies by. Each rank keeps one slice of every basis vector, in float32 like the products;
/// sums are float64. Calls that take or give whole vectors are collective.
class Lanczos {
 public:
  /// Starts from a random vector, the same on any number of ranks. Collective.
  Lanczos(const Group& group, Index size, const Random& random);

  /// How many basis vectors have been multiplied.
  Index steps() const { return std::ssize(basis_) - 1; }

  /// Basis vector `index`, on every rank. The next to be multiplied is number `steps()`.
  void get(Index index, std::span<double> vector) const;
  /// Takes the matrix times that one.
  void step(std::span<const double> product);

  /// The eigenpairs of the matrix projected on the basis, the largest first. Their vectors are
  /// coordinates in the basis.
  std::vector<Eigenpair> ritz_pairs() const;
  /// What |H v - value v| would be for one of them, if the products were exact.
  double residual(const Eigenpair& pair) const;
  /// A thick restart: the vectors of these Ritz pairs replace the multiplied part of the basis.
  void restart(std::span<const Eigenpair> kept);

  /// The first `count` basis vectors as rows, on the chief.
  Array gather(Index count) const;

  /// Both are collective, and use the bundle's arrays only on the chief.
  void save(Bundle& state) const;
  void load(const Bundle& state);

 private:
  /// Takes the basis out of a slice, and returns how much of each vector that was.
  std::vector<double> orthogonalize(std::span<double> slice) const;
  double norm(std::span<const double> slice) const;
  void append(std::span<const double> slice, double length);
  void append_random();

  const Group& group_;
  Index size_;
  Range slice_;
  Random random_;
  std::vector<std::vector<float>> basis_;
  std::vector<double> projection_;  ///< as `eigenpairs` takes it
  double coupling_ = 0;             ///< of the last product to the next basis vector
  Index draws_ = 0;                 ///< random vectors so far
};

}  // namespace covey
