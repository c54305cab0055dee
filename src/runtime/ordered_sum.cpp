#include "runtime/ordered_sum.hpp"

#include "kernels/ops.hpp"

namespace covey {

Kernel add_branches(Backend& backend, const Parts& parts, const Tensors& terms, const Tensor& sum) {
  if (sum.size == 0) return {};
  std::vector<op::Pass> additions;
  for (const auto [from, to] : parts.additions_of_branches())
    additions.push_back(op::through(terms[from], op::adding(terms[to]), terms[to]));
  if (additions.empty()) additions.push_back(op::copy(terms.front(), sum));
  additions.back().stages.back() = op::storing(sum);
  std::vector<Kernel> kernels;
  kernels.reserve(additions.size());
  for (const op::Pass& addition : additions) kernels.push_back(backend.compile(addition));
  return in_turn(std::move(kernels));
}

Kernel ordered_sum(const Device& device, const Parts& parts, const Tensor& values) {
  const int ranks = device.group.size(), me = device.group.rank();
  if (ranks == 1) return [] {};
  const auto slice_of = [&](int rank) {
    return values.slice(Range{0, values.size}.part(rank, ranks));
  };
  const Tensor mine = slice_of(me);
  const Index branches = std::ssize(parts.branches());
  const auto inbox =
      std::make_shared<Buffer>(device.backend->allocate(branches * mine.size, mine.type));

  Tensors terms;
  Sums::Parcels theirs, copies, contributions;
  for (int rank = 0; rank < ranks; ++rank) {
    if (rank < branches) {
      terms.push_back(
          rank == me ? mine : inbox->tensor().slice({rank * mine.size, (rank + 1) * mine.size}));
    }
    if (rank == me) continue;
    theirs.push_back({rank, slice_of(rank)});
    copies.push_back({rank, mine});
    if (rank < branches) contributions.push_back({rank, terms.back()});
  }
  return [inbox, all = in_turn(
                     {device.sums->trade(me < branches ? theirs : Sums::Parcels(), contributions),
                      add_branches(*device.backend, parts, terms, mine),
                      device.sums->trade(copies, theirs)})] { all(); };
}

}  // namespace covey
