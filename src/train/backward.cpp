#include <algorithm>

#include "train/lowering.hpp"

namespace covey {
namespace {

/// The gradient of each node's output, as its readers add to it. No tensor is changed once it is
/// written, so an add can hand one gradient to all its inputs.
class Gradients {
 public:
  explicit Gradients(Lowering& plan) : plan_(plan), sums_(plan.nodes.size()) {
    for (int i = 0; const Node& node : plan.nodes) {
      const Layer& layer = plan.layer(i++);
      wanted_.push_back((layer.has_weights() && layer.trainable) ||
                        std::ranges::any_of(node.inputs, [&](int input) { return wanted(input); }));
      awaited_.push_back(node.readers);
    }
  }

  /// Whether anything that is trained lies at or before the node.
  bool wanted(int node) const { return wanted_[node]; }

  /// Once all readers have contributed: the gradient, taken back through a fused ReLU too.
  const Tensor& of(int node) const { return sums_[node]; }

  /// For an operation that merges its own contribution: what to merge, and where to write the
  /// result.
  std::pair<op::Merge, Tensor> open(int node) {
    const bool is_last = --awaited_[node] == 0;
    const Tensor gate =
        is_last && plan_.nodes[node].rectifies ? plan_.nodes[node].output : Tensor{};
    const Tensor so_far = std::exchange(sums_[node], plan_.activations(node));
    return {{so_far, gate}, sums_[node]};
  }

  /// Whether the next contribution is the only one, and meets a fused ReLU.
  bool only_needs_gate(int node) const {
    return plan_.nodes[node].rectifies && plan_.nodes[node].readers == 1;
  }

  /// Adds a contribution that is already computed.
  void add(int node, const Tensor& contribution, const Activity& activity) {
    if (!wanted(node)) return;
    const auto [merge, sum] = open(node);
    if (merge.addend || merge.gate) {
      plan_.program.emit(op::Combine{.x = contribution, .merge = merge, .y = sum}, activity);
    } else {
      sums_[node] = contribution;
    }
  }

 private:
  Lowering& plan_;
  std::vector<Tensor> sums_;
  std::vector<bool> wanted_;
  std::vector<int> awaited_;
};

/// Announces the gradients in buckets, as backward completes them from the end to the start.
class Buckets {
 public:
  explicit Buckets(Lowering& plan) : plan_(plan), end_(plan.network.layout.trained().end) {}

  void finished(int layer) {
    constexpr Index kBucket = Index{1} << 18;  // a MiB: enough to fill a link
    const Parameter* weight = plan_.network.layout.find(layer, Role::weight);
    if (end_ - weight->range.begin >= kBucket) announce(weight->range.begin);
  }

  void announce(Index begin) {
    if (begin < end_) plan_.program.emit(GradientsReady{{begin, std::exchange(end_, begin)}});
  }

 private:
  Lowering& plan_;
  Index end_;
};

/// Emits the backward operations of one layer. Weights go first, so that their exchange can start.
class BackwardLayer {
 public:
  BackwardLayer(Lowering& plan, Gradients& gradients, Buckets& buckets, int index)
      : plan_(plan),
        gradients_(gradients),
        buckets_(buckets),
        index_(index),
        node_(plan.nodes[index]),
        dy_(gradients.of(index)) {}

  void lower() {
    if (node_.activation != Activation::none && !node_.rectifies) {
      const Tensor after = std::exchange(dy_, plan_.activations(index_));
      emit(op::ActivateBackward{node_.activation, node_.linear, after, dy_});
    }
    std::visit(*this, plan_.layer(index_).kind);
  }

  void operator()(const layer::Input& /*input*/) {}

  void operator()(const layer::Conv& conv) {
    linear<op::ConvBackwardWeights, op::ConvBackwardData>(
        plan_.sliding(index_, conv.window, conv.groups));
  }

  void operator()(const layer::Dense& /*dense*/) {
    linear<op::DenseBackwardWeights, op::DenseBackwardData>(plan_.product(index_));
  }

  void operator()(const layer::BatchNorm& /*norm*/) {
    Tensor sums;
    if (trainable()) {
      sums = plan_.program.scratch(node_.saved.size, Type::f64);
      emit(op::NormalizeBackwardWeights{x(), dy_, node_.saved, sums, gradient(Role::weight),
                                        gradient(Role::bias)},
           Stage::backward_weights);
    }
    if (!gradients_.wanted(input())) return;
    if (node_.statistics_count == 0) sums = {};
    if (sums && plan_.options.synchronized_samples) emit(SumOverRanks{sums}, Stage::exchange);
    pass_back(op::NormalizeBackwardData{node_.statistics_count, x(), dy_, node_.saved, weight(),
                                        sums, dx()});
  }

  void operator()(const layer::MaxPool& pool) {
    op::MaxPoolBackward backward{plan_.sliding(index_, pool.window), dy_, node_.saved};
    if (gradients_.only_needs_gate(input())) {
      // The ReLU before was open where the maximum is positive, and the maxima are fewer.
      backward.gate = node_.linear;
      backward.dx = gradients_.open(input()).second;
      emit(backward);
    } else {
      backward.dx = dx();
      pass_back(backward);
    }
  }

  void operator()(const layer::AveragePool& pool) {
    pass_back(op::AveragePoolBackward{plan_.sliding(index_, pool.window), dy_, dx()});
  }

  void operator()(const layer::Flatten& flatten) {
    if (flatten.is_view) return (*this)(layer::Identity{});
    const ImageShape& image = plan_.network.model.input_of(plan_.layer(index_));
    pass_back(op::Transpose{plan_.options.samples, image.channels, image.pixels(), dy_, dx()});
  }

  void operator()(const layer::Add& /*add*/) {
    for (const int term : node_.inputs) gradients_.add(term, dy_, activity());
  }

  void operator()(const layer::Concat& /*concat*/) {
    const Layer& layer = plan_.layer(index_);
    Index end = 0;
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      const Index count = plan_.layer(layer.inputs[i]).shape.channels;
      end += count;
      if (!gradients_.wanted(node_.inputs[i])) continue;
      const Tensor part = plan_.activations(node_.inputs[i]);
      emit(op::CopyChannels{.pixels = plan_.options.samples * layer.shape.pixels(),
                            .count = count,
                            .x_first = end - count,
                            .x = dy_,
                            .y = part});
      gradients_.add(node_.inputs[i], part, activity());
    }
  }

  void operator()(const layer::Identity& /*identity*/) { gradients_.add(input(), dy_, activity()); }

  void operator()(const layer::Dropout& dropout) {
    if (!plan_.options.training) return (*this)(layer::Identity{});
    pass_back(plan_.dropout(index_, dropout.rate, dy_, dx()));
  }

 private:
  int input() const { return node_.inputs.front(); }
  const Tensor& x() const { return plan_.input(index_); }
  Tensor dx() { return plan_.activations(input()); }
  Tensor weight() const { return plan_.network.parameter(index_, Role::weight); }
  Tensor gradient(Role role) const { return plan_.network.gradient(index_, role); }
  bool trainable() const { return plan_.layer(index_).trainable; }
  Activity activity(Stage stage = Stage::backward_data) const {
    return {plan_.layer(index_).name, stage};
  }

  template <class Action>
  void emit(const Action& action, Stage stage = Stage::backward_data) {
    plan_.program.emit(action, activity(stage));
  }

  /// Emits an operation whose one output is this layer's contribution to its input's gradient.
  template <class Op>
  void pass_back(const Op& operation) {
    emit(operation);
    gradients_.add(input(), operation.writes().front(), activity());
  }

  template <class ToWeights, class ToData, class Geometry>
  void linear(const Geometry& shape) {
    if (trainable()) {
      emit(ToWeights{shape, x(), dy_, gradient(Role::weight), gradient(Role::bias)},
           Stage::backward_weights);
      plan_.program.hold({x(), dy_}, plan_.options.lag);
      buckets_.finished(index_);
    }
    if (!gradients_.wanted(input())) return;
    const auto [merge, sum] = gradients_.open(input());
    emit(ToData{shape, dy_, weight(), merge, sum});
  }

  Lowering& plan_;
  Gradients& gradients_;
  Buckets& buckets_;
  int index_;
  const Node& node_;
  Tensor dy_;
};

}  // namespace

void lower_backward(Lowering& plan) {
  const int last = plan.nodes.back().source;
  const Index samples = plan.options.samples;
  const Activity loss{"loss", Stage::forward};
  const Tensor dlogits = plan.activations(last);
  plan.program.emit(
      op::CrossEntropy{samples, plan.options.label_smoothing, plan.program.logits, plan.draws(),
                       plan.ports.state, plan.ports.scores.slice({0, 2 * samples}), dlogits},
      loss);

  Gradients gradients(plan);
  Buckets buckets(plan);
  gradients.add(last, dlogits, loss);
  for (int i = last; i > 0; --i) {
    if (plan.nodes[i].source == i && gradients.wanted(i))
      BackwardLayer(plan, gradients, buckets, i).lower();
  }
  buckets.announce(0);
}

}  // namespace covey
