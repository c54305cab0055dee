// Which kind of objective data and files get.
#include "objective/objective.hpp"

#include "objective/classification/class_scorecard.hpp"
#include "objective/classification/classification.hpp"

namespace covey {

std::shared_ptr<const Objective> infer_objective(const Group& group, const Split& train,
                                                 const std::optional<Split>& validation) {
  std::vector<Labels> all{train.file.required_labels(train.name)};
  const auto add = [&](const Split& split) {
    if (auto labels = split.file.labels(split.name)) all.push_back(std::move(*labels));
  };
  for (const std::string& name : train.file.splits()) {
    if (name != train.name) add({train.file, name});
  }
  if (validation) add(*validation);
  Classes classes;
  group.agree([&] { classes = Classes::of(all); });
  return std::make_shared<Classification>(std::move(classes));
}

std::shared_ptr<const Objective> stored_objective(const Legend& legend) {
  return std::make_shared<Classification>(legend);
}

std::shared_ptr<const Objective> default_objective(Index outputs) {
  Classes classes;
  for (Index label = 0; label < outputs; ++label) {
    classes.labels.push_back(label);
    classes.names.push_back(std::to_string(label));
  }
  return std::make_shared<Classification>(std::move(classes));
}

std::unique_ptr<Scorecard> stored_scorecard(const Json& json) { return ClassScorecard::from(json); }

Markup missing_scorecard(const std::string& excuse) { return ClassScorecard::missing(excuse); }

}  // namespace covey
