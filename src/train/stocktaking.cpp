#include "train/stocktaking.hpp"

#include <fmt/ranges.h>

#include "data/scales.hpp"
#include "objective/census.hpp"
#include "run/holdout.hpp"

namespace covey {
namespace {

/// That is how series look when they are taken for images. Later layers may well be left with less
/// than a kernel.
std::optional<std::string> doubt_of_kernels(const Graph& graph) {
  const Shape pixels = graph.input().spatial();
  for (const Node& node : graph.nodes()) {
    if (node.type != "conv" || graph.nodes()[node.inputs.front()].shape.spatial() != pixels)
      continue;
    const Shape& weight = node.parameters.front().dims;
    for (int axis = 0; axis < pixels.rank() && weight.rank() == pixels.rank() + 2; ++axis) {
      if (weight[axis + 2] <= pixels[axis]) continue;
      return fmt::format(
          "the kernel of {} is {} wide along an axis where its input of {} has {}, so it mostly "
          "sees padding{}",
          graph.layer_of(node).name, weight[axis + 2], shape_text(graph.input()), pixels[axis],
          pixels.rank() == 2 ? ". If the samples are series, give --layout ncl or nlc" : "");
    }
  }
  return std::nullopt;
}

}  // namespace

void take_stock(const Group& group, const TrainSettings& settings, Problem& problem) {
  const Census train(group, problem.task(), problem.train);
  std::optional<Census> validation;
  problem.censuses = {{"train", train.text()}};
  if (problem.validation) {
    validation.emplace(group, problem.task(), *problem.validation);
    problem.censuses.emplace_back(problem.validation->name == "test" ? "test" : "val",
                                  validation->text());
  }

  problem.warnings = problem.description.model.warnings;
  const auto add = [&](const std::optional<std::string>& doubt) {
    if (doubt) problem.warnings.push_back(*doubt);
  };
  if (validation) {
    const Accepted* accepted = holds_out(settings) ? nullptr : &settings.reading.accepted;
    group.agree([&] { add(train.doubt_of_classes(problem.task(), *validation, accepted)); });
  }
  add(doubt_of_kernels(problem.graph));
  if (!settings.reading.pixel_scale && !problem.description.standardize &&
      settings.deviation.empty())
    add(doubt_of_scale(problem.train));
  if (settings.edition == Edition::first && (settings.is_steered() || settings.monitor) &&
      problem.validation && problem.validation->name == "test")
    add("this run began by choosing by the test split, so its test scores will flatter it");
}

}  // namespace covey
