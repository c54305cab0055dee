#include "graph/parameter_layout.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/operation.hpp"

namespace covey {
namespace {

constexpr Index kAlignment = 16;

enum class Section : std::uint8_t { undecayed, decayed, frozen, statistics };

/// For each node, whether a gradient comes back to it from an output.
std::vector<bool> reached_by_gradients(const Graph& graph) {
  std::vector<bool> reached(graph.nodes().size());
  for (const Port& output : graph.outputs()) {
    if (output.role == PortRole::none || output.role == PortRole::loss) reached[output.node] = true;
  }
  for (std::size_t i = reached.size(); i-- > 0;) {
    const Node& node = graph.nodes()[i];
    if (!reached[i] || dynamic_cast<const FlatOperation*>(node.operation.get()) != nullptr)
      continue;
    for (const int input : node.inputs) reached[input] = true;
  }
  return reached;
}

/// As in PyTorch, a parameter without a gradient does not decay.
Section section_of(const Graph& graph, const PlacedParameter& parameter) {
  if (parameter.is_statistic) return Section::statistics;
  if (!graph.layers()[parameter.layer].trainable || parameter.is_frozen || parameter.is_constant())
    return Section::frozen;
  return parameter.has_gradient && parameter.dims.rank() > 1 ? Section::decayed
                                                             : Section::undecayed;
}

}  // namespace

ParameterLayout::ParameterLayout(const Graph& graph) {
  const std::vector<Node>& nodes = graph.nodes();
  for (int i = 0; i < std::ssize(nodes); ++i) {
    if (!nodes[i].parameter) continue;
    const auto reader = std::ranges::find_if(nodes.begin() + i, nodes.end(),
                                             [](const Node& node) { return !node.parameter; });
    parameters_.push_back(
        {*nodes[i].parameter, i, static_cast<int>(reader - nodes.begin()), nodes[i].layer});
  }

  const std::vector<bool> reached = reached_by_gradients(graph);
  for (PlacedParameter& parameter : parameters_) parameter.has_gradient = reached[parameter.source];
  Index end = 0;
  const auto place = [&](Section section) {
    const Index begin = end;
    for (PlacedParameter& parameter : parameters_) {
      if (section_of(graph, parameter) != section) continue;
      if (static_cast<double>(end) + parameter.dims.size<double>() >= kMaxValues) {
        refuse("{}: with {} the model passes the limit of {} parameters", graph.name(),
               parameter.name, with_commas(kMaxValues));
      }
      parameter.range = {end, end + parameter.dims.size()};
      end = round_up(parameter.range.end, kAlignment);
    }
    return Range{begin, end};
  };
  place(Section::undecayed);
  decayed_ = place(Section::decayed);
  place(Section::frozen);
  statistics_ = place(Section::statistics);
  fixed_ = {decayed_.end, end};
}

const PlacedParameter& ParameterLayout::at_node(int source) const {
  return *std::ranges::lower_bound(parameters_, source, {}, &PlacedParameter::source);
}

Index ParameterLayout::count(std::optional<int> layer) const {
  Index total = 0;
  for (const PlacedParameter& p : stored()) {
    if (!p.is_statistic && p.layer == layer.value_or(p.layer)) total += p.range.size();
  }
  return total;
}

Index ParameterLayout::trained_count() const {
  Index total = 0;
  for (const PlacedParameter& p : stored()) total += is_trained(p) ? p.range.size() : 0;
  return total;
}

NamedArrays ParameterLayout::to_arrays(std::span<const float> flat,
                                       const std::string& suffix) const {
  NamedArrays arrays;
  for (const PlacedParameter& parameter : stored()) {
    if (parameter.range.end > std::ssize(flat)) continue;
    Array& array = arrays[parameter.name + suffix];
    array = {parameter.array_dims(), std::vector<float>(parameter.range.size())};
    for_each_element(parameter, [&](Index at, Index i) { array.values[i] = flat[at]; });
  }
  return arrays;
}

void ParameterLayout::from_arrays(const NamedArrays& arrays, const std::string& source,
                                  std::span<float> flat, const std::string& suffix) const {
  require_fit(source, misfits(arrays, std::ssize(flat), suffix));
  for (const PlacedParameter& parameter : stored()) {
    if (parameter.range.end > std::ssize(flat)) continue;
    const std::vector<float>& values = arrays.at(parameter.name + suffix).values;
    for_each_element(parameter, [&](Index at, Index i) { flat[at] = values[i]; });
  }
  fill_constants(flat);
}

void ParameterLayout::fill_constants(std::span<float> flat) const {
  for (const PlacedParameter& parameter : parameters_) {
    if (!parameter.is_constant() || parameter.range.end > std::ssize(flat)) continue;
    const std::vector<float>& values = parameter.constant;
    for_each_element(parameter, [&](Index at, Index i) { flat[at] = values[i % values.size()]; });
  }
}

std::vector<std::string> ParameterLayout::misfits(const NamedArrays& arrays, Index size,
                                                  const std::string& suffix) const {
  std::vector<std::string> problems;
  for (const PlacedParameter& parameter : stored()) {
    if (parameter.range.end > size) continue;
    const auto found = arrays.find(parameter.name + suffix);
    if (found == arrays.end()) {
      problems.push_back(fmt::format("{}{} is missing", parameter.name, suffix));
    } else if (found->second.dims != parameter.array_dims()) {
      problems.push_back(fmt::format("{} is {}, but the model needs {}", found->first,
                                     found->second.dims, parameter.array_dims()));
    }
  }
  return problems;
}

void require_fit(const std::string& source, const std::vector<std::string>& misfits) {
  if (misfits.empty()) return;
  refuse("{} does not fit the model:\n  {}", source, fmt::join(misfits, "\n  "));
}

}  // namespace covey
