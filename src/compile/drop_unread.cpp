#include <algorithm>
#include <ranges>
#include <set>

#include "compile/passes.hpp"

namespace covey {

void drop_unread(Program& program) {
  std::set<const Block*> needed;
  for (const Tensor& output : program.outputs) needed.insert(output.block);
  const auto matters = [&](const Tensor& tensor) {
    return program.scratch_of(tensor) == nullptr || needed.contains(tensor.block);
  };
  std::vector<Instruction> kept;
  for (Instruction& instruction : std::views::reverse(program.instructions)) {
    if (std::ranges::none_of(instruction.writes(), matters)) continue;
    for (const Tensor& tensor : instruction.reads()) needed.insert(tensor.block);
    kept.push_back(std::move(instruction));
  }
  std::ranges::reverse(kept);
  program.instructions = std::move(kept);
}

}  // namespace covey
