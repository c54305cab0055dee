#pragma once

#include "data/field_files.hpp"
#include "objective/objective.hpp"
#include "objective/tally.hpp"

namespace covey {

/// The outputs of a model, and what each stands for.
struct Outputs {
  struct Output {
    std::string name;
    std::shared_ptr<const Objective> objective;  ///< null if it is not trained
  };

  /// An output that has an objective.
  struct Trained {
    std::size_t index = 0;
    std::string name;  ///< which scores and predictions go by; empty for the model's only output
    std::shared_ptr<const Objective> objective;

    const Task& task() const { return objective->task(); }
    /// The name and then `ending`, or nothing.
    std::string prefix(std::string_view ending) const {
      return name.empty() ? "" : name + std::string(ending);
    }
  };

  std::vector<Output> all;

  /// There is at least one.
  std::vector<Trained> trained() const;
  const Objective& first() const { return *trained().front().objective; }
  bool are_several() const { return all.size() > 1; }
  std::vector<std::string> names() const;

  /// As if only those were trained for which the data has targets.
  Outputs labelled_in(const SampleSet& data) const;
  std::vector<ScoreKind> scores() const;
  /// Of no samples.
  Tallies blank_tallies() const;
  /// How each of those that are trained lies on the leading input.
  MapGeometries maps() const;
  bool has_maps() const;
  /// Whether targets that were read for the others mean the same to these.
  bool read_as(const Outputs& others) const;
  /// "10 classes", or "10 classes as kind and 1 value as age".
  std::string summary() const;

  /// The samples of a split, with their targets and weights. Refuses those that do not fit.
  /// Collective.
  SampleSet load(const Group& group, const FieldFiles& files, const std::string& split) const;
};

}  // namespace covey
