#include "base/box.hpp"

#include <algorithm>
#include <vector>

#include <utility>
#include "base/files.hpp"

namespace covey {

Box Box::within(const Shape& whole) const {
  Box part = *this;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    part.start[axis] = std::clamp<Index>(start[axis], 0, whole[axis]);
    part.sides[axis] =
        std::clamp<Index>(start[axis] + sides[axis], 0, whole[axis]) - part.start[axis];
  }
  return part;
}

Box Box::cross_section() const {
  Box rest;
  for (int axis = 1; axis < sides.rank(); ++axis) {
    rest.start.append(start[axis]);
    rest.sides.append(sides[axis]);
  }
  return rest;
}

void for_each_run(const Shape& whole, const Box& box, const std::function<void(Range)>& visit) {
  int last = whole.rank() - 1;  // the axes after it are taken whole
  Index inner = 1;
  for (; last >= 0 && box.sides[last] == whole[last]; --last) inner *= whole[last];
  if (last < 0) return visit({0, inner});

  const Index length = box.sides[last] * inner;
  for (Index run = 0; run * length < box.sides.size(); ++run) {
    Index first = box.start[last] * inner, stride = whole[last] * inner, rest = run;
    for (int axis = last - 1; axis >= 0; --axis) {
      first += (box.start[axis] + rest % box.sides[axis]) * stride;
      rest /= box.sides[axis];
      stride *= whole[axis];
    }
    visit({first, first + length});
  }
}

// Runs that lie close together are read in one call, with what is between them.
void ArrayOnDisk::read(const Box& box, std::span<std::byte> bytes) const {
  constexpr std::size_t kWidestGap = 1024, kMostBytes = 1 << 20;
  std::vector<Range> runs;
  std::vector<std::byte> stretch;
  auto next = bytes.begin();
  const auto bytes_in = [&](Index from, Index to) { return (to - from) * element_bytes; };
  const auto flush = [&] {
    const Index first = runs.front().begin;
    stretch.resize(bytes_in(first, runs.back().end));
    read_at(descriptor, offset + bytes_in(0, first), stretch, path);
    for (const auto [begin, end] : std::exchange(runs, {}))
      next = std::copy_n(&stretch[bytes_in(first, begin)], bytes_in(begin, end), next);
  };
  for_each_run(sides, box, [&](Range run) {
    if (!runs.empty() && (bytes_in(runs.back().end, run.begin) > kWidestGap ||
                          bytes_in(runs.front().begin, run.end) > kMostBytes))
      flush();
    runs.push_back(run);
  });
  if (!runs.empty()) flush();
}

}  // namespace covey
