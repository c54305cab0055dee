#pragma once

#include <cmath>

#include "kernels/pointwise.hpp"
#include "kernels/portable/values.hpp"
#include "kernels/sample_ops.hpp"
#include "kernels/update_rule.hpp"

/// The losses and their gradients. Those are computed in dual numbers, so that the Hessian needs no
/// formulas of its own.
namespace covey::portable {

/// A number and its tangent.
struct Dual {
  double value = 0, tangent = 0;

  COVEY_PORTABLE friend Dual operator+(Dual a, Dual b) {
    return {a.value + b.value, a.tangent + b.tangent};
  }
  COVEY_PORTABLE friend Dual operator-(Dual a, Dual b) {
    return {a.value - b.value, a.tangent - b.tangent};
  }
  COVEY_PORTABLE friend Dual operator*(Dual a, Dual b) {
    return {a.value * b.value, a.tangent * b.value + a.value * b.tangent};
  }
  COVEY_PORTABLE friend Dual operator*(Dual a, double b) { return {a.value * b, a.tangent * b}; }
  COVEY_PORTABLE Dual inverse() const {
    const double result = 1 / value;
    return {result, -tangent * result * result};
  }
};

/// A network's outputs and their targets, run by run.
template <class Values>
struct Judged {
  Index pixels = 0, channels = 0, runs = 0;
  bool have_sigmoids = false;
  Values y, ty, targets;
  const double* sample_weights = nullptr;
  bool has_weight_maps = false;

  template <class Operation>
  static Judged of(const Operation& o) {
    return {o.shape.pixels,
            o.shape.channels,
            o.shape.runs(),
            o.shape.have_sigmoids,
            o.y,
            o.ty,
            o.targets,
            o.sample_weights.template data<double>(),
            o.sample_weights.size > o.shape.batch};
  }

  /// Calls `visit(index of a pixel's first output)`.
  template <class Visit>
  COVEY_PORTABLE void for_each_pixel(Index run, const Visit& visit) const {
    const Index sample = run / runs * pixels, part = run % runs;
    for (Index pixel = part * pixels / runs; pixel < (part + 1) * pixels / runs; ++pixel) {
      visit((sample + pixel) * channels);
    }
  }

  /// Of the sample or the pixel that has output i.
  COVEY_PORTABLE double weight(Index i) const {
    if (sample_weights == nullptr) return 1;
    return sample_weights[i / (has_weight_maps ? channels : pixels * channels)];
  }
  COVEY_PORTABLE bool is_ignored(Index i) const { return std::isnan(targets[i]); }
  COVEY_PORTABLE double tangent(Index i) const { return ty ? ty[i] : 0; }
  COVEY_PORTABLE Dual sigmoid(Index i) const {
    const auto [p, rest] = op::formula::logistic(y[i]);
    return {p, p * rest * tangent(i)};
  }

  /// The class that a pixel's targets favour, where a single output stands for two.
  COVEY_PORTABLE Index class_of(Index first) const {
    if (channels == 1) return targets[first] > 0.5 ? 1 : 0;
    Index likeliest = 0;
    for (Index c = 1; c < channels; ++c) {
      if (is_ignored(first + likeliest) || targets[first + c] > targets[first + likeliest])
        likeliest = c;
    }
    return likeliest;
  }
};

/// Of one pixel's outputs.
template <class Values>
class Softmax {
 public:
  COVEY_PORTABLE Softmax(const Judged<Values>& all, Index first) : all_(all), first_(first) {
    for (Index c = 1; c < all.channels; ++c) {
      if (all.y[first + c] > all.y[first + likeliest]) likeliest = c;
    }
    largest_ = all.y[first + likeliest];
    for (Index c = 0; c < all.channels; ++c) {
      const double odds = exponential(c);
      if (c < kKept) kept_[c] = odds;
      total_ += odds;
      mean_tangent_ += odds * all.tangent(first + c);
    }
    share_ = 1 / total_;
    mean_tangent_ *= share_;
  }

  Index likeliest = 0;

  COVEY_PORTABLE Dual operator[](Index c) const {
    const double p = (c < kKept ? kept_[c] : exponential(c)) * share_;
    return {p, p * (all_.tangent(first_ + c) - mean_tangent_)};
  }
  /// The logarithm of a probability is its shifted output, less `log_total`.
  COVEY_PORTABLE NumberOf<Values> shifted(Index c) const { return all_.y[first_ + c] - largest_; }
  COVEY_PORTABLE double log_total() const { return std::log(total_); }

 private:
  /// Masks have few classes and many pixels, so for them nothing is computed twice.
  static constexpr Index kKept = 16;

  COVEY_PORTABLE double exponential(Index c) const { return std::exp(shifted(c)); }

  const Judged<Values>& all_;
  Index first_;
  NumberOf<Values> largest_ = 0;
  double total_ = 0, share_ = 0, mean_tangent_ = 0;
  double kept_[kKept];
};

/// A piece of work is a run.
template <class Values>
struct Overlaps {
  Index batch = 0;
  Judged<Values> all;
  double* sums = nullptr;

  COVEY_PORTABLE Index threads() const { return batch * all.runs; }

  COVEY_PORTABLE void operator()(Index run) const {
    double* mine = sums + run * all.channels * op::Overlaps::kSums;
    for (Index i = 0; i < all.channels * op::Overlaps::kSums; ++i) mine[i] = 0;
    all.for_each_pixel(run, [&](Index first) {
      if (all.have_sigmoids) {
        for (Index c = 0; c < all.channels; ++c) add(mine, first, c, all.sigmoid(first + c));
      } else if (!all.is_ignored(first)) {
        const Softmax<Values> softmax(all, first);
        for (Index c = 0; c < all.channels; ++c) add(mine, first, c, softmax[c]);
      }
    });
  }

  COVEY_PORTABLE void add(double* mine, Index first, Index c, Dual p) const {
    if (all.is_ignored(first + c)) return;
    const double t = all.targets[first + c], weight = all.has_weight_maps ? all.weight(first) : 1;
    double* four = mine + c * op::Overlaps::kSums;
    four[0] += weight * p.value * t;
    four[1] += weight * (p.value + t);
    four[2] += weight * p.tangent * t;
    four[3] += weight * p.tangent;
  }
};

template <class Values>
Overlaps<Values> work_for(const op::Overlaps& o) {
  return {o.shape.batch, Judged<Values>::of(o), o.sums.data<double>()};
}

/// The soft Dice coefficient of one sample and class.
struct Dice {
  static constexpr double kSmoothing = 1e-5;  // so that a class that is rightly absent scores 1

  Dual over_total, coefficient;

  COVEY_PORTABLE explicit Dice(const double* four)
      : over_total(Dual{four[1] + kSmoothing, four[3]}.inverse()),
        coefficient(Dual{2 * four[0] + kSmoothing, 2 * four[2]} * over_total) {}

  /// Of 1 - the coefficient, with respect to the probability of a pixel with this target.
  COVEY_PORTABLE Dual slope(double target) const {
    return (coefficient - Dual{2 * target}) * over_total;
  }
};

/// What the terms of one pixel are multiplied by.
struct Weighing {
  const double* each = nullptr;  ///< as op::Loss has them, if they differ
  double common = 1;

  COVEY_PORTABLE double operator[](Index i) const { return each != nullptr ? each[i] : common; }
};

/// A piece of work is a run.
template <class Values>
struct Loss {
  Index batch = 0;
  Judged<Values> all;
  op::Term term = op::Term::none;
  double smoothing = 0, factor = 1;
  bool weighs_pixels = false;
  const double* weights = nullptr;
  const double* overlaps = nullptr;
  const op::StepState* state = nullptr;
  Values dy;
  op::LossSums* sums = nullptr;

  COVEY_PORTABLE Index threads() const { return batch * all.runs; }

  COVEY_PORTABLE void operator()(Index run) const {
    const Index sample = run / all.runs;
    op::LossSums found;
    all.for_each_pixel(run, [&](Index first) {
      const op::LossSums own = of_pixel(sample, first);
      const double weight = all.weight(first);
      found.terms += weight * own.terms;
      found.weight += own.weight;
      found.correct += weight > 0 ? own.correct : 0;
      found.judged += weight > 0 ? own.judged : 0;
    });
    for (Index c = 0; overlaps != nullptr && run % all.runs == 0 && c < all.channels; ++c) {
      found.dice += (1 - dice(sample, c).coefficient.value) / static_cast<double>(all.channels);
    }
    found.terms *= factor;
    found.dice *=
        factor * (all.has_weight_maps ? 1 : all.weight(sample * all.pixels * all.channels));
    if (sums != nullptr) sums[run] = found;
  }

  /// Sets its gradients too.
  COVEY_PORTABLE op::LossSums of_pixel(Index sample, Index first) const {
    const bool is_joint =
        term == op::Term::cross_entropy || (term == op::Term::none && !all.have_sigmoids);
    const Weighing weight = weighing(first);
    op::LossSums found;
    if (is_joint && !all.is_ignored(first)) {
      add_pixel(sample, first, weight, found);
      return found;
    }
    for (Index c = 0; c < all.channels; ++c) {
      const Index i = first + c;
      if (is_joint || all.is_ignored(i)) {
        set_gradient(i, {});
      } else {
        set_gradient(i, add_output(i, c, weight, found), dice_by_output(sample, i, c));
      }
    }
    return found;
  }

  COVEY_PORTABLE Weighing weighing(Index first) const {
    if (weights == nullptr || !weighs_pixels) return {weights};
    return {nullptr, weights[all.class_of(first)]};
  }

  COVEY_PORTABLE Dice dice(Index sample, Index c) const {
    return Dice(overlaps + (sample * all.channels + c) * op::Overlaps::kSums);
  }
  /// The gradient of a sample's Dice loss with respect to the probability of output i.
  COVEY_PORTABLE Dual dice_by_probability(Index sample, Index i, Index c) const {
    return dice(sample, c).slope(all.targets[i]) * (1 / static_cast<double>(all.channels));
  }
  /// And with respect to an output that goes through a sigmoid.
  COVEY_PORTABLE Dual dice_by_output(Index sample, Index i, Index c) const {
    if (overlaps == nullptr || !dy) return {};
    const Dual p = all.sigmoid(i);
    return p * (Dual{1} - p) * dice_by_probability(sample, i, c);
  }

  COVEY_PORTABLE void set_gradient(Index i, Dual of_terms, Dual of_dice = {}) const {
    if (!dy) return;
    const Dual sum =
        (of_terms * state->loss_scale + of_dice * state->dice_scale) * (factor * all.weight(i));
    dy.set(i, static_cast<NumberOf<Values>>(all.ty ? sum.tangent : sum.value));
  }

  /// The cross-entropy's target, smoothed and weighted.
  COVEY_PORTABLE double wanted(Index first, Index c, Weighing weight) const {
    const double spread = smoothing / static_cast<double>(all.channels);
    return weight[c] * (spread + (1 - smoothing) * all.targets[first + c]);
  }

  /// For outputs that go through a softmax.
  COVEY_PORTABLE void add_pixel(Index sample, Index first, Weighing weight,
                                op::LossSums& found) const {
    const Softmax<Values> softmax(all, first);
    found.correct += all.targets[first + softmax.likeliest];
    found.judged += 1;
    const bool has_terms = term == op::Term::cross_entropy;
    const double mass = has_terms ? add_cross_entropy(softmax, first, weight, found) : 0;
    if (!dy) return;

    const auto by_probability = [&](Index c) { return dice_by_probability(sample, first + c, c); };
    Dual mean;
    for (Index c = 0; overlaps != nullptr && c < all.channels; ++c) {
      mean = mean + softmax[c] * by_probability(c);
    }
    for (Index c = 0; c < all.channels; ++c) {
      const Dual p = softmax[c];
      set_gradient(first + c, has_terms ? p * mass - Dual{wanted(first, c, weight)} : Dual{},
                   overlaps != nullptr ? p * (by_probability(c) - mean) : Dual{});
    }
  }

  /// Returns the sum of what is wanted.
  COVEY_PORTABLE double add_cross_entropy(const Softmax<Values>& softmax, Index first,
                                          Weighing weight, op::LossSums& found) const {
    double mass = 0, own_weight = 0;
    for (Index c = 0; c < all.channels; ++c) {
      mass += wanted(first, c, weight);
      own_weight += weight[c] * all.targets[first + c];
      found.terms -= wanted(first, c, weight) * softmax.shifted(c);
    }
    const bool is_even = weight.each == nullptr;
    if (is_even) mass = weight.common;  // without its rounding
    found.terms += mass * softmax.log_total();
    found.weight += is_even ? 1 : own_weight;
    return mass;
  }

  /// For an output that is judged alone. Returns the gradient of its term.
  COVEY_PORTABLE Dual add_output(Index i, Index c, Weighing weight, op::LossSums& found) const {
    found.weight += 1;
    if (term == op::Term::none || term == op::Term::binary_cross_entropy)
      return add_binary(i, c, weight, found);
    if (term == op::Term::itself) {
      found.terms += all.y[i];
      return {1};
    }
    const Dual error{static_cast<double>(all.y[i]) - all.targets[i], all.tangent(i)};
    const double size = std::abs(error.value);
    const bool is_huber = term == op::Term::huber;
    if (term == op::Term::squared || (is_huber && size < 1)) {
      found.terms += (is_huber ? 0.5 : 1) * size * size;
      return error * (is_huber ? 1 : 2);
    }
    found.terms += is_huber ? size - 0.5 : size;
    return {size > 0 ? error.value / size : 0};
  }

  COVEY_PORTABLE Dual add_binary(Index i, Index c, Weighing weight, op::LossSums& found) const {
    const NumberOf<Values> x = all.y[i];
    const double target = all.targets[i];
    found.correct += x > 0 ? target : 1 - target;
    found.judged += 1;
    if (term == op::Term::none) return {};
    const double smoothed = smoothing / 2 + (1 - smoothing) * target;
    const double no = weight[c] * (1 - smoothed), yes = weight[all.channels + c] * smoothed;
    const auto [p, rest] = op::formula::logistic(x);
    found.terms += (no + yes) * std::log1p(std::exp(-std::abs(x))) + (x > 0 ? no * x : -yes * x);
    return {no * p - yes * rest, (no + yes) * p * rest * all.tangent(i)};
  }
};

template <class Values>
Loss<Values> work_for(const op::Loss& o) {
  return {.batch = o.shape.batch,
          .all = Judged<Values>::of(o),
          .term = o.term,
          .smoothing = o.smoothing,
          .factor = o.factor,
          .weighs_pixels = o.weighs_pixels,
          .weights = o.weights.data<double>(),
          .overlaps = o.overlaps.data<double>(),
          .state = o.state.data<op::StepState>(),
          .dy = o.dy,
          .sums = o.sums.data<op::LossSums>()};
}

}  // namespace covey::portable
