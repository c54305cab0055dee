#include "objective/joint_scorer.hpp"

#include "objective/joint_scorecard.hpp"

namespace covey {

JointScorer::JointScorer(const Outputs& outputs, const SampleSet& data) {
  for (const Outputs::Trained& output : outputs.labelled_in(data).trained()) {
    Part& part = parts_.emplace_back(output, data.of_output(output.index));
    part.scorer = output.objective->scorer(part.data);
  }
}

void JointScorer::add(Index sample, std::size_t output, std::span<const double> values) {
  for (Part& part : parts_) {
    if (part.output.index == output) part.scorer->add(sample, values);
  }
}

JointAssessment JointScorer::finish(const Group& group) {
  JointAssessment all{{}, Json::object({})};
  for (auto& [output, data, scorer] : parts_) {
    const Assessment own = scorer->finish(group);
    all.scores.add(output.name, own.scores, output.task().loss_weight);
    all.per_class =
        all.per_class.with(Json::object({{output.prefix("_") + "per_class", own.per_class}}));
  }
  return all;
}

std::unique_ptr<Scorecard> JointScorer::card(const Group& group) const {
  if (parts_.front().output.name.empty()) return parts_.front().scorer->card(group);
  auto all = std::make_unique<JointScorecard>();
  for (const Part& part : parts_) {
    if (std::unique_ptr<Scorecard> own = part.scorer->card(group))
      all->add_output(part.output.name, std::move(own));
  }
  if (!group.is_chief()) return nullptr;
  return all;
}

}  // namespace covey
