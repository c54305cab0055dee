#include "formats/pretrained.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "formats/head.hpp"
#include "model/model_file.hpp"

namespace covey {
namespace {

/// Takes off what a wrapper put before every name: "module." from DistributedDataParallel,
/// "_orig_mod." from torch.compile, or the attribute that held the network.
void strip_wrapper(NamedArrays& arrays, const ParameterLayout& layout) {
  constexpr std::size_t kLongestPrefix = 256;
  if (arrays.empty()) return;
  const std::string wanted = layout.stored().front().name;
  // The names are sorted, so what the first and the last begin with, all do.
  const std::string first = arrays.begin()->first.substr(0, kLongestPrefix);
  std::size_t length = 0;
  while (!arrays.contains(first.substr(0, length) + wanted)) {
    length = first.find('.', length) + 1;
    if (length == 0 || !arrays.rbegin()->first.starts_with(first.substr(0, length))) return;
  }
  for (auto& [name, array] : std::exchange(arrays, {})) {
    arrays[name.substr(length)] = std::move(array);
  }
}

bool has_imagenets_shapes(const Weights& weights, const Graph& graph, const PlacedParameter* head) {
  const auto found = head != nullptr ? weights.arrays.find(head->name) : weights.arrays.end();
  return graph.input().channels() == 3 && found != weights.arrays.end() &&
         found->second.dims.size() == 2 && found->second.dims.front() == 1000;
}

/// Pixels other than the weights were trained on are the usual cause of a poor fine-tuning. A run
/// inherits what is known of them, so they differ only where the user has asked for it.
void check_normalization(const Weights& weights, const Graph& graph, const Description& model,
                         std::size_t input, bool from_imagenet, Log& log) {
  const InputDescription theirs = weights.origin.input(model, input);
  const Normalization used = normalization_of(graph, input);
  const auto warn = [&](std::string_view reason, const Normalization& wanted) {
    log.warn(fmt::format("{} {} with --mean {} --std {}, but this run has {} and {}", weights.file,
                         reason, fmt::join(wanted.mean, ","), fmt::join(wanted.deviation, ","),
                         fmt::join(used.mean, ","), fmt::join(used.deviation, ",")));
  };
  if (theirs.standardize == Standardize::sample && !graph.standardizes_samples(input)) {
    log.warn(
        fmt::format("{} was trained with --standardize=sample, but this run is not", weights.file));
  } else if (theirs.normalization != Normalization{}) {
    if (theirs.normalization != used) warn("was trained", theirs.normalization);
  } else if (from_imagenet && used == Normalization{{0, 0, 0}, {1, 1, 1}}) {
    warn("looks like an ImageNet model, and most are trained",
         {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}});
  }
}

std::vector<std::string> not_in_model(const NamedArrays& arrays, const ParameterLayout& layout) {
  std::set<std::string_view> known;
  for (const PlacedParameter& parameter : layout.stored()) known.insert(parameter.name);
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays) {
    // PyTorch's count of batches only matters to a batch norm without momentum.
    if (!known.contains(name) && !name.ends_with(".num_batches_tracked")) names.push_back(name);
  }
  return names;
}

/// Whether the first filters read three channels, where the data has one.
bool wants_colour(const Weights& weights, const Graph& graph, const ParameterLayout& layout) {
  const PlacedParameter first = layout.stored().front();
  const auto found = weights.arrays.find(first.name);
  return graph.input().channels() == 1 && found != weights.arrays.end() &&
         std::ssize(found->second.values) == 3 * first.range.size();
}

void check_fit(const Weights& weights, const Graph& graph, const ParameterLayout& layout,
               Log& log) {
  std::vector<std::string> problems = layout.misfits(weights.arrays, layout.size());
  const std::vector<std::string> unused = not_in_model(weights.arrays, layout);
  if (!weights.may_have_more) {
    for (const std::string& name : unused) {
      problems.push_back(fmt::format("{:?} is not in the model", name));
    }
  }
  const auto is_finite = [](float value) { return std::isfinite(value); };
  for (const PlacedParameter& parameter : layout.stored()) {
    const auto found = weights.arrays.find(parameter.name);
    if (found == weights.arrays.end() || std::ranges::all_of(found->second.values, is_finite))
      continue;
    problems.push_back(parameter.name + " holds NaN or infinity");
  }
  if (wants_colour(weights, graph, layout)) {
    problems.emplace_back(
        "these weights are for colour images, and the data is grey; --channels 3 repeats its "
        "channel");
  }
  require_fit(weights.file, problems);
  if (!unused.empty()) log.warn(fmt::format("the model has no use for {}", unused));
}

}  // namespace

void adopt_weights(Weights weights, const Graph& graph, const ParameterLayout& layout,
                   const Description& model, std::span<float> flat, Log& log) {
  strip_wrapper(weights.arrays, layout);
  const bool from_imagenet = has_imagenets_shapes(weights, graph, last_filters(graph, layout, 0));
  std::vector<std::string> notices;
  for (const Outputs::Trained& output : model.outputs.trained())
    notices.push_back(fit_head(weights, graph, layout, output, flat));
  check_fit(weights, graph, layout, log);
  layout.from_arrays(weights.arrays, weights.file, flat);
  log.fact("init", weights.file);
  for (const std::string& notice : notices) {
    if (!notice.empty()) log.fact("", notice);
  }
  for (std::size_t i = 0; i < model.inputs.size(); ++i)
    check_normalization(weights, graph, model, i, from_imagenet, log);
}

}  // namespace covey
