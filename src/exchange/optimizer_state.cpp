#include "exchange/optimizer_state.hpp"

#include <algorithm>

#include "kernels/transfer.hpp"

namespace covey {
namespace {

/// Every rank's, in their order, on the chief.
std::vector<Range> gather_ranges(const Group& group, const std::vector<Range>& mine) {
  const std::string bytes = group.gather(
      std::string(reinterpret_cast<const char*>(mine.data()), std::span(mine).size_bytes()));
  std::vector<Range> all(bytes.size() / sizeof(Range));
  std::ranges::copy(bytes, reinterpret_cast<char*>(all.data()));
  return all;
}

}  // namespace

OptimizerState::OptimizerState(const Device& device, const std::vector<op::Slot>& slots)
    : device_(device) {
  for (const op::Slot slot : slots) slots_.try_emplace(slot);
}

void OptimizerState::cover(const std::vector<Range>& ranges) {
  if (!ranges_.empty()) return;
  ranges_ = ranges;
  Index size = 0;
  for (const Range range : ranges) size += range.size();
  Backend& backend = *device_.backend;
  for (auto& [which, slot] : slots_) slot = backend.allocate(size, backend.traits().parameters);
}

Tensor OptimizerState::slot(op::Slot which, Range range) const {
  if (!slots_.contains(which)) return {};
  Index begin = 0;
  for (const Range held : ranges_)
    begin += std::clamp<Index>(range.begin - held.begin, 0, held.size());
  return slots_.at(which).tensor().slice({begin, begin + range.size()});
}

void OptimizerState::load(op::Slot which, std::span<const float> whole) const {
  for (const Range range : ranges_)
    upload(*device_.backend, whole.subspan(range.begin, range.size()), slot(which, range));
}

std::vector<float> OptimizerState::whole(op::Slot which, Index size, bool sharded) const {
  const Group group = sharded ? device_.group : Group();
  if (!sharded && !device_.group.is_chief()) return {};
  const std::vector<Range> ranges = gather_ranges(group, ranges_);
  const std::vector<float> pieces =
      group.gather(download<float>(*device_.backend, slots_.at(which).tensor()));

  std::vector<float> values(group.is_chief() ? size : 0);
  for (auto next = pieces.begin(); const Range range : ranges) {
    std::copy_n(next, range.size(), values.begin() + range.begin);
    next += range.size();
  }
  return values;
}

}  // namespace covey
