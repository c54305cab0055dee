#include "tracing/view.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.hpp"

namespace covey::tracing {

Index size_of(std::span<const Index> dims) {
  constexpr std::size_t kMostAxes = 8;
  constexpr double kMostValues = 0x1p40;  // of a whole batch
  if (dims.size() > kMostAxes) refuse("an array has {} axes, more than {}", dims.size(), kMostAxes);
  double bound = 1;
  for (const Index side : dims) bound *= static_cast<double>(std::max<Index>(side, 1));
  if (bound > kMostValues || std::ranges::any_of(dims, [](Index side) { return side < 0; }))
    refuse("no array can be {}", dims);
  return std::reduce(dims.begin(), dims.end(), Index{1}, std::multiplies());
}

Dims all_axes(std::size_t rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims permuted(const Dims& items, const Dims& order) {
  Dims picked;
  for (const Index axis : order) picked.push_back(items[axis]);
  return picked;
}

Dims inverse_of(const Dims& order) {
  Dims inverse(order.size());
  for (Index i = 0; const Index axis : order) inverse[axis] = i++;
  return inverse;
}

Index size_after(const Dims& dims, Index axis) {
  return size_of(std::span(dims).subspan(axis + 1));
}

Index axis_within(Index axis, std::size_t rank) {
  const auto count = static_cast<Index>(rank);
  if (axis < -count || axis >= count) refuse("it names the axis {} among {}", axis, rank);
  return axis < 0 ? axis + count : axis;
}

Dims axes_within(const Dims& axes, std::size_t rank) {
  std::set<Index> all;
  for (const Index axis : axes) all.insert(axis_within(axis, rank));
  return {all.begin(), all.end()};
}

bool has(const Dims& axes, Index axis) { return std::ranges::count(axes, axis) > 0; }

Dims without(Dims axes, const Dims& others) {
  std::erase_if(axes, [&](Index axis) { return has(others, axis); });
  return axes;
}

Dims broadcast_dims(Dims one, Dims other) {
  if (one.size() < other.size()) std::swap(one, other);
  other.insert(other.begin(), one.size() - other.size(), 1);
  Dims both = one;
  for (std::size_t i = 0; i < one.size(); ++i) {
    if (one[i] == 1) both[i] = other[i];
    if (other[i] != 1 && other[i] != both[i]) refuse("{} and {} do not go together", one, other);
  }
  size_of(both);
  return both;
}

View::View(Dims dims) : dims_(std::move(dims)) { append({size_of(dims_)}); }

View::View(const Dims& dims, const Dims& order)
    : View(View(permuted(dims, order)).transposed(inverse_of(order)).value()) {}

void View::append(Run run) {
  if (run.size <= 1) return;
  if (runs_.empty() || runs_.back().stride != run.size * run.stride) return runs_.push_back(run);
  runs_.back() = {runs_.back().size * run.size, run.stride};
}

View::Move View::move() const {
  Dims in_memory = all_axes(runs_.size());
  std::ranges::sort(in_memory, std::greater(), [&](Index run) { return runs_[run].stride; });
  Move move{{}, inverse_of(in_memory)};
  for (const Index run : in_memory) move.split.push_back(runs_[run].size);
  return move;
}

std::optional<std::vector<std::vector<View::Run>>> View::runs_by_axis() const {
  std::vector<Run> left(runs_.rbegin(), runs_.rend());
  std::vector<std::vector<Run>> all;
  for (Index side : dims_) {
    for (all.emplace_back(); side > 1 && !left.empty(); side /= all.back().back().size) {
      Run& run = left.back();
      const Index taken = std::min(side, run.size);
      if (std::max(side, run.size) % taken != 0) return std::nullopt;
      run.size /= taken;
      all.back().push_back({taken, run.size * run.stride});
      if (run.size == 1) left.pop_back();
    }
  }
  return all;
}

std::optional<Dims> View::strides() const {
  const auto by_axis = runs_by_axis();
  if (!by_axis) return std::nullopt;
  Dims strides;
  for (const std::vector<Run>& runs : *by_axis) {
    strides.push_back(runs.empty() ? 0 : std::ranges::min(runs, {}, &Run::stride).stride);
  }
  return strides;
}

View View::reshaped(Dims dims) const {
  if (size_of(dims) != size_of(dims_)) refuse("it cannot make {} of {}", dims, dims_);
  View view = *this;
  view.dims_ = std::move(dims);
  return view;
}

std::optional<View> View::transposed(const Dims& order) const {
  if (std::ranges::is_sorted(order)) return *this;
  const auto by_axis = runs_by_axis();
  if (!by_axis) return std::nullopt;
  View view(permuted(dims_, order));
  view.runs_.clear();
  for (const Index axis : order) {
    for (const Run run : (*by_axis)[axis]) view.append(run);
  }
  return view;
}

}  // namespace covey::tracing
