#pragma once

#include "train/plan.hpp"

namespace covey {

/// What the forward half of a plan made of one layer, for the backward half to undo.
struct Node {
  /// The layer that computes this one's output: itself, unless it only passes its input on.
  int source = 0;
  std::vector<int> inputs;  ///< as sources
  int readers = 0;
  Activation activation = Activation::none;  ///< its own, or that of a layer folded into it
  bool rectifies = false;  ///< its operation applies the ReLU, so `linear` is `output`
  bool deferred = false;   ///< a batch norm that the add after it carries out

  Tensor linear;  ///< before the activation
  Tensor output;
  Tensor saved;                ///< a max pool's taps, or a batch norm's moments
  Index statistics_count = 0;  ///< the values a channel behind those, unless they are constants
};

/// A plan in the making.
struct Lowering {
  const Network& network;
  const Ports& ports;
  const PlanOptions& options;
  Program program;
  std::vector<Node> nodes;

  const Layer& layer(int index) const { return network.model.layers[index]; }
  const Tensor& input(int index) const { return nodes[nodes[index].inputs.front()].output; }
  /// Scratch memory shaped as the layer's output.
  Tensor activations(int index) {
    return program.scratch(options.samples * layer(index).shape.size(), options.activations);
  }
  Tensor draws() const { return ports.draws.slice({0, options.samples * Index{sizeof(Draw)}}); }

  op::Sliding sliding(int index, const Window& window, Index groups = 1) const {
    return {options.samples, network.model.input_of(layer(index)), layer(index).shape, window,
            groups};
  }
  op::Product product(int index) const {
    return {options.samples, network.model.input_of(layer(index)).size(),
            layer(index).shape.size()};
  }
  op::Dropout dropout(int index, double rate, const Tensor& x, const Tensor& y) const {
    return {options.samples, rate, Random(options.seed, Purpose::dropout).branch(index),
            draws(),         x,    y};
  }
};

void lower_forward(Lowering& plan);
void lower_backward(Lowering& plan);

}  // namespace covey
