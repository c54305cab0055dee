#include "train/stocktaking.hpp"

#include <fmt/ranges.h>

#include "data/scales.hpp"
#include "graph/operation.hpp"
#include "objective/census.hpp"
#include "objective/joint_loss.hpp"
#include "run/holdout.hpp"

namespace covey {
namespace {

/// That is how series look when they are taken for images. Later layers may well be left with less
/// than a kernel.
std::optional<std::string> doubt_of_kernels(const Graph& graph) {
  const Shape pixels = leading_shape(graph).spatial();
  for (const Node& node : graph.nodes()) {
    if (node.type != "conv" || graph.nodes()[node.inputs.front()].shape.spatial() != pixels)
      continue;
    const Shape weight = node.operation->parameters().front().dims;
    for (int axis = 0; axis < pixels.rank() && weight.rank() == pixels.rank() + 2; ++axis) {
      if (weight[axis + 2] <= pixels[axis]) continue;
      return fmt::format(
          "the kernel of {} is {} wide along an axis where its input of {} has {}, so it mostly "
          "sees padding{}",
          graph.layer_of(node).name, weight[axis + 2], shape_text(leading_shape(graph)),
          pixels[axis],
          pixels.rank() == 2 ? ". If the samples are series, give --layout ncl or nlc" : "");
    }
  }
  return std::nullopt;
}

/// The targets of fed data are not counted, since that would mean loading it all.
Census census_of(const Group& group, const Outputs::Trained& output, const SampleSet& data) {
  return {group, output.task(),
          data.feed ? data.of_input(data.leading()) : data.of_output(output.index)};
}

/// Returns a doubt of the output's classes.
std::optional<std::string> take_census(const Group& group, const TrainSettings& settings,
                                       const Outputs::Trained& output, Problem& problem) {
  const Census train = census_of(group, output, problem.train);
  problem.censuses.emplace_back("train", output.prefix(": ") + train.text());
  if (!problem.validation) return std::nullopt;
  const Census validation = census_of(group, output, *problem.validation);
  problem.censuses.emplace_back(problem.validation->name == "test" ? "test" : "val",
                                output.prefix(": ") + validation.text());

  const Accepted* accepted = holds_out(settings) ? nullptr : &settings.reading.accepted;
  std::optional<std::string> doubt;
  group.agree([&] { doubt = train.doubt_of_classes(output.task(), validation, accepted); });
  return doubt;
}

/// For a model with roles.
void describe_splits(const Group& group, Problem& problem) {
  const auto add = [&](const std::string& split, const SampleSet& data) {
    std::string text = Census(group, {}, data.of_input(data.leading())).text();
    for (std::size_t i = 0; const auto& [name, shape] : problem.outputs().targets)
      text += fmt::format("; {} of {}, {}", name, shape_text(shape),
                          data.targets[i++].review.range.text());
    problem.censuses.emplace_back(split, text);
  };
  add("train", problem.train);
  if (const auto& scored = problem.validation)
    add(scored->name == "test" ? "test" : "val", *scored);
}

}  // namespace

void take_stock(const Group& group, const TrainSettings& settings, Problem& problem) {
  const Description& description = problem.description;
  problem.warnings = description.model.warnings;
  const auto add = [&](const std::optional<std::string>& doubt) {
    if (doubt) problem.warnings.push_back(*doubt);
  };
  for (const Outputs::Trained& output : problem.outputs().trained())
    add(take_census(group, settings, output, problem));
  if (problem.outputs().have_roles()) describe_splits(group, problem);
  add(doubt_of_kernels(problem.graph));
  for (std::size_t i = 0; i < description.inputs.size(); ++i) {
    const Dataset& data = problem.train.inputs[i];
    if (i != description.leading())
      problem.censuses.emplace_back("input", description.inputs[i].name + ": " + range_text(data));
    if (!settings.reading.scale_of(i) && !description.inputs[i].standardize &&
        settings.deviation.empty())
      add(doubt_of_scale(data));
  }
  if (settings.edition == Edition::first && (settings.is_steered() || settings.monitor) &&
      problem.validation && problem.validation->name == "test")
    add("this run began by choosing by the test split, so its test scores will flatter it");
}

}  // namespace covey
