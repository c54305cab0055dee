// Stochastic Lanczos quadrature. From a random unit vector, m steps give m nodes and weights that
// match the first 2m - 1 moments of the spectrum as that vector sees it; the mean over the vectors
// tends to the density of eigenvalues.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "hessian/lanczos.hpp"
#include "hessian/study.hpp"

namespace covey {
namespace {

class Density final : public Study {
 public:
  explicit Density(const Subject& subject)
      : subject_(subject),
        probes_(subject.settings.density_probes),
        steps_(std::min(subject.settings.density_steps, subject.hessian.size())) {
    start_probe();
  }

  bool finished() const override { return probes_done() == probes_; }

  ProgressLine progress() const override {
    const Index done = std::ssize(nodes_) + lanczos_->steps();
    return {"density", static_cast<double>(done) / static_cast<double>(probes_ * steps_),
            fmt::format("{} of {} steps", done, probes_ * steps_)};
  }

  void ask(std::span<double> vector) const override { lanczos_->get(lanczos_->steps(), vector); }

  void take(std::span<const double> /*vector*/, std::span<const double> product) override {
    lanczos_->step(product);
    if (lanczos_->steps() < steps_) return;
    for (const Eigenpair& pair : lanczos_->ritz_pairs()) {
      nodes_.push_back(pair.value);
      weights_.push_back(pair.vector.front() * pair.vector.front());
    }
    start_probe();
  }

  void save(Bundle& state) const override {
    lanczos_->save(state);
    state.numbers["nodes"] = Numbers::list(nodes_);
    state.numbers["weights"] = Numbers::list(weights_);
  }

  void load(const Bundle& state) override {
    nodes_ = state.values("nodes");
    weights_ = state.values("weights");
    start_probe();
    lanczos_->load(state);
  }

  void conclude(Bundle& results) override {
    constexpr int kPoints = 1001;
    const auto [least, most] = std::ranges::minmax(nodes_);
    const double width = (most > least ? most - least : std::max(1.0, std::abs(most))) / 200;
    std::vector<double> grid, density;
    for (int i = 0; i < kPoints; ++i) {
      grid.push_back(std::lerp(least - 6 * width, most + 6 * width, i / (kPoints - 1.0)));
      density.push_back(smoothed(grid.back(), width));
    }
    const std::vector dims{static_cast<std::size_t>(probes_), static_cast<std::size_t>(steps_)};
    results.numbers["density_nodes"] = {dims, nodes_};
    results.numbers["density_weights"] = {dims, weights_};
    results.numbers["density_grid"] = Numbers::list(grid);
    results.numbers["density"] = Numbers::list(density);
  }

 private:
  Index probes_done() const { return std::ssize(nodes_) / steps_; }

  void start_probe() {
    const Random random = Subject::random(subject_.settings.seed, Subject::density);
    lanczos_.emplace(subject_.group, subject_.hessian.size(), random.branch(probes_done()));
  }

  /// The density at `x`, with a Gaussian of deviation `width` in the place of each node.
  double smoothed(double x, double width) const {
    double sum = 0;
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      sum += weights_[i] * std::exp(-std::pow((x - nodes_[i]) / width, 2) / 2);
    }
    return sum / (static_cast<double>(probes_) * width * std::sqrt(2 * std::numbers::pi));
  }

  Subject subject_;
  Index probes_, steps_;
  std::optional<Lanczos> lanczos_;
  std::vector<double> nodes_, weights_;  ///< (probes, steps)
};

}  // namespace

std::unique_ptr<Study> study_density(const Subject& subject) {
  return std::make_unique<Density>(subject);
}

}  // namespace covey
