#pragma once

#include "kernels/cpu/chain.hpp"
#include "kernels/ops.hpp"

namespace covey::cpu {

/// How threads share a gradient of weights. They form groups, each for some of the filters, and the
/// threads of a group take parts of the batch. Each part sums into a copy of its own, so a large
/// layer has many groups and a small one many parts.
class WeightSplit {
 public:
  WeightSplit(const op::ConvBackwardWeights& o, Context& context)
      : dweight_(o.dweight),
        groups_({0, o.shape.out.channels}, group_width(o, context.threads())),
        parts_(std::max(1, context.threads() / static_cast<int>(groups_.count()))),
        bias_(bias_gradient(o, context)),
        context_(&context) {}

  /// What one thread sums.
  struct Share {
    Range filters, boxes;
    float* dweight;  ///< of all the filters
  };

  /// Among which the batch is shared.
  int parts() const { return parts_; }
  Index most_filters() const { return groups_.width(); }
  /// Sums the rows of dy that are stored through it into the bias's gradient, if there is one.
  const Chain& bias() const { return bias_; }

  /// Called once the boxes are known.
  void settle(Index boxes) {
    boxes_ = boxes;
    parts_ = static_cast<int>(std::min<Index>(parts_, boxes));
    context_->reserve((parts_ - 1) * dweight_.bytes());
  }

  /// `sum(share, worker)` must write the weights of all its filters.
  template <class Sum>
  void run(const Sum& sum) const {
    bias_.on_threads(static_cast<int>(groups_.count()) * parts_, [&](Worker& worker) {
      const int part = worker.thread % parts_;
      sum(Share{groups_[worker.thread / parts_], Range{0, boxes_}.part(part, parts_), copy(part)},
          worker);
    });
    if (parts_ == 1) return;
    context_->parallel(dweight_.size, context_->threads_for(parts_ * dweight_.size),
                       [&](Range some, int /*thread*/) {
                         for (int part = 1; part < parts_; ++part)
                           loops_.add({copy(part) + some.begin}, {copy(0) + some.begin},
                                      {1, some.size()});
                       });
  }

 private:
  static Chain bias_gradient(const op::ConvBackwardWeights& o, Context& context) {
    const op::Stages stages = o.dbias ? op::Stages{op::summing({.terms = o.dbias})} : op::Stages();
    return {o.shape.batch, o.shape.out, op::Output(stages), context};
  }

  /// A part should have more pixels than it takes to add its copy to the others.
  static Index group_width(const op::ConvBackwardWeights& o, int threads) {
    constexpr Index kMostCopied = 1 << 21, kLeastPixels = 512;
    const Index pixels = o.shape.batch * o.shape.out.pixels();
    Index parts = std::clamp<Index>(std::min(kMostCopied / o.dweight.size, pixels / kLeastPixels),
                                    1, threads);
    while (threads % parts != 0) --parts;
    return divide_up(o.shape.out.channels, threads / parts);
  }

  float* copy(int part) const {
    return part == 0 ? dweight_.data<float>()
                     : context_->workspace<float>() + (part - 1) * dweight_.size;
  }

  FloatLoops loops_ = float_loops();
  Tensor dweight_;
  Pieces groups_;
  int parts_;
  Index boxes_ = 0;
  Chain bias_;
  Context* context_;
};

}  // namespace covey::cpu
