// Operators that take parts of values, join them, or add margins.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

Value join(Site& site) {
  const auto has_samples = [&](std::size_t i) { return site.seen(i).has_samples; };
  const Dims inputs = all_axes(site.input_count());
  const Slot slot = std::ranges::any_of(inputs, has_samples) ? Slot::operand : Slot::other;
  Values parts{site.value(0, slot)};
  while (parts.size() < inputs.size()) parts.push_back(site.value(parts.size(), slot));
  return concat(parts, site.integer("axis", 1));
}

Value sliced_along(const Value& x, Index axis, Index start, Index end, Index step) {
  constexpr Index kOpenEnd = std::numeric_limits<std::int32_t>::max();
  if (step == 0) refuse("it has a step of 0");
  const Index side = x.side(axis), least = step > 0 ? 0 : -1, most = step > 0 ? side : side - 1;
  const auto place = [&](Index given) {
    return std::clamp(given < 0 ? given + side : given, least, most);
  };
  const Index first = step > 0 || side == 0 ? place(start) : std::max<Index>(place(start), 0);
  const Index length = std::max<Index>(step > 0 ? place(end) - first : first - place(end), 0);
  const bool has_margins = step == 1 && start >= 0 && (end < 0 || end >= kOpenEnd);
  if (x.has_samples && !x.is_batch(axis) && has_margins) {
    Margins margins(x.rank());
    margins[axis] = {-first, place(end) - side};
    return pad(x, margins);
  }
  // A part that is all of the axis now would not be so at another size.
  if (x.has_samples && length == side && step == 1 && !x.is_batch(axis))
    x.tracer->use((*shape_of(x).numbers)[axis]);
  return slice(x, axis, first, divide_up(length, std::abs(step)), step);
}

Value sliced(Site& site) {
  const Dims starts = site.list("starts", 1).value_or(Dims{}),
             ends = site.list("ends", 2).value_or(Dims{});
  const Dims axes = site.list("axes", 3).value_or(all_axes(starts.size()));
  const Dims steps = site.list("steps", 4).value_or(Dims(starts.size(), 1));
  Value x = site.value(0);
  if (ends.size() != starts.size() || axes.size() != starts.size() ||
      steps.size() != starts.size() || starts.size() > x.rank())
    refuse("it needs as many starts, ends, axes and steps");
  for (std::size_t i = 0; i < starts.size(); ++i)
    x = sliced_along(x, axis_within(axes[i], x.rank()), starts[i], ends[i], steps[i]);
  return x;
}

Value gathered(Site& site) {
  site.needs_unscaled(1);
  return gather(site.value(0, site.seen(1).has_samples ? Slot::filters : Slot::other),
                site.value(1), site.integer("axis", 0));
}

/// Parts of this size, and a last one of what is left.
Dims even_sizes(Index side, Index size) {
  constexpr Index kMostParts = 1 << 10;
  if (size < 1 || side / size > kMostParts)
    refuse("it cannot split {} into parts of {}", side, size);
  Dims sizes(side / size, size);
  if (side % size > 0) sizes.push_back(side % size);
  return sizes;
}

Values split_into(const Value& x, Index axis, const Dims& sizes) {
  Index first = 0;
  Values parts;
  for (const Index size : sizes) {
    if (size < 1 || size > x.side(axis) - first) refuse("its parts of {} do not fit", sizes);
    parts.push_back(slice(x, axis, std::exchange(first, first + size), size));
  }
  return parts;
}

/// Parts of the batch's axis are counted in batches, and so hold for a batch of any size.
std::optional<Dims> given_sizes(const Site& site, Index axis) {
  const bool is_batch = site.seen(0).is_batch(axis_within(axis, site.seen(0).rank()));
  return is_batch && site.has(1) ? site.shape(1) : site.list("split", 1);
}

Values split(Site& site) {
  const Index axis = site.integer("axis", 0), side = site.seen(0).side(axis);
  const Index count = std::ssize(site.node.outputs);
  const std::optional<Dims> sizes = given_sizes(site, axis);
  if (sizes && std::ssize(*sizes) != count) refuse("it needs a size for each part");
  return split_into(site.value(0), axis, sizes ? *sizes : even_sizes(side, divide_up(side, count)));
}

Values split_to_sequence(Site& site) {
  site.gives_sequence = true;
  const Index axis = site.integer("axis", 0);
  const Value x = site.value(0);
  const bool is_one_size = site.constant(1).rank() == 0;
  const Dims sizes = given_sizes(site, axis).value_or(Dims{});
  return split_into(x, axis, is_one_size ? even_sizes(x.side(axis), sizes.at(0)) : sizes);
}

Value sequence_at(Site& site) {
  const Values& parts = site.known(0).values;
  return parts[axis_within(whole_number(site.number(1)), parts.size())];
}

Value padded(Site& site) {
  const Value x = site.value(0);
  const Dims pads = site.list("pads", 1).value_or(Dims{});
  const Dims axes = site.list("axes", 3).value_or(all_axes(x.rank()));
  if (pads.size() != 2 * axes.size()) refuse("it needs two pads for each of its axes");
  Margins margins(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i)
    margins[axis_within(axes[i], x.rank())] = {pads[i], pads[axes.size() + i]};
  return pad(x, margins, site.text("mode", "constant"),
             site.has(2) ? reshape(site.value(2), {}) : site.real("value", 0));
}

}  // namespace

Rules part_rules() {
  return {{"Concat", join},
          {"Slice", sliced},
          {"Gather", gathered},
          {"Split", split},
          {"SplitToSequence", split_to_sequence},
          {"SequenceAt", sequence_at},
          {"Pad", padded}};
}

}  // namespace covey::from_onnx
