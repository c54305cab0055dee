#pragma once

#include "objective/objective.hpp"

namespace covey {

/// One class for each pixel. A target is a map of the classes' indices, where any larger number is
/// ignored, or else has the probabilities of all classes as its channels. The outputs are logits,
/// and a prediction is a map of indices.
class Segmentation final : public Objective {
 public:
  static constexpr Index kMostClasses = 65535;

  using Objective::Objective;

  Field read_targets(const Group& group, const DataFile& file,
                     const std::string& split) const override;
  Field random_targets(Index count, const Shape& input) const override;
  /// All classes but the first are foreground.
  std::vector<Index> foreground_of(const Field& targets) const override;

  std::unique_ptr<Scorer> scorer(const Dataset& data) const override;

  std::vector<double> estimate(std::span<const double> outputs) const override;
  void decide(std::vector<double>& estimate) const override;
  double meaning_of(float predicted) const override;
  Shape prediction_shape(const Shape& input) const override {
    return task().geometry.sides_for(input);
  }
  std::string stored_name() const override { return "masks"; }

  /// The index of each pixel's likeliest class, or the count of classes where it is ignored.
  static std::vector<double> classes_of(const Task& task, const Field& targets, Index row);

 private:
  Field read_probabilities(const Group& group, const DataFile& file,
                           const std::string& split) const;
  Type index_type() const { return task().classes.count() <= 255 ? Type::u8 : Type::u16; }
};

/// The index of the largest of each `width` values.
std::vector<double> likeliest_classes(std::span<const double> values, Index width);

}  // namespace covey
