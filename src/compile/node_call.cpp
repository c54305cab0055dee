#include "compile/node_call.hpp"

#include <algorithm>

namespace covey {

NodeCall::NodeCall(Program& program, const Network& network, int index, const Batch& samples,
                   Type activations, const Tensor& destination)
    : Call(samples),
      node(network.graph.nodes()[index]),
      operation(*node.operation),
      parameters(network.layout.of_node(index)),
      activity{network.graph.layer_of(node).name,
               node.inputs.empty() ? Stage::batch : Stage::forward},
      program_(program),
      layout_(network.layout),
      activations_(activations) {
  port = network.graph.input_index(index);
  trainable = network.graph.layer_of(node).trainable;
  memory_order = node.memory_order;
  random = Random(batch.seed, Purpose::dropout).branch(node.layer);
  if (trainable) destination_ = destination;
}

Tensor NodeCall::scratch(Index size, Type type) const { return program_.new_scratch(size, type); }

Tensor NodeCall::batch_sums(Index size) const {
  const Tensor sums = scratch(size, Type::f64);
  program_.scratch_of(sums)->holds_batch_sums = true;
  return sums;
}

Tensor NodeCall::constant(const std::vector<double>& values, Type type) const {
  return program_.new_constant(values, type);
}

Tensor NodeCall::emit(const op::Op& kernel) const {
  Instruction& instruction = program_.instructions.emplace_back(kernel, activity);
  const Tensors written = instruction.writes();
  if (std::ranges::count(written, destination_.block, &Tensor::block) > 0) {
    instruction.activity.stage = Stage::backward_weights;
  }
  return written.front();
}

Tensor NodeCall::output() const { return scratch(batch.samples * node.shape.size(), activations_); }

Tensors NodeCall::gradients(const Tensors& x) const {
  Tensors all;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const PlacedParameter* own =
        i >= node.inputs.size() ? &parameters[i - node.inputs.size()] : nullptr;
    const bool is_trained =
        destination_ && own != nullptr && !own->is_tied && layout_.is_trained(*own);
    all.push_back(is_trained ? destination_.slice(own->range) : like(x[i]));
  }
  return all;
}

}  // namespace covey
