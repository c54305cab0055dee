#pragma once

#include "data/cutting.hpp"
#include "data/field_files.hpp"
#include "graph/port_role.hpp"
#include "objective/objective.hpp"
#include "objective/own/target.hpp"
#include "objective/tally.hpp"

namespace covey {

/// The outputs of a model, and what each stands for. If it brings its own loss, they have roles
/// instead of objectives.
struct Outputs {
  struct Output {
    std::string name;
    std::shared_ptr<const Objective> objective;  ///< null if it is not trained
    PortRole role = PortRole::none;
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

  /// A loss or a metric of the model's own.
  struct Averaged {
    std::size_t index = 0;
    std::string name;  ///< empty for the only loss
    bool is_metric = false;
  };

  std::vector<Output> all;
  std::vector<Target> targets;  ///< of a model with roles, for which a SampleSet has its own

  bool have_roles() const { return all.front().role != PortRole::none; }
  std::vector<Averaged> averaged() const;
  /// Those that are predicted have objectives then, which take their values as they are. Without
  /// roles nothing changes. It is not for training.
  Outputs with_predictions(const Graph& graph) const;
  /// The names that the data's labels go by.
  std::vector<std::string> labelled_names() const;
  /// Whether the data has what it takes to give a loss.
  bool can_score(const SampleSet& data) const;
  /// A number for each sample. Folds and held-out data get equal shares of each.
  std::vector<Index> strata(const SampleSet& data) const;

  /// There is at least one, unless they have roles.
  std::vector<Trained> trained() const;
  const Objective& first() const { return *trained().front().objective; }
  /// Losses and metrics do not count.
  bool are_several() const { return all.size() - averaged().size() > 1; }
  std::vector<std::string> names() const;

  /// As if only those were trained for which the data has targets.
  Outputs labelled_in(const SampleSet& data) const;
  std::vector<ScoreKind> scores() const;
  /// Of no samples.
  Tallies blank_tallies() const;
  /// How each of those that are trained lies on the leading input.
  MapGeometries maps() const;
  /// For a network whose leading input has this shape.
  TargetMaps target_maps(const Shape& input) const;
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
