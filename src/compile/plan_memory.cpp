#include <algorithm>

#include "compile/passes.hpp"

namespace covey {
namespace {

/// The instructions from the first that uses a block to the last.
struct Lifetime {
  Scratch* block;
  Index first, last;
};

/// An input over which the operation may write its output, since it goes element by element. That
/// spares the cache a fetch of the output's old contents, too.
Tensor overwritable(const op::Pass& o) { return o.x.whole(); }
Tensor overwritable(const op::Map& o) {
  const auto dense =
      std::ranges::find_if(o.inputs, [](const auto& x) { return x.strides.is_dense(); });
  return dense != o.inputs.end() && o.y.strides.is_dense() ? dense->tensor : Tensor{};
}
Tensor overwritable(const auto& /*other*/) { return {}; }

/// The block that an instruction can fill with `wanted`, if there is no more use for it.
const Block* reusable_by(const Instruction& instruction, const Block* wanted) {
  const auto* operation = std::get_if<op::Op>(&instruction.action);
  if (operation == nullptr) return nullptr;
  const Tensor input = std::visit([](const auto& o) { return overwritable(o); }, *operation);
  if (!input) return nullptr;
  const Tensor output = instruction.writes().front();
  if (output.block != wanted || output.type != input.type) return nullptr;
  const auto is_whole = [&](const Tensor& t) {
    return t.block->bytes == input.bytes() && t.size == input.size;
  };
  const bool is_read_once =
      std::ranges::count(instruction.reads(), input.block, &Tensor::block) == 1;
  return is_whole(input) && is_whole(output) && is_read_once ? input.block : nullptr;
}

/// A backend may run such an instruction beside later ones, since none of those waits for it.
bool may_lag(const Instruction& instruction, const Program& program) {
  return instruction.activity.stage == Stage::backward_weights &&
         std::ranges::none_of(instruction.writes(), [&](const Tensor& tensor) {
           return program.scratch_of(tensor) != nullptr;
         });
}

/// In the order in which they begin.
std::vector<Lifetime> lifetimes_in(const Program& program, Index lag) {
  std::vector<Lifetime> all;
  std::map<const Scratch*, std::size_t> known;
  const auto use = [&](const Tensors& tensors, Index from, Index until) {
    for (const Tensor& tensor : tensors) {
      Scratch* block = program.scratch_of(tensor);
      if (block == nullptr || block->bytes == 0) continue;
      const auto [entry, is_new] = known.try_emplace(block, all.size());
      if (is_new) all.push_back({block, from, until});
      all[entry->second].last = std::max(all[entry->second].last, until);
    }
  };
  Index now = 0;
  for (const Instruction& instruction : program.instructions) {
    use(instruction.reads(), now, now + (may_lag(instruction, program) ? lag : 0));
    use(instruction.writes(), now, now);
    ++now;
  }
  use(program.outputs, now, now);
  return all;
}

}  // namespace

// Each block takes the lowest gap that fits when it is first used, which also tends to be the
// memory that was freed last and is still in the cache.
void plan_memory(Program& program, Index lag) {
  constexpr Index kAlignment = 256;
  std::map<std::size_t, Lifetime> live;  // by offset
  program.arena_bytes = 0;
  for (const Lifetime& next : lifetimes_in(program, lag)) {
    std::erase_if(live, [&](const auto& entry) { return entry.second.last < next.first; });
    if (next.first < std::ssize(program.instructions)) {
      const Block* input = reusable_by(program.instructions[next.first], next.block);
      const auto spent = std::ranges::find_if(live, [&](const auto& entry) {
        return entry.second.block == input && entry.second.last == next.first &&
               entry.second.first < next.first;
      });
      if (spent != live.end()) {
        spent->second = next;
        next.block->offset = spent->first;
        continue;
      }
    }
    std::size_t offset = 0;
    for (const auto& [start, other] : live) {
      if (offset + next.block->bytes <= start) break;
      offset = round_up(static_cast<Index>(start + other.block->bytes), kAlignment);
    }
    live[offset] = next;
    next.block->offset = offset;
    program.arena_bytes = std::max(program.arena_bytes, offset + next.block->bytes);
  }
}

}  // namespace covey
