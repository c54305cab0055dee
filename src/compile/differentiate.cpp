#include "compile/differentiate.hpp"

#include <algorithm>
#include <deque>

#include "compile/node_call.hpp"

namespace covey {
namespace {

/// The nodes of a network, as they go forward in one program. A Tensors here has one for each node.
class Walk {
 public:
  Walk(const Network& network, const Batch& batch, Type activations, const Tensor& destination = {})
      : network_(network), values_(network.graph.nodes().size()) {
    for (int i = 0; i < size(); ++i) {
      calls_.emplace_back(program_, network, i, batch, activations, destination);
    }
  }

  int size() const { return static_cast<int>(values_.size()); }
  NodeCall& call(int node) { return calls_[node]; }
  Tensors outputs() const { return of_outputs(values_); }
  Tensors of_outputs(const Tensors& all) const {
    Tensors some;
    for (const Port& output : network_.graph.outputs()) some.push_back(all[output.node]);
    return some;
  }
  /// A gradient for each node, from those of the outputs.
  Tensors seeded(const Tensors& of_outputs) const {
    Tensors all(size());
    for (std::size_t i = 0; const Port& output : network_.graph.outputs())
      all[output.node] = calls_.back().sum(all[output.node], of_outputs[i++]);
    return all;
  }
  Program take_program() { return std::move(program_); }

  Tensors operands(int node) const {
    Tensors x = of_inputs(node, values_);
    for (const PlacedParameter& p : calls_[node].parameters) x.push_back(network_.tensor_of(p));
    return x;
  }

  Tensors of_inputs(int node, const Tensors& all) const {
    Tensors some;
    for (const int input : calls_[node].node.inputs) some.push_back(all[input]);
    return some;
  }

  Tensor forward(int node) {
    return values_[node] = call(node).operation.forward(call(node), operands(node));
  }

  /// For the rules of the loss.
  const Emitter& loss_emitter() {
    NodeCall& emitter = calls_.emplace_back(calls_[size() - 1]);
    emitter.activity = {"loss", Stage::forward};
    return emitter;
  }

  /// Takes the node's gradient back to its inputs, and returns that of all its operands.
  Tensors backward(int node, Tensors& gradients) {
    NodeCall& call = calls_[node];
    call.activity.stage = Stage::backward_data;
    if (!gradients[node]) return {};
    return hand_back(node, call.operation.backward(call, operands(node), gradients[node]),
                     gradients);
  }

  /// Adds a node's shares to the gradients of its inputs. Returns them all, with none left off.
  Tensors hand_back(int node, Tensors shares, Tensors& gradients) {
    const NodeCall& call = calls_[node];
    shares.resize(call.node.inputs.size() + call.parameters.size());
    for (std::size_t i = 0; const int input : call.node.inputs) {
      gradients[input] = call.sum(gradients[input], shares[i++]);
    }
    return shares;
  }

 private:
  const Network& network_;
  Program program_;
  Tensors values_;
  std::deque<NodeCall> calls_;
};

bool any_present(const Tensors& tensors) {
  return std::ranges::any_of(tensors, [](const Tensor& tensor) { return bool(tensor); });
}

/// The tangents of a node's operands. They are zero before the first trained layer.
Tensors operand_tangents(Walk& walk, int node, const Tensors& tangents, const Network& network,
                         const Tensor& direction) {
  Tensors tx = walk.of_inputs(node, tangents);
  const NodeCall& call = walk.call(node);
  const auto is_trained = [&](const PlacedParameter& p) { return network.layout.is_trained(p); };
  const bool moves = std::ranges::any_of(call.parameters, is_trained);
  for (const PlacedParameter& p : call.parameters) {
    Tensor& tangent = tx.emplace_back(is_trained(p) ? direction.slice(p.range) : Tensor{});
    // Rules expect the tangents of a weight and its bias together.
    if (moves && !tangent) tangent = call.emit(op::Zero{call.like(network.tensor_of(p))});
  }
  return tx;
}

/// Adds the two terms of the product to the sums of a node's trained parameters.
void accumulate(const NodeCall& call, const Network& network, const Tensors& first,
                const Tensors& second) {
  for (std::size_t i = call.node.inputs.size(); const PlacedParameter& p : call.parameters) {
    if (network.layout.is_trained(p)) {
      call.emit(op::Accumulate{first[i], second[i], network.gradients.slice(p.range)});
    }
    ++i;
  }
}

/// A parameter's first user has written its gradient. This adds the shares of a later one.
void add_tied(const NodeCall& call, const Network& network, const Tensors& shares) {
  for (std::size_t i = call.node.inputs.size(); const PlacedParameter& p : call.parameters) {
    if (p.is_tied && network.layout.is_trained(p) && i < shares.size()) {
      const Tensor sum = network.gradients.slice(p.range);
      call.emit(op::Combine{.x = shares[i], .merge = {.addend = sum}, .y = sum});
    }
    ++i;
  }
}

}  // namespace

Program lower_forward(const Network& network, const Batch& batch, Type activations,
                      const Watcher& watch) {
  Walk walk(network, batch, activations);
  for (int node = 0; node < walk.size(); ++node) {
    const Tensor value = walk.forward(node);
    if (watch) watch(node, walk.call(node), value);
  }
  Program program = walk.take_program();
  program.outputs = walk.outputs();
  return program;
}

Program differentiate(const Network& network, const Batch& batch, const Loss& loss,
                      Type activations) {
  Walk walk(network, batch, activations, network.gradients);
  for (int node = 0; node < walk.size(); ++node) walk.forward(node);
  Tensors gradients = walk.seeded(loss.gradient(walk.loss_emitter(), batch, walk.outputs()));
  std::vector<Tensors> shares(walk.size());
  for (int node = walk.size() - 1; node >= 0; --node) shares[node] = walk.backward(node, gradients);
  for (int node = 0; node < walk.size(); ++node) add_tied(walk.call(node), network, shares[node]);
  return walk.take_program();
}

// Backward is linear in the gradient that it is given. So its tangent is backward again, on that
// gradient's tangent, plus the node's curvature.
Program differentiate_twice(const Network& network, const Tensor& direction, const Batch& batch,
                            const Loss& loss, Type activations) {
  Walk walk(network, batch, activations);
  Tensors tangents(walk.size());
  for (int node = 0; node < walk.size(); ++node) {
    walk.forward(node);
    NodeCall& call = walk.call(node);
    const Tensors tx = operand_tangents(walk, node, tangents, network, direction);
    if (any_present(tx)) tangents[node] = call.operation.tangent(call, walk.operands(node), tx);
  }

  const Emitter& emitter = walk.loss_emitter();
  Tensors gradients = walk.seeded(loss.gradient(emitter, batch, walk.outputs()));
  Tensors gradient_tangents =
      walk.seeded(loss.curvature(emitter, batch, walk.outputs(), walk.of_outputs(tangents)));

  for (int node = walk.size() - 1; node >= 0; --node) {
    const NodeCall& call = walk.call(node);
    const Tensors tx = operand_tangents(walk, node, tangents, network, direction);
    if (!any_present(tx) || !gradients[node]) continue;
    const Tensors first = walk.backward(node, gradient_tangents);
    const Tensors second = walk.hand_back(
        node, call.operation.curvature(call, walk.operands(node), tx, gradients[node]),
        gradient_tangents);
    accumulate(call, network, first, second);
    walk.backward(node, gradients);
  }
  return walk.take_program();
}

}  // namespace covey
