#include "data/cover.hpp"

#include <cmath>

namespace covey {

// The ranks share the work, since a script may have to load each sample to tell.
Sizes sizes_of(const Group& group, const SampleSet& data) {
  const int axes = data.shape().rank() - 1;
  std::vector<double> all(data.size() * axes);
  const Range share = Range{0, data.size()}.part(group.rank(), group.size());
  group.agree([&] {
    for (Index sample = share.begin; sample < share.end; ++sample)
      std::ranges::copy(data.shape_of(sample).spatial(), all.begin() + sample * axes);
  });
  group.sum(all);
  Sizes sizes;
  for (auto next = all.begin(); sizes.count() < data.size();) {
    Shape sides;
    while (sides.rank() < axes) sides.append(std::llround(*next++));
    sizes.add(sides);
  }
  return sizes;
}

Cover::Cover(const Group& group, const SampleSet& data, const Shape& window,
             const MapGeometries& outputs, const TargetMaps& targets)
    : samples_(data.size()), rows_(data) {
  if (!data.lead().inputs.is_uneven() && data.shape().widened(4) == window.widened(4)) return;
  Plan plan{window, outputs, sizes_of(group, data), {0}};
  for (Index sample = 0, count = 0; sample < samples_; ++sample) {
    if (sample == 0 || plan.sizes[sample] != plan.sizes[sample - 1])
      count = plan.windows_of(sample).count();
    plan.firsts.push_back(plan.firsts.back() + count);
  }
  const Box one = Box::all_of(window.spatial());
  const bool may_pad = one.within(plan.sizes.least()) != one;
  plan_ = std::make_shared<const Plan>(std::move(plan));

  const auto row_of = [plan = plan_, subset = std::make_shared<const std::vector<Index>>(
                                         data.subset)](Index which) {
    const Index sample = plan->sample_of(which);
    return subset->empty() ? sample : (*subset)[sample];
  };
  const auto box_of = [plan = plan_](Index which) {
    const Index sample = plan->sample_of(which);
    return plan->windows_of(sample).box(which - plan->firsts[sample]);
  };
  rows_ = cut_from(data, {.frame = one.sides,
                          .maps = targets,
                          .may_pad = may_pad,
                          .row_of = row_of,
                          .box_of = box_of});
}

Shape Cover::shape_of(Index sample) const {
  return is_whole() ? rows_.shape() : plan_->sizes[sample].with(plan_->window.channels());
}

}  // namespace covey
