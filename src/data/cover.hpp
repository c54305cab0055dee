#pragma once

#include <memory>

#include <algorithm>
#include "cluster/group.hpp"
#include "data/cutting.hpp"
#include "data/windows.hpp"

namespace covey {

/// The windows that cover all the samples of a set, counted through them in order.
class Cover {
 public:
  /// `outputs` are the maps that are to be blended. Collective.
  Cover(const Group& group, const SampleSet& data, const Shape& window,
        const MapGeometries& outputs, const TargetMaps& targets);

  /// Whether each sample is its own only window.
  bool is_whole() const { return plan_ == nullptr; }
  Index count() const { return first_of(samples_); }
  /// Those of some samples.
  Range of(Range samples) const { return {first_of(samples.begin), first_of(samples.end)}; }
  /// With its channels.
  Shape shape_of(Index sample) const;
  /// Unless it `is_whole`.
  Windows windows_of(Index sample) const { return plan_->windows_of(sample); }

  /// What the draws refer to.
  const SampleSet& rows() const { return rows_; }
  Draw draw(Index window) const { return {.row = is_whole() ? rows_.row(window) : window}; }

 private:
  struct Plan {
    Shape window;
    MapGeometries maps;
    Sizes sizes;                ///< of the samples
    std::vector<Index> firsts;  ///< the first window of each, and then their count

    Windows windows_of(Index sample) const {
      return {sizes[sample].with(window.channels()), window, maps};
    }
    Index sample_of(Index which) const {
      return std::ranges::upper_bound(firsts, which) - firsts.begin() - 1;
    }
  };

  Index first_of(Index sample) const { return is_whole() ? sample : plan_->firsts[sample]; }

  Index samples_;
  std::shared_ptr<const Plan> plan_;
  SampleSet rows_;
};

/// The spatial sides of each sample's leading input. Collective.
Sizes sizes_of(const Group& group, const SampleSet& data);

}  // namespace covey
