#include "train/plan.hpp"

#include "train/lowering.hpp"

namespace covey {
namespace {

bool passes_input_on(const Layer& layer, const PlanOptions& options) {
  if (const auto* flatten = layer.as<layer::Flatten>()) return flatten->is_view;
  if (const auto* dropout = layer.as<layer::Dropout>())
    return !options.training || dropout->rate == 0;
  return layer.as<layer::Identity>() != nullptr;
}

/// Connects the layers that compute something, past those that do not.
std::vector<Node> connect(const Model& model, const PlanOptions& options) {
  std::vector<int> direct_readers(model.layers.size());
  for (const Layer& layer : model.layers) {
    for (const int input : layer.inputs) ++direct_readers[input];
  }
  std::vector<Node> nodes;
  for (const Layer& layer : model.layers) {
    Node node{.source = static_cast<int>(nodes.size()), .activation = layer.activation};
    for (const int input : layer.inputs) node.inputs.push_back(nodes[input].source);
    if (passes_input_on(layer, options)) {
      // Its activation can move to the layer before, if nothing else sees that one.
      const int before = layer.inputs.front();
      if (options.fuse && direct_readers[before] == 1 && nodes[before].source == before &&
          nodes[before].activation == Activation::none) {
        std::swap(node.activation, nodes[before].activation);
      }
      if (node.activation == Activation::none) node = {.source = node.inputs.front()};
    }
    for (const int input : node.inputs) ++nodes[input].readers;
    nodes.push_back(std::move(node));
  }
  ++nodes[nodes.back().source].readers;  // the loss
  return nodes;
}

void fuse(const Model& model, std::vector<Node>& nodes) {
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Layer& layer = model.layers[i];
    const bool is_add = layer.as<layer::Add>() != nullptr;
    nodes[i].rectifies = nodes[i].activation == Activation::relu && (is_add || layer.has_weights());
    if (!is_add || nodes[i].inputs.size() != 2) continue;
    for (const int input : nodes[i].inputs) {
      Node& term = nodes[input];
      term.deferred = model.layers[input].as<layer::BatchNorm>() != nullptr && term.readers == 1 &&
                      term.activation == Activation::none;
      if (term.deferred) break;
    }
  }
}

}  // namespace

Tensor Network::parameter(int layer, Role role) const {
  const Parameter* found = layout.find(layer, role);
  if (found == nullptr) return {};
  const Index start = layout.fixed().begin;
  if (found->range.begin < start) return weights.slice(found->range);
  return fixed.slice({found->range.begin - start, found->range.end - start});
}

Tensor Network::gradient(int layer, Role role) const {
  const Parameter* found = layout.find(layer, role);
  return found != nullptr && model.layers[layer].trainable ? gradients.slice(found->range)
                                                           : Tensor{};
}

Program plan_pass(const Network& network, const Ports& ports, const PlanOptions& options) {
  Lowering plan{network, ports, options, {}, connect(network.model, options)};
  if (options.fuse) fuse(network.model, plan.nodes);
  lower_forward(plan);
  if (options.backward) lower_backward(plan);
  return std::move(plan.program);
}

std::size_t scratch_bytes(const Model& model, const ParameterLayout& layout,
                          const PlanOptions& options) {
  const Block nowhere;
  const Tensor any{&nowhere, 0, 1, Type::f32};
  return plan_pass({model, layout, any, any, any}, {any, 1, any, any, any}, options).arena_bytes();
}

}  // namespace covey
