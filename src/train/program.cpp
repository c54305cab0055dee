#include "train/program.hpp"

#include <algorithm>

namespace covey {

Tensor Program::scratch(Index size, Type type) {
  Scratch& block = *scratch_.emplace_back(std::make_unique<Scratch>());
  const Tensor tensor{&block, 0, size, type};
  block.bytes = tensor.bytes();
  index_[&block] = &block;
  return tensor;
}

void Program::emit(const op::Op& operation, const Activity& activity) {
  const op::Tensors reads = std::visit([](const auto& o) { return o.reads(); }, operation);
  const op::Tensors writes = std::visit([](const auto& o) { return o.writes(); }, operation);
  if (std::ranges::any_of(reads, [](const Tensor& tensor) { return tensor && tensor.size == 0; })) {
    for (const Tensor& tensor : writes) {
      if (tensor.size > 0) emit(op::Zero{tensor}, activity);
    }
    return;
  }
  note_uses(reads);
  note_uses(writes);
  instructions_.push_back({operation, activity});
}

void Program::emit(const SumOverRanks& sum, const Activity& activity) {
  note_uses({sum.values});
  instructions_.push_back({sum, activity});
}

std::vector<Instruction> Program::take_instructions() {
  for (const auto& block : scratch_) *block = {Block(*block)};
  return std::exchange(instructions_, {});
}

void Program::note_uses(const op::Tensors& tensors, std::size_t later) {
  for (const Tensor& tensor : tensors) {
    const auto found = index_.find(tensor.block);
    if (found == index_.end()) continue;
    found->second->first = std::min(found->second->first, instructions_.size());
    found->second->last = std::max(found->second->last, instructions_.size() + later);
  }
}

// Each block takes the lowest gap that fits when it is first used, which also tends to be the
// memory that was freed last and is still in the cache.
std::size_t Program::place(std::byte* arena) const {
  constexpr Index kAlignment = 256;
  std::vector<Scratch*> used;
  for (const auto& block : scratch_) {
    if (block->first <= block->last && block->bytes > 0) used.push_back(block.get());
  }
  std::ranges::stable_sort(used, {}, &Scratch::first);

  std::map<std::size_t, const Scratch*> live;
  std::size_t peak = 0;
  for (Scratch* block : used) {
    std::erase_if(live, [&](const auto& entry) { return entry.second->last < block->first; });
    std::size_t offset = 0;
    for (const auto& [start, other] : live) {
      if (offset + block->bytes <= start) break;
      offset = round_up(static_cast<Index>(start + other->bytes), kAlignment);
    }
    live[offset] = block;
    peak = std::max(peak, offset + block->bytes);
    if (arena != nullptr) block->address = arena + offset;
  }
  return peak;
}

}  // namespace covey
