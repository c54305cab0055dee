#pragma once

#include "objective/gallery.hpp"
#include "objective/scorecard.hpp"
#include "page/chart.hpp"

namespace covey {

/// How a model's values compare with the true ones.
struct ValueScorecard final : Scorecard {
  static constexpr const char* kKind = "values";
  static constexpr Index kMostValues = 6;
  static constexpr Index kMostPoints = 500;

  struct Value {
    std::string name;
    std::vector<Point> points;  ///< a choice of true values, each with its prediction
  };

  Index samples = 0;
  Index outputs = 0;
  std::vector<Value> values;  ///< the first of those
  Gallery gallery;            ///< of maps

  bool add(const Scorecard& other) override;
  Json details() const override;
  Markup sections(const std::string& scorer) const override;

  static std::unique_ptr<ValueScorecard> from(const Json& json);
};

}  // namespace covey
