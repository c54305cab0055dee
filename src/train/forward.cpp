#include "train/lowering.hpp"

namespace covey {
namespace {

/// Emits the forward operations of one layer, and fills in its node.
class ForwardLayer {
 public:
  ForwardLayer(Lowering& plan, int index) : plan_(plan), index_(index), node_(plan.nodes[index]) {}

  void lower() {
    node_.linear = plan_.activations(index_);
    std::visit(*this, plan_.layer(index_).kind);
    node_.output = node_.linear;
    if (node_.activation == Activation::none || node_.rectifies) return;
    node_.output = plan_.activations(index_);
    emit(op::Activate{node_.activation, node_.linear, node_.output});
  }

  void operator()(const layer::Input& /*input*/) {
    const Model& model = plan_.network.model;
    const auto& [mean, deviation] = model.normalization;
    emit(op::AssembleBatch{plan_.options.samples, model.input(), plan_.ports.pixel_divisor, mean,
                           deviation, plan_.ports.images, plan_.draws(), y()},
         Stage::batch);
  }

  void operator()(const layer::Conv& conv) {
    emit(op::Conv{plan_.sliding(index_, conv.window, conv.groups), x(), parameter(Role::weight),
                  parameter(Role::bias), node_.rectifies, y()});
  }

  void operator()(const layer::Dense& /*dense*/) {
    emit(op::Dense{plan_.product(index_), x(), parameter(Role::weight), parameter(Role::bias),
                   node_.rectifies, y()});
  }

  void operator()(const layer::BatchNorm& norm) {
    const PlanOptions& options = plan_.options;
    const ImageShape& shape = plan_.layer(index_).shape;
    Tensor sums;
    if (options.training && plan_.layer(index_).trainable) {
      node_.statistics_count =
          options.synchronized_samples.value_or(options.samples) * shape.pixels();
    }
    if (node_.statistics_count > 0) {
      sums = plan_.program.scratch(2 * shape.channels, Type::f64);
      emit(op::ChannelSums{shape.channels, x(), sums});
      if (options.synchronized_samples) emit(SumOverRanks{sums}, Stage::exchange);
    }
    node_.saved = plan_.program.scratch(2 * shape.channels, plan_.network.weights.type);
    emit(op::Moments{node_.statistics_count, norm.epsilon, norm.momentum, sums,
                     parameter(Role::running_mean), parameter(Role::running_var), node_.saved});
    if (!node_.deferred) normalize(index_, {});
  }

  void operator()(const layer::MaxPool& pool) {
    node_.saved = plan_.program.scratch(y().size, Type::i32);
    emit(op::MaxPool{plan_.sliding(index_, pool.window), x(), y(), node_.saved});
  }

  void operator()(const layer::AveragePool& pool) {
    emit(op::AveragePool{plan_.sliding(index_, pool.window), x(), y()});
  }

  void operator()(const layer::Flatten& flatten) {
    if (flatten.is_view) return (*this)(layer::Identity{});
    const ImageShape& image = plan_.network.model.input_of(plan_.layer(index_));
    emit(op::Transpose{plan_.options.samples, image.pixels(), image.channels, x(), y()});
  }

  void operator()(const layer::Add& /*add*/) {
    const std::vector<int>& inputs = node_.inputs;
    for (const int term : {0, 1}) {
      if (plan_.nodes[inputs[term]].deferred) {
        return normalize(inputs[term], plan_.nodes[inputs[1 - term]].output);
      }
    }
    for (std::size_t i = 1; i < inputs.size(); ++i) {
      emit(op::Combine{.x = plan_.nodes[inputs[i]].output,
                       .merge = {.addend = i == 1 ? x() : y()},
                       .relu = node_.rectifies && i + 1 == inputs.size(),
                       .y = y()});
    }
  }

  void operator()(const layer::Concat& /*concat*/) {
    const Layer& layer = plan_.layer(index_);
    Index first = 0;
    for (std::size_t i = 0; i < layer.inputs.size(); ++i) {
      const Index count = plan_.layer(layer.inputs[i]).shape.channels;
      emit(op::CopyChannels{.pixels = plan_.options.samples * layer.shape.pixels(),
                            .count = count,
                            .y_first = first,
                            .x = plan_.nodes[node_.inputs[i]].output,
                            .y = y()});
      first += count;
    }
  }

  void operator()(const layer::Identity& /*identity*/) { node_.linear = x(); }

  void operator()(const layer::Dropout& dropout) {
    if (!plan_.options.training) return (*this)(layer::Identity{});
    emit(plan_.dropout(index_, dropout.rate, x(), y()));
  }

 private:
  const Tensor& x() const { return plan_.input(index_); }
  const Tensor& y() const { return node_.linear; }
  Tensor parameter(Role role) const { return plan_.network.parameter(index_, role); }

  template <class Action>
  void emit(const Action& action, Stage stage = Stage::forward) {
    plan_.program.emit(action, {plan_.layer(index_).name, stage});
  }

  /// Applies the batch norm of layer `norm`, into this layer's output.
  void normalize(int norm, const Tensor& addend) {
    emit(op::Normalize{plan_.input(norm), plan_.nodes[norm].saved,
                       plan_.network.parameter(norm, Role::weight),
                       plan_.network.parameter(norm, Role::bias), addend, node_.rectifies, y()});
  }

  Lowering& plan_;
  int index_;
  Node& node_;
};

}  // namespace

void lower_forward(Lowering& plan) {
  for (int i = 0; i < std::ssize(plan.nodes); ++i) {
    if (plan.nodes[i].source == i) ForwardLayer(plan, i).lower();
  }
  plan.program.logits = plan.nodes[plan.nodes.back().source].output;
}

}  // namespace covey
