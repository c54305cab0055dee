#include "objective/scorer.hpp"

#include <algorithm>
#include <sstream>

#include "base/text.hpp"

namespace covey {

void Scorer::add(Index sample, std::span<const double> outputs) {
  const TaskLoss loss(task, data.inputs.shape_of(data.row(sample)));
  const Tally tally = loss.measure(data.targets, data.row(sample), outputs, data.weights);
  const std::vector<double> estimate = objective.estimate(outputs);
  const bool is_sound = std::ranges::all_of(estimate, [](double x) { return std::isfinite(x); });
  sums_[0] += is_sound ? tally.terms : NAN;
  sums_[1] += tally.weight;
  sums_[2] += tally.dice;
  const bool has_weight =
      !data.weights || std::ranges::max(data.weights.numbers(data.row(sample))) > 0;
  if (is_sound && has_weight) judge(sample, estimate);
}

void Scorer::mark_weightless(Index sample, std::span<double> targets, double mark) const {
  if (!data.weights) return;
  const std::vector<double> weights = data.weights.numbers(data.row(sample));
  const std::size_t width = targets.size() / weights.size();
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] == 0) std::ranges::fill(targets.subspan(i * width, width), mark);
  }
}

std::vector<double> Scorer::known_targets(Index sample) const {
  std::vector<double> targets = data.targets.numbers(data.row(sample));
  if (task.ignored) std::ranges::replace(targets, static_cast<double>(*task.ignored), double{NAN});
  mark_weightless(sample, targets, NAN);
  return targets;
}

Assessment Scorer::finish(const Group& group) {
  group.sum(ExactSum::digits_of(sums_));
  const Tally total{{sums_[0].value(), sums_[1].value(), sums_[2].value()},
                    static_cast<double>(data.size())};
  Scores scores = total.scores();
  std::vector<Json> classes = conclude(group, scores);
  for (std::size_t i = 0; i < classes.size(); ++i) {
    const Json name =
        Json::object({{"name", task.classes.names[i]}, {"label", task.classes.labels[i]}});
    classes[i] = name.with(classes[i]);
  }
  return {scores, Json::array(classes)};
}

std::unique_ptr<Scorecard> Scorer::card(const Group& group) const {
  std::string mine;
  group.agree([&] {
    const std::unique_ptr<Scorecard> own = own_card();
    own->data = data.name;
    own->noun = sample_noun(data.inputs.shape);
    mine = own->json().text() + '\n';
  });
  std::istringstream lines(group.gather(mine));
  std::unique_ptr<Scorecard> all;
  for (std::string line; std::getline(lines, line);) {
    std::unique_ptr<Scorecard> one = stored_scorecard(Json::parse(line));
    if (!all) {
      all = std::move(one);
    } else if (one) {
      all->add(*one);
    }
  }
  if (all && !data.files.empty()) all->name_samples(data.files);
  return all;
}

double mean_of_known(std::span<const double> values) {
  double sum = 0, count = 0;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    sum += value;
    ++count;
  }
  return sum / count;
}

}  // namespace covey
