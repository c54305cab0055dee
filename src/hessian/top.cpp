// The largest eigenvalues and their vectors, by Lanczos with thick restarts.
#include <algorithm>
#include <cmath>

#include "hessian/lanczos.hpp"
#include "hessian/study.hpp"

namespace covey {
namespace {

/// An eigenvector's sign is arbitrary. This fixes it: the largest element is positive.
void orient(Array& vectors) {
  const std::size_t size = vectors.dims[1];
  for (std::size_t first = 0; first < vectors.values.size(); first += size) {
    const std::span<float> row(&vectors.values[first], size);
    if (std::ranges::max(row) >= -std::ranges::min(row)) continue;
    for (float& value : row) value = -value;
  }
}

/// It first searches, until Lanczos's own estimates of the residuals are small. Those know nothing
/// of rounding, so it then measures each residual with one more product.
class Top final : public Study {
 public:
  explicit Top(const Subject& subject)
      : settings_(subject.settings),
        size_(subject.hessian.size()),
        count_(*settings_.top),
        capacity_(count_ + std::max<Index>(count_, 35)),
        lanczos_(subject.group, size_, Subject::random(settings_.seed, Subject::top)) {}

  bool finished() const override { return std::ssize(residuals_) == count_; }

  ProgressLine progress() const override {
    const Index done = searching() ? settled_ : std::ssize(residuals_);
    return {searching() ? "eigenvalues" : "residuals",
            static_cast<double>(done) / static_cast<double>(count_),
            fmt::format("{} of {} done", done, count_)};
  }

  void ask(std::span<double> vector) const override {
    lanczos_.get(searching() ? lanczos_.steps() : std::ssize(residuals_), vector);
  }

  void take(std::span<const double> vector, std::span<const double> product) override {
    if (searching()) return search(product);
    const double value = values_[residuals_.size()];
    double squares = 0;
    for (Index i = 0; i < size_; ++i) squares += std::pow(product[i] - value * vector[i], 2);
    residuals_.push_back(std::sqrt(squares));
  }

  void save(Bundle& state) const override {
    lanczos_.save(state);
    state.numbers["values"] = Numbers::list(values_);
    state.numbers["measured"] = Numbers::list(residuals_);
    state.numbers["search"] = Numbers::list({static_cast<double>(steps_), norm_});
  }

  void load(const Bundle& state) override {
    lanczos_.load(state);
    values_ = state.values("values");
    residuals_ = state.values("measured");
    steps_ = static_cast<Index>(state.values("search").at(0));
    norm_ = state.values("search").at(1);
  }

  void conclude(Bundle& results) override {
    results.numbers["eigenvalues"] = Numbers::list(values_);
    results.numbers["residuals"] = Numbers::list(residuals_);
    orient(results.arrays["eigenvectors"] = lanczos_.gather(count_));
    for (Index i = 0; i < count_; ++i) {
      results.integers["converged"].push_back(residuals_[i] <= allowed(values_[i]) ? 1 : 0);
    }
  }

 private:
  bool searching() const { return values_.empty(); }

  /// The residual that passes. Near zero, no relative tolerance could be met.
  double allowed(double value) const {
    return std::max(settings_.tolerance * std::abs(value), 2 * kProductNoise * norm_);
  }

  void search(std::span<const double> product) {
    lanczos_.step(product);
    if (++steps_ < count_) return;
    const std::vector<Eigenpair> pairs = lanczos_.ritz_pairs();
    const auto wanted = std::span(pairs).first(count_);
    norm_ = std::max({norm_, pairs.front().value, -pairs.back().value});
    // The margin leaves room for rounding in the residuals that will be measured.
    settled_ = std::ranges::count_if(wanted, [&](const Eigenpair& pair) {
      return lanczos_.residual(pair) <= allowed(pair.value) / 2;
    });
    if (settled_ == count_ || lanczos_.steps() == size_ || steps_ >= settings_.max_steps) {
      lanczos_.restart(wanted);
      for (const Eigenpair& pair : wanted) values_.push_back(pair.value);
    } else if (lanczos_.steps() == capacity_) {
      lanczos_.restart(std::span(pairs).first((count_ + capacity_) / 2));
    }
  }

  const HessianSettings& settings_;
  Index size_, count_, capacity_;
  Lanczos lanczos_;
  Index steps_ = 0;
  Index settled_ = 0;
  double norm_ = 0;  ///< the Hessian's, as far as it has shown
  std::vector<double> values_, residuals_;
};

}  // namespace

std::unique_ptr<Study> study_top(const Subject& subject) { return std::make_unique<Top>(subject); }

}  // namespace covey
