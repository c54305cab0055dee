#include "train/stocktaking.hpp"

#include <fmt/ranges.h>

#include "data/scale_doubts.hpp"
#include "objective/census.hpp"

namespace covey {
namespace {

std::vector<std::string> warnings_of(const Problem& problem, const TrainSettings& settings) {
  std::vector<std::string> warnings = problem.description.model.warnings;
  if (is_of_values(problem.task().loss) && settings.augment.moves_pixels()) {
    warnings.emplace_back(
        "--augment mirrors, turns or moves the inputs, but leaves the numbers to predict as they "
        "are; that is wrong for positions and directions");
  }
  const bool chooses =
      settings.patience || settings.monitor || settings.schedule == Schedule::plateau;
  if (chooses && problem.validation && problem.validation->name == "test") {
    warnings.emplace_back(
        "this run chooses by the test split, so its test scores will flatter it; "
        "--val-fraction holds out training data to choose by");
  }
  return warnings;
}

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

  problem.warnings = warnings_of(problem, settings);
  const auto add = [&](const std::optional<std::string>& doubt) {
    if (doubt) problem.warnings.push_back(*doubt);
  };
  std::ranges::for_each(train.doubts(problem.task(), validation), add);
  add(doubt_of_kernels(problem.graph));
  if (!settings.reading.pixel_scale && !settings.task.standardize && settings.deviation.empty())
    add(doubt_of_scale(problem.train));
  if (problem.validation && settings.task.standardize != Standardize::sample) {
    add(doubt_of_range(*problem.validation, problem.description.range));
  }
}

}  // namespace covey
