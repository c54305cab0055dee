#pragma once

#include "kernels/cpu/context.hpp"
#include "kernels/cpu/loops.hpp"
#include "kernels/ops.hpp"

namespace covey::cpu {

/// Weights as one direction of a convolution sees them: a matrix of inputs by outputs for each tap.
/// One of those two runs along memory.
class Filters {
 public:
  static Filters forward(const op::Sliding& s, const Tensor& weight) {
    const Index inputs = s.in.channels / s.groups;
    return {weight.data<float>(), inputs, 1, s.window.kernel.volume() * inputs};
  }
  /// A depthwise one is the same both ways.
  static Filters backward(const op::Sliding& s, const Tensor& weight) {
    Filters filters = forward(s, weight);
    if (s.groups == 1) std::swap(filters.input_step_, filters.output_step_);
    return filters;
  }

  /// Part of a tap's matrix, with a row for each input. The taps of a depthwise filter count as the
  /// inputs of its first.
  void copy(Index tap, Range inputs, Range outputs, Rows to) const {
    const float* corner = at(tap, inputs.begin, outputs.begin);
    if (output_step_ == 1)
      return loops_.copy({corner, input_step_}, to, {inputs.size(), outputs.size()});
    loops_.transpose({corner, output_step_}, to, {outputs.size(), inputs.size()});
  }

  void foresee(Index tap, Range inputs, Range outputs, Lookahead& ahead) const {
    const auto [rows, along] =
        output_step_ == 1 ? std::pair(inputs, outputs) : std::pair(outputs, inputs);
    constexpr Index kBytes = sizeof(float);
    ahead.add(at(tap, inputs.begin, outputs.begin), rows.size(), along.size() * kBytes,
              std::max(input_step_, output_step_) * kBytes);
  }

 private:
  Filters(const float* first, Index tap_step, Index input_step, Index output_step)
      : first_(first), tap_step_(tap_step), input_step_(input_step), output_step_(output_step) {}

  const float* at(Index tap, Index input, Index output) const {
    return first_ + tap * tap_step_ + input * input_step_ + output * output_step_;
  }

  const float* first_;
  Index tap_step_, input_step_, output_step_;
  FloatLoops loops_ = float_loops();
};

/// The right factor of a product, laid out so that each panel is one stretch of memory.
struct Panels {
  Panels(Index of_terms, Index columns, Index panel)
      : terms(of_terms),
        width(std::min(panel, round_up(columns, kLine))),
        count(divide_up(columns, width)) {}

  Index size() const { return count * terms * width; }
  Index at(Index term, Index column) const {
    return (column / width * terms + term) * width + column % width;
  }

  Index terms, width, count;
};

}  // namespace covey::cpu
