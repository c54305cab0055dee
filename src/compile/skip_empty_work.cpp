#include <algorithm>

#include "compile/passes.hpp"

namespace covey {

void skip_empty_work(Program& program) {
  const auto is_empty = [](const Tensor& tensor) { return tensor.size == 0; };
  for (Instruction& instruction : std::exchange(program.instructions, {})) {
    const Tensors written = instruction.writes();
    if (std::ranges::none_of(instruction.reads(), is_empty) &&
        (written.empty() || !std::ranges::all_of(written, is_empty))) {
      program.instructions.push_back(std::move(instruction));
      continue;
    }
    for (const Tensor& tensor : written) {
      if (!is_empty(tensor))
        program.instructions.push_back({op::Zero{tensor}, instruction.activity});
    }
  }
}

}  // namespace covey
