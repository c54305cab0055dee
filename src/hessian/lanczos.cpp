#include "hessian/lanczos.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/exact_sum.hpp"

namespace covey {
namespace {

/// Ranks hold whole blocks of so many values, so their number changes no sum.
constexpr Index kBlock = 4096;

Range slice_of(Index size, const Group& group) {
  const auto [begin, end] = Range{0, divide_up(size, kBlock)}.part(group.rank(), group.size());
  return {std::min(size, begin * kBlock), std::min(size, end * kBlock)};
}

template <class T>
ExactSum dot(std::span<const T> a, std::span<const double> b) {
  ExactSum sum;
  for (Index at = 0; at < std::ssize(a); at += kBlock) {
    const auto end = a.begin() + std::min(at + kBlock, std::ssize(a));
    sum += std::transform_reduce(a.begin() + at, end, b.begin() + at, 0.0);
  }
  return sum;
}

void add_multiple(double factor, std::span<const float> x, std::span<double> sum) {
  for (std::size_t i = 0; i < x.size(); ++i) sum[i] += factor * x[i];
}

}  // namespace

Lanczos::Lanczos(const Group& group, Index size, const Random& random)
    : group_(group), size_(size), slice_(slice_of(size, group)), random_(random) {
  append_random();
}

void Lanczos::get(Index index, std::span<double> vector) const {
  std::ranges::fill(vector, 0);
  std::ranges::copy(basis_[index], vector.begin() + slice_.begin);
  group_.sum(vector);
}

void Lanczos::step(std::span<const double> product) {
  std::vector<double> rest(product.begin() + slice_.begin, product.begin() + slice_.end);
  const std::vector<double> column = orthogonalize(rest);
  projection_.insert(projection_.end(), column.begin(), column.end());
  coupling_ = norm(rest);
  if (coupling_ > kProductNoise * std::sqrt(dot<double>(column, column).value())) {
    append(rest, coupling_);
    return;
  }
  // The matrix maps the basis into itself, so only a new start can show more of it.
  coupling_ = 0;
  append_random();
}

// Gram-Schmidt twice: all of a round's sums travel together, and the second mends the first.
std::vector<double> Lanczos::orthogonalize(std::span<double> slice) const {
  std::vector<double> total(basis_.size());
  std::vector<ExactSum> shares(basis_.size());
  for (int round = 0; round < 2 && !basis_.empty(); ++round) {
    for (std::size_t i = 0; i < basis_.size(); ++i) shares[i] = dot<float>(basis_[i], slice);
    group_.sum(ExactSum::digits_of(shares));
    for (std::size_t i = 0; i < basis_.size(); ++i) {
      add_multiple(-shares[i].value(), basis_[i], slice);
      total[i] += shares[i].value();
    }
  }
  return total;
}

double Lanczos::norm(std::span<const double> slice) const {
  ExactSum squares = dot(slice, slice);
  group_.sum(ExactSum::digits_of({&squares, 1}));
  return std::sqrt(squares.value());
}

void Lanczos::append(std::span<const double> slice, double length) {
  const double scale = length > 0 ? 1 / length : 0;
  std::ranges::transform(slice, basis_.emplace_back(slice.size()).begin(),
                         [scale](double value) { return static_cast<float>(value * scale); });
}

// Uniform values, because in a small matrix mere signs can be orthogonal to an eigenvector.
void Lanczos::append_random() {
  const Random random = random_.branch(draws_++);
  std::vector<double> slice(slice_.size());
  for (Index i = 0; i < slice_.size(); ++i) slice[i] = random.uniform(slice_.begin + i) - 0.5;
  orthogonalize(slice);
  append(slice, norm(slice));
}

std::vector<Eigenpair> Lanczos::ritz_pairs() const { return eigenpairs(projection_, steps()); }

double Lanczos::residual(const Eigenpair& pair) const {
  return std::abs(coupling_ * pair.vector.back());
}

// The next step finds the couplings of the kept vectors by itself, as it orthogonalises.
void Lanczos::restart(std::span<const Eigenpair> kept) {
  std::vector<std::vector<float>> old = std::exchange(basis_, {});
  projection_.clear();
  for (const Eigenpair& pair : kept) {
    std::vector<double> slice(slice_.size());
    for (std::size_t i = 0; i < pair.vector.size(); ++i)
      add_multiple(pair.vector[i], old[i], slice);
    projection_.insert(projection_.end(), basis_.size(), 0.0);
    projection_.push_back(pair.value);
    append(slice, 1);
  }
  basis_.push_back(std::move(old.back()));
}

Array Lanczos::gather(Index count) const {
  Array rows{{static_cast<std::size_t>(count), static_cast<std::size_t>(size_)}, {}};
  group_.on_chief([&] { rows.values.reserve(count * size_); });
  for (Index i = 0; i < count; ++i) {
    const std::vector<float> row = group_.gather(basis_[i]);
    rows.values.insert(rows.values.end(), row.begin(), row.end());
  }
  return rows;
}

void Lanczos::save(Bundle& state) const {
  state.arrays["basis"] = gather(std::ssize(basis_));
  state.numbers["projection"] = Numbers::list(projection_);
  state.numbers["lanczos"] =
      Numbers::list({static_cast<double>(basis_.size()), coupling_, static_cast<double>(draws_)});
}

void Lanczos::load(const Bundle& state) {
  const std::vector<double> saved = state.values("lanczos");
  basis_.resize(static_cast<std::size_t>(saved.at(0)));
  coupling_ = saved.at(1);
  draws_ = static_cast<Index>(saved.at(2));
  projection_ = state.values("projection");

  std::vector<float> row(size_);
  for (Index i = 0; i < std::ssize(basis_); ++i) {
    if (group_.is_chief()) {
      std::copy_n(state.arrays.at("basis").values.begin() + i * size_, size_, row.begin());
    }
    group_.broadcast(row);
    basis_[i].assign(row.begin() + slice_.begin, row.begin() + slice_.end);
  }
}

}  // namespace covey
