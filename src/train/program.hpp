#pragma once

#include <map>
#include <memory>
#include <variant>
#include <vector>

#include "base/timeline.hpp"
#include "kernels/ops.hpp"

namespace covey {

/// Replaces `values` by their sums over the ranks.
struct SumOverRanks {
  Tensor values;
};

/// This rank's gradients in `bucket` are final.
struct GradientsReady {
  Range bucket;
};

struct Instruction {
  std::variant<op::Op, SumOverRanks, GradientsReady> action;
  Activity activity;
};

/// One pass of a network over a fixed number of samples, as a list of instructions. Its scratch
/// tensors share an arena: two lie in the same place if they are never needed at the same time.
class Program {
 public:
  Tensor scratch(Index size, Type type);

  /// An operation on an empty batch becomes the zeroing of whatever it would sum into, so a rank
  /// without samples runs the same program as the others.
  void emit(const op::Op& operation, const Activity& activity);
  void emit(const SumOverRanks& sum, const Activity& activity);
  void emit(const GradientsReady& ready) {
    instructions_.push_back({ready, {"", Stage::exchange}});
  }

  /// Keeps other tensors out of the memory of these for the next `count` instructions.
  void hold(const op::Tensors& tensors, Index count) {
    if (count > 0) note_uses(tensors, count - 1);
  }

  const std::vector<Instruction>& instructions() const { return instructions_; }

  /// Hands over the instructions and keeps the scratch tensors, so that a pass can be rewritten.
  std::vector<Instruction> take_instructions();

  std::size_t arena_bytes() const { return place(nullptr); }
  /// Gives the scratch tensors their addresses in an arena of at least that size.
  void bind(const Tensor& arena) const { place(arena.data<std::byte>()); }

  /// The network's output, which stays valid after a program that only goes forward.
  Tensor logits;

 private:
  struct Scratch : Block {
    std::size_t first = SIZE_MAX;  ///< the instructions between which it is in use
    std::size_t last = 0;
  };

  void note_uses(const op::Tensors& tensors, std::size_t later = 0);
  std::size_t place(std::byte* arena) const;

  std::map<const Block*, Scratch*> index_;
  std::vector<std::unique_ptr<Scratch>> scratch_;
  std::vector<Instruction> instructions_;
};

}  // namespace covey
