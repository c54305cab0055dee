#include "compile/program.hpp"

namespace covey {
namespace {

Tensors used_by(const Instruction& instruction, Tensors (op::Op::*which)() const) {
  if (const auto* sum = std::get_if<SumOverRanks>(&instruction.action)) return {sum->values};
  const auto* operation = std::get_if<op::Op>(&instruction.action);
  Tensors all = operation != nullptr ? (operation->*which)() : Tensors();
  std::erase_if(all, [](const Tensor& tensor) { return !tensor; });
  return all;
}

}  // namespace

Tensors Instruction::reads() const { return used_by(*this, &op::Op::reads); }

Tensors Instruction::writes() const { return used_by(*this, &op::Op::writes); }

Tensor Program::new_scratch(Index size, Type type) {
  auto block = std::make_unique<Scratch>();
  const Tensor tensor{block.get(), 0, size, type};
  block->bytes = tensor.bytes();
  scratch_[tensor.block] = std::move(block);
  return tensor;
}

Tensor Program::new_constant(const std::vector<double>& values, Type type) {
  const Block block{nullptr, values.size() * size_of(type)};
  constants.push_back(std::make_unique<Constant>(Constant{block, values, type}));
  return {constants.back().get(), 0, std::ssize(values), type};
}

Scratch* Program::scratch_of(const Tensor& tensor) const {
  const auto found = scratch_.find(tensor.block);
  return found == scratch_.end() ? nullptr : found->second.get();
}

void Program::bind(const Tensor& arena) const {
  for (const auto& [key, block] : scratch_)
    block->address = arena.data<std::byte>() + block->offset;
}

}  // namespace covey
