#include <algorithm>

#include "compile/passes.hpp"

namespace covey {

void skip_empty_work(Program& program) {
  const auto is_empty = [](const Tensor& tensor) { return tensor.size == 0; };
  for (Instruction& instruction : std::exchange(program.instructions, {})) {
    if (std::ranges::none_of(instruction.reads(), is_empty)) {
      program.instructions.push_back(std::move(instruction));
      continue;
    }
    for (const Tensor& tensor : instruction.writes()) {
      if (!is_empty(tensor))
        program.instructions.push_back({op::Zero{tensor}, instruction.activity});
    }
  }
}

}  // namespace covey
