#include "formats/head.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/head_nodes.hpp"

namespace covey {
namespace {

/// For each of the model's classes, the file's row of that name, if it has one.
using Rows = std::vector<std::optional<std::size_t>>;

/// Empty unless both sides have names that are more than numbers, and those differ.
Rows rows_by_name(const std::vector<std::string>& theirs, const Classes& ours) {
  const auto is_number = [](const std::string& name) {
    return parse_number<Index>(name).has_value();
  };
  if (theirs == ours.names || std::ranges::all_of(theirs, is_number) ||
      std::ranges::all_of(ours.names, is_number)) {
    return {};
  }
  std::map<std::string_view, std::size_t> places;
  for (std::size_t row = 0; row < theirs.size(); ++row) places[theirs[row]] = row;
  Rows rows;
  for (const std::string& name : ours.names) {
    rows.push_back(places.contains(name) ? std::optional(places[name]) : std::nullopt);
  }
  return rows;
}

/// Whether the two arrays have `theirs` and `ours` rows, and are alike otherwise.
bool has_rows(const Parameter& parameter, const Array& stored, std::size_t theirs,
              std::size_t ours) {
  const std::optional<int> axis = parameter.array_output_axis();
  std::vector<std::size_t> dims = parameter.array_dims();
  return axis && std::exchange(dims[*axis], theirs) == ours && dims == stored.dims;
}

void copy_rows(const Array& from, int axis, const Rows& rows, Array& to) {
  const std::size_t run =
      std::reduce(to.dims.begin() + axis + 1, to.dims.end(), std::size_t{1}, std::multiplies());
  for (std::size_t i = 0; i < to.values.size() / run; ++i) {
    const std::optional<std::size_t> row = rows[i % rows.size()];
    if (!row) continue;
    std::copy_n(&from.values[(i / rows.size() * from.dims[axis] + *row) * run], run,
                &to.values[i * run]);
  }
}

/// Those from its first filters on that an output's channels come from.
std::vector<const PlacedParameter*> head_parameters(const Graph& graph,
                                                    const ParameterLayout& layout,
                                                    std::size_t output) {
  const int last = last_filters(graph, layout, output)->node;
  const std::vector<bool> leads_there = nodes_leading_to(graph, {graph.outputs()[output].node});
  const std::vector<int> nodes = head_nodes(graph, graph.outputs()[output].node);
  std::vector<const PlacedParameter*> all;
  for (const PlacedParameter& parameter : layout.stored()) {
    const bool is_beside =
        std::ranges::count(nodes, parameter.node) > 0 &&
        graph.nodes()[parameter.node].shape.channels() == graph.output(output).channels();
    if ((parameter.node >= last && leads_there[parameter.node]) || is_beside)
      all.push_back(&parameter);
  }
  return all;
}

std::string change_of(const Rows& rows, const Classes& classes) {
  constexpr std::size_t kShown = 10;
  std::vector<std::string> drawn;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (!rows[i]) drawn.push_back(fmt::format("{:?}", classes.names[i]));
  }
  if (drawn.empty()) return "";
  return fmt::format("the file has no class {}{}",
                     fmt::join(std::span(drawn).first(std::min(kShown, drawn.size())), ", "),
                     drawn.size() > kShown ? ", ..." : "");
}

}  // namespace

std::vector<bool> nodes_leading_to(const Graph& graph, const std::vector<int>& ends) {
  std::vector<bool> leads(graph.nodes().size());
  for (const int end : ends) leads[end] = true;
  for (std::size_t i = leads.size(); i-- > 0;) {
    for (const int input : graph.nodes()[i].inputs) leads[input] = leads[input] || leads[i];
  }
  return leads;
}

const PlacedParameter* last_filters(const Graph& graph, const ParameterLayout& layout,
                                    std::size_t output) {
  const std::vector<bool> leads_there = nodes_leading_to(graph, {graph.outputs()[output].node});
  const PlacedParameter* last = nullptr;
  for (const PlacedParameter& parameter : layout.parameters()) {
    if (is_filters(parameter) && leads_there[parameter.node]) last = &parameter;
  }
  return last;
}

std::string fit_head(Weights& weights, const Graph& graph, const ParameterLayout& layout,
                     const Outputs::Trained& output, std::span<const float> fresh) {
  const PlacedParameter* head = last_filters(graph, layout, output.index);
  if (head == nullptr || !weights.arrays.contains(head->name)) return "";
  const Array& stored = weights.arrays[head->name];
  const Classes& classes = output.task().classes;
  const std::vector<std::string> names = weights.origin.output(output).class_names;
  const std::size_t theirs = names.size();
  Rows rows = rows_by_name(names, classes);
  if (!has_rows(*head, stored, theirs, rows.size())) rows.clear();
  if (rows.empty() && stored.dims == head->array_dims()) return "";

  const Layer& layer = graph.layers()[head->layer];
  const std::string change = rows.empty() ? fmt::format("{} is {} in the file and {} here",
                                                        head->name, stored.dims, head->array_dims())
                                          : change_of(rows, classes);
  if (!change.empty() && !layout.is_trained(*head))
    refuse("{}, so {} must be trained, but it is frozen", change, layer.name);

  NamedArrays drawn = layout.to_arrays(fresh);
  for (const PlacedParameter* parameter : head_parameters(graph, layout, output.index)) {
    Array &old = weights.arrays[parameter->name], &made = drawn[parameter->name];
    if (!rows.empty() && has_rows(*parameter, old, theirs, rows.size()))
      copy_rows(old, *parameter->array_output_axis(), rows, made);
    old = std::move(made);
  }
  if (rows.empty()) return fmt::format("{} is re-initialised: {}", layer.name, change);
  return fmt::format("the rows of {} follow the names of the classes{}", layer.name,
                     change.empty() ? "" : ", and some are drawn anew: " + change);
}

}  // namespace covey
