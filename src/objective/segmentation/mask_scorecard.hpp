#pragma once

#include "objective/class_counts.hpp"
#include "objective/gallery.hpp"
#include "objective/scorecard.hpp"

namespace covey {

/// How a model's masks compare with the true ones.
struct MaskScorecard final : Scorecard {
  static constexpr const char* kKind = "masks";

  Index samples = 0;
  std::vector<std::string> classes;
  ClassCounts counts;  ///< of pixels
  double entries = 0;  ///< where masks overlap, all the labels of all pixels; else 0
  Gallery gallery;

  static double accuracy(const ClassCounts& counts, double entries);

  bool add(const Scorecard& other) override;
  Json details() const override;
  Markup sections(const std::string& scorer) const override;

  static std::unique_ptr<MaskScorecard> from(const Json& json);
};

}  // namespace covey
