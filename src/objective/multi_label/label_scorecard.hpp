#pragma once

#include "objective/class_counts.hpp"
#include "objective/roc.hpp"
#include "objective/scorecard.hpp"

namespace covey {

/// How a model did on some samples, label by label.
struct LabelScorecard final : Scorecard {
  static constexpr const char* kKind = "labels";

  Index samples = 0;
  std::vector<std::string> labels;
  ClassCounts counts;
  RocCurves roc;

  bool add(const Scorecard& other) override;
  Json details() const override;
  Markup sections(const std::string& scorer) const override;

  static std::unique_ptr<LabelScorecard> from(const Json& json);
};

}  // namespace covey
