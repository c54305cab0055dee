#include "cluster/node_sum.hpp"

#include <algorithm>
#include <atomic>

#include "cluster/node_memory.hpp"

namespace covey {

// Two rows are enough: a rank posts to the first again only after it has collected the second,
// which the others posted after they had read the first.
struct NodeSum::Board {
  alignas(64) std::atomic<Index> posts;
  alignas(64) double rows[2][kMostTerms];
};

std::optional<NodeSum> NodeSum::of(const Group& group) {
  if (group.size() == 1 || group.node().size() < group.size()) return std::nullopt;
  const std::optional<Mapping> memory = share_on_node(group, group, group.size() * sizeof(Board));
  return memory ? std::optional(NodeSum(*memory, group)) : std::nullopt;
}

NodeSum::Board& NodeSum::board_of(int rank) const {
  return reinterpret_cast<Board*>(memory_.bytes().data())[rank];
}

void NodeSum::post(std::span<const double> terms) {
  Board& mine = board_of(rank_);
  std::ranges::copy(terms, mine.rows[++posts_ % 2]);
  mine.posts.store(posts_, std::memory_order_release);
}

void NodeSum::collect(std::span<double> sums) const {
  std::ranges::fill(sums, 0);
  for (int rank = 0; rank < ranks_; ++rank) {
    const Board& board = board_of(rank);
    const auto has_posted = [&] { return board.posts.load(std::memory_order_acquire) >= posts_; };
    if (!has_posted()) wait_until(has_posted);
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += board.rows[posts_ % 2][i];
  }
}

}  // namespace covey
