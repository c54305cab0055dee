#pragma once

#include "objective/scorecard.hpp"

namespace covey {

/// A card for each of a model's several outputs.
class JointScorecard final : public Scorecard {
 public:
  static constexpr const char* kKind = "outputs";

  /// Null if it is damaged.
  static std::unique_ptr<JointScorecard> from(const Json& json);
  void add_output(const std::string& name, std::unique_ptr<Scorecard> card);

  bool add(const Scorecard& other) override;
  Markup sections(const std::string& scorer) const override;

 private:
  Json details() const override;

  std::vector<std::string> names_;
  std::vector<std::unique_ptr<Scorecard>> cards_;
};

}  // namespace covey
