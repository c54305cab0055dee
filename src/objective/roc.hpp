#pragma once

#include <map>
#include <vector>

#include "base/json.hpp"
#include "page/markup.hpp"

namespace covey {

/// ROC curves for a page. They are counts in fixed bins of probability, so they can be added.
class RocCurves {
 public:
  /// The key of a curve of all classes together.
  static constexpr Index kPooled = -1;

  void count(Index curve, bool is_positive, double probability);
  void add(const RocCurves& more);

  /// Nothing if there is no curve.
  Markup card(const std::vector<std::string>& names) const;

  Json json() const;
  /// Leaves out what is damaged.
  static RocCurves from(const Json& json, Index classes);

 private:
  static constexpr Index kBins = 256;

  std::map<Index, std::vector<double>> counts_;  ///< of negatives and positives, in each bin
};

}  // namespace covey
