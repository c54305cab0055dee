#include "model/plain_mean.hpp"
#include "graph/batch_sides.hpp"
#include "graph/properties.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace covey {
namespace {

/// How a value depends on the samples.
struct Dependence {
  enum Kind : std::uint8_t {
    none,
    own,   ///< only on its own sample
    mean,  ///< its mean over the batch would be the same if each sample were alone
  } kind = none;
  int power = 0;  ///< of the batch's size, which it is multiplied by besides

  bool is_local() const { return kind != mean && power == 0; }
  bool is_fixed() const { return kind == none; }
};
using Operands = std::span<const Dependence>;

constexpr std::array<std::string_view, 11> kLinear{"add",     "subtract",  "scale",     "sum",
                                                   "mean",    "reshape",   "rearrange", "transpose",
                                                   "flatten", "broadcast", "slice"};

bool is_batch_sum(std::string_view type) { return type == "batch_sum" || type == "batch_mean"; }

Dependence strongest(Operands all) { return std::ranges::max(all, {}, &Dependence::kind); }

std::optional<Dependence> sum_of(Operands all) {
  if (std::ranges::count(all, all.front().power, &Dependence::power) < std::ssize(all)) return {};
  return strongest(all);
}

std::optional<Dependence> product_of(Dependence a, Dependence b, int exponent) {
  if (!b.is_fixed() && (exponent < 0 || !a.is_fixed())) return {};
  return Dependence{std::max(a.kind, b.kind), a.power + exponent * b.power};
}

/// Nothing if it mixes the samples in any other way.
std::optional<Dependence> dependence_of(std::string_view type, Operands x) {
  if (type == "input" || type == "random") return Dependence{Dependence::own};
  if (is_batch_sum(type)) {
    return Dependence{x[0].is_fixed() ? Dependence::none : Dependence::mean,
                      x[0].power + (type == "batch_sum" ? 1 : 0)};
  }
  if (type.starts_with("batch_") && type != "batch_norm") return {};
  if (std::ranges::all_of(x, &Dependence::is_local)) return x.empty() ? Dependence{} : strongest(x);
  if (std::ranges::count(kLinear, type) > 0) return sum_of(x);
  if (type == "where" && x[0].is_fixed() && x[0].is_local()) return sum_of(x.subspan(1));
  if (type == "multiply" || type == "divide")
    return product_of(x[0], x[1], type == "divide" ? -1 : 1);
  return {};
}

/// Two values of each sample are flattened as they are combined, which shared ones are not.
bool keeps_its_shape(const Graph& graph, const Node& node) {
  return !node.is_shared || node.inputs.size() < 2 || node.shape.rank() < 2 ||
         std::ranges::none_of(
             node.inputs, [&](int input) { return graph.nodes()[input].shape.rank() == 1; });
}

}  // namespace

bool ends_in_plain_means(const Graph& graph) {
  std::vector<Dependence> all;
  for (const Node& node : graph.nodes()) {
    std::vector<Dependence> operands;
    operands.reserve(node.inputs.size());
    for (const int input : node.inputs) operands.push_back(all[input]);
    const std::optional<Dependence> own = dependence_of(node.type, operands);
    if (!own || follow_batch(node.attributes) ||
        (!own->is_local() && !keeps_its_shape(graph, node)))
      return false;
    all.push_back(*own);
  }
  return std::ranges::all_of(graph.outputs(), [&](const Port& port) {
    return is_averaged(port.role) ? all[port.node].power == 0 : all[port.node].is_local();
  });
}

Blueprint without_batch_sums(Blueprint blueprint) {
  for (Blueprint::Layer& layer : blueprint.layers) {
    if (!is_batch_sum(layer.type)) continue;
    layer.type = "scale";
    layer.table.items.push_back(property("factor", 1.0, layer.table.place));
  }
  return blueprint;
}

}  // namespace covey
