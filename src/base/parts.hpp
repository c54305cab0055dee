#pragma once

#include <vector>

#include "base/index.hpp"

namespace covey {

/// Adds one of a list of terms to another.
struct Addition {
  Index from = 0, to = 0;

  bool operator==(const Addition&) const = default;
};

/// The order of an exact sum, which is a binary tree: neighbours are added in pairs, then those
/// pairs in pairs, and so on. It leaves the sum in the first term.
std::vector<Addition> additions_of(Index terms);

/// A fixed number of consecutive parts that samples are cut into, and the ranks that hold them.
/// Each rank holds a whole branch of the tree of additions, so it has one sum to give the others.
class Parts {
 public:
  explicit Parts(Index count, int rank = 0, int ranks = 1);

  Index count() const { return count_; }
  /// The parts of each rank that has any. Those are the first ranks.
  const std::vector<Range>& branches() const { return branches_; }
  /// The branch with the most parts.
  Range largest() const;
  /// This rank's branch, which may be empty.
  Range mine() const { return mine_; }

  /// The samples of `all` that lie in these parts.
  Range samples_in(Range parts, Range all) const {
    return {all.part(parts.begin, count_).begin, all.part(parts.end, count_).begin};
  }
  Range my_samples(Range all) const { return samples_in(mine_, all); }

  /// The rest of the tree, whose terms are the sums of the branches.
  std::vector<Addition> additions_of_branches() const;

 private:
  Index count_;
  std::vector<Range> branches_;
  Range mine_;
};

}  // namespace covey
