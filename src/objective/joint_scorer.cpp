#include "objective/joint_scorer.hpp"

#include "objective/joint_scorecard.hpp"

namespace covey {

JointScorer::JointScorer(const Outputs& outputs, const SampleSet& data)
    : averaged_(outputs.averaged()), sums_(averaged_.size()), samples_(data.size()) {
  if (outputs.have_roles()) return;
  for (const Outputs::Trained& output : outputs.labelled_in(data).trained()) {
    Part& part = parts_.emplace_back(output, data.of_output(output.index));
    part.scorer = output.objective->scorer(part.data);
  }
}

void JointScorer::add(Index sample, std::size_t output, std::span<const double> values) {
  for (std::size_t i = 0; i < averaged_.size(); ++i) {
    if (averaged_[i].index == output) sums_[i] += values.front();
  }
  for (Part& part : parts_) {
    if (part.output.index == output) part.scorer->add(sample, values);
  }
}

Scores JointScorer::means(const Group& group) {
  group.sum(ExactSum::digits_of(sums_));
  const auto count = static_cast<double>(samples_);
  Tallies tallies;
  for (std::size_t i = 0; const auto& [index, name, is_metric] : averaged_)
    tallies.outputs.push_back({name, 1, {{sums_[i++].value(), count}, count}, is_metric});
  return tallies.scores();
}

JointAssessment JointScorer::finish(const Group& group) {
  if (parts_.empty()) return {means(group), Json::object({})};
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
  if (parts_.empty()) return nullptr;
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
