#include "data/sample_set.hpp"

#include "base/leading_input.hpp"

namespace covey {
namespace {

void add_remarks(const Dataset& from, Dataset& to) {
  to.notes.insert(to.notes.end(), from.notes.begin(), from.notes.end());
  to.doubts.insert(to.doubts.end(), from.doubts.begin(), from.doubts.end());
}

}  // namespace

SampleSet SampleSet::of(Dataset data) {
  Targets targets{std::exchange(data.targets, {}), std::exchange(data.weights, {}),
                  data.target_review};
  return {data.name, {data}, {std::move(targets)}, data.subset};
}

std::size_t SampleSet::leading() const {
  return leading_input(inputs, [](const Dataset& one) { return one.inputs.shape; });
}

std::vector<std::size_t> SampleSet::labelled() const {
  std::vector<std::size_t> outputs;
  for (std::size_t output = 0; output < targets.size(); ++output) {
    if (has_targets(output)) outputs.push_back(output);
  }
  return outputs;
}

Dataset SampleSet::of_input(std::size_t input) const {
  Dataset data = inputs[input];
  data.name = name;
  data.subset = subset;
  return data;
}

Dataset SampleSet::of_output(std::size_t output) const {
  Dataset data = of_input(leading());
  if (!has_targets(output)) return data;
  data.targets = targets[output].values;
  data.weights = targets[output].weights;
  data.target_review = targets[output].review;
  return data;
}

std::vector<Dataset> SampleSet::all_fields() const {
  const std::vector<std::size_t> outputs = labelled();
  std::vector<Dataset> all{of_output(outputs.empty() ? 0 : outputs.front())};
  const auto add = [&](const Field& field, const Review& review) {
    if (field) all.push_back({.inputs = field, .subset = subset, .review = review});
  };
  for (const Dataset& input : inputs) {
    if (&input != &lead()) add(input.inputs, input.review);
  }
  for (const std::size_t output : outputs) {
    if (output != outputs.front()) add(targets[output].values, targets[output].review);
    add(targets[output].weights, targets[output].weights_review);
  }
  return all;
}

std::pair<SampleSet, SampleSet> hold_out(const SampleSet& data,
                                         const std::function<bool(Index)>& held) {
  SampleSet rest = data;
  rest.subset.clear();
  SampleSet apart = rest;
  apart.name = "held-out";
  apart.groups = {};
  for (Index sample = 0; sample < data.size(); ++sample) {
    (held(sample) ? apart : rest).subset.push_back(data.row(sample));
  }
  return {std::move(rest), std::move(apart)};
}

void tell_how_it_was_read(const SampleSet& data, Log& log, const SampleSet* told) {
  Dataset known;
  for (std::size_t i = 0; told != nullptr && i < told->inputs.size(); ++i)
    add_remarks(told->inputs[i], known);
  for (const Dataset& input : data.inputs) {
    tell_how_it_was_read(input, log, known);
    add_remarks(input, known);
  }
}

}  // namespace covey
