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

void OptimizerState::cover(const std::vector<Range>& ranges) {
  if (!ranges_.empty()) return;
  ranges_ = ranges;
  Index size = 0;
  for (const Range range : ranges) size += range.size();
  Backend& backend = *device_.backend;
  for (Buffer& slot : slots_) slot = backend.allocate(size, backend.traits().parameters);
}

Tensor OptimizerState::slot(int index, Range range) const {
  if (index >= std::ssize(slots_)) return {};
  Index begin = 0;
  for (const Range held : ranges_)
    begin += std::clamp<Index>(range.begin - held.begin, 0, held.size());
  return slots_[index].tensor().slice({begin, begin + range.size()});
}

void OptimizerState::load(const Slots& whole) const {
  for (int index = 0; const std::span<const float> values : whole) {
    for (const Range range : ranges_)
      upload(*device_.backend, values.subspan(range.begin, range.size()), slot(index, range));
    ++index;
  }
}

OptimizerState::Slots OptimizerState::whole(Index size, bool sharded) const {
  const Group group = sharded ? device_.group : Group();
  if (!sharded && !device_.group.is_chief()) return {};
  const std::vector<Range> ranges = gather_ranges(group, ranges_);
  Slots all;
  for (const Buffer& slot : slots_) {
    const std::vector<float> pieces =
        group.gather(download<float>(*device_.backend, slot.tensor()));
    std::vector<float>& values = all.emplace_back(group.is_chief() ? size : 0);
    for (auto next = pieces.begin(); const Range range : ranges) {
      std::copy_n(next, range.size(), values.begin() + range.begin);
      next += range.size();
    }
  }
  return all;
}

}  // namespace covey
