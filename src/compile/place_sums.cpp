// Where the ranks add up what they have computed. It must come out the same on all of them, so it
// looks at which tensors are used, and never at how many samples they hold.
#include <algorithm>
#include <set>

#include "compile/passes.hpp"

namespace covey {
namespace {

/// The last part of `gradients` that the instruction writes. Empty if it writes none.
Range last_written(const Instruction& instruction, const Tensor& gradients) {
  Range last;
  for (const Tensor& tensor : instruction.writes()) {
    if (tensor.block != gradients.block) continue;
    const auto begin =
        static_cast<Index>((tensor.offset - gradients.offset) / size_of(tensor.type));
    if (begin >= last.begin) last = {begin, begin + tensor.size};
  }
  return last;
}

}  // namespace

void place_batch_sums(Program& program) {
  std::set<const Block*> summed;
  for (Instruction& instruction : std::exchange(program.instructions, {})) {
    for (const Tensor& tensor : instruction.reads()) {
      const Scratch* scratch = program.scratch_of(tensor);
      if (scratch == nullptr || !scratch->holds_batch_sums || !summed.insert(scratch).second)
        continue;
      program.instructions.push_back(
          {SumOverRanks{tensor}, {instruction.activity.layer, Stage::exchange}});
    }
    program.instructions.push_back(std::move(instruction));
  }
}

void place_buckets(Program& program, const Tensor& gradients) {
  constexpr Index kBucket = Index{1} << 18;  // a MiB: enough to fill a link
  std::vector<Instruction> all = std::exchange(program.instructions, {});
  std::vector<Index> unfinished(all.size() + 1);  // where what is written from each on ends
  for (std::size_t i = all.size(); i-- > 0;) {
    unfinished[i] = std::max(unfinished[i + 1], last_written(all[i], gradients).end);
  }

  Index end = gradients.size;
  const auto announce = [&](Index begin) {
    program.instructions.emplace_back(GradientsReady{{begin, end}}, Activity{"", Stage::exchange});
    end = begin;
  };
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Range written = last_written(all[i], gradients);
    program.instructions.push_back(std::move(all[i]));
    const bool completes = written.size() > 0 && written.begin >= unfinished[i + 1];
    if (completes && end - written.begin >= kBucket) announce(written.begin);
  }
  if (end > 0) announce(0);
}

}  // namespace covey
