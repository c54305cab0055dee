#pragma once

#include <optional>
#include <span>

#include "base/mapping.hpp"
#include "cluster/group.hpp"

namespace covey {

/// Small sums within one node, through its memory. A rank posts its terms and goes on with other
/// work. Unlike a sum by MPI, this one then needs nothing more of it for the others to finish.
class NodeSum {
 public:
  static constexpr Index kMostTerms = 4096;

  /// Nothing unless the group lies on one node, whose /dev/shm has the room. Collective.
  static std::optional<NodeSum> of(const Group& group);

  /// All ranks call these in turn.
  void post(std::span<const double> terms);
  void collect(std::span<double> sums) const;

 private:
  struct Board;

  NodeSum(Mapping memory, const Group& group)
      : memory_(std::move(memory)), rank_(group.rank()), ranks_(group.size()) {}
  Board& board_of(int rank) const;

  Mapping memory_;
  int rank_, ranks_;
  Index posts_ = 0;
};

}  // namespace covey
