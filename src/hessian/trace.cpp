// Hutchinson's estimate: for a vector v of random signs, the mean of v . Hv is the trace of H, and
// the mean of one layer's share of that sum is the trace of the layer's block.
#include <cmath>
#include <numeric>

#include "base/spread.hpp"
#include "hessian/study.hpp"

namespace covey {
namespace {

struct Estimate {
  double mean = 0;
  double standard_error = 0;
};

Estimate estimate(const std::vector<double>& draws) {
  const auto [mean, deviation] = spread_of(draws);
  return {mean, deviation / std::sqrt(static_cast<double>(draws.size()))};
}

class Trace final : public Study {
 public:
  explicit Trace(const Subject& subject)
      : wanted_(subject.settings.trace_probes),
        random_(Subject::random(subject.settings.seed, Subject::trace)) {
    for (const HessianProduct::Segment& segment : subject.hessian.segments()) {
      if (names_.empty() || names_.back() != segment.layer) {
        names_.push_back(segment.layer);
        layers_.push_back(segment.range);
      }
      layers_.back().end = segment.range.end;
    }
  }

  bool finished() const override { return probes() == wanted_; }

  ProgressLine progress() const override {
    return {"trace", static_cast<double>(probes()) / static_cast<double>(wanted_),
            fmt::format("{} of {} probes", probes(), wanted_)};
  }

  void ask(std::span<double> vector) const override {
    const Random signs = random_.branch(probes());
    for (std::size_t i = 0; i < vector.size(); ++i) {
      vector[i] = static_cast<double>(2 * signs.below(i, 2) - 1);
    }
  }

  void take(std::span<const double> vector, std::span<const double> product) override {
    for (const auto [begin, end] : layers_) {
      shares_.push_back(std::transform_reduce(vector.begin() + begin, vector.begin() + end,
                                              product.begin() + begin, 0.0));
    }
  }

  void save(Bundle& state) const override { state.numbers["shares"] = Numbers::list(shares_); }
  void load(const Bundle& state) override { shares_ = state.values("shares"); }

  void conclude(Bundle& results) override {
    std::vector<double> traces, errors;
    for (Index layer = 0; layer < std::ssize(layers_); ++layer) {
      const auto [mean, error] = of_layers({layer, layer + 1});
      traces.push_back(mean);
      errors.push_back(error);
    }
    const Estimate total = of_layers({0, std::ssize(layers_)});
    results.numbers["trace"] = Numbers::single(total.mean);
    results.numbers["trace_error"] = Numbers::single(total.standard_error);
    results.strings["layer_names"] = names_;
    results.numbers["layer_traces"] = Numbers::list(traces);
    results.numbers["layer_trace_errors"] = Numbers::list(errors);
  }

 private:
  Index probes() const { return std::ssize(shares_) / std::ssize(layers_); }

  Estimate of_layers(Range layers) const {
    std::vector<double> draws;
    for (auto probe = shares_.begin(); probe != shares_.end(); probe += std::ssize(layers_)) {
      draws.push_back(std::reduce(probe + layers.begin, probe + layers.end));
    }
    return estimate(draws);
  }

  Index wanted_;
  Random random_;
  std::vector<std::string> names_;
  std::vector<Range> layers_;
  std::vector<double> shares_;  ///< (probes, layers)
};

}  // namespace

std::unique_ptr<Study> study_trace(const Subject& subject) {
  return std::make_unique<Trace>(subject);
}

}  // namespace covey
