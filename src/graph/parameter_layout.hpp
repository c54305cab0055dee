#pragma once

#include <optional>
#include <ranges>
#include <span>

#include "base/arrays.hpp"
#include "graph/graph.hpp"

namespace covey {

/// A parameter, and where it lies in the flat vector of all of them.
struct PlacedParameter : Parameter {
  int source = 0;  ///< its own node
  int node = 0;    ///< the first that reads it
  int layer = 0;
  Range range;
  bool has_gradient = false;  ///< whether one comes back to it from an output
};

/// Calls `visit(index in the flat vector, index in the array that files hold)` for each element.
template <class Visit>
void for_each_element(const PlacedParameter& parameter, Visit visit) {
  const Index pixels = parameter.filter.pixels();
  const Index channels = parameter.filter.channels();
  const auto& storage = parameter.storage;
  const auto order =
      storage ? transposed_order(storage->dims, storage->axes) : std::vector<Index>();
  for (Index start = 0; start < parameter.range.size(); start += pixels * channels) {
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      for (Index c = 0; c < channels; ++c) {
        const Index i = start + c * pixels + pixel;
        visit(parameter.range.begin + start + pixel * channels + c, storage ? order[i] : i);
      }
    }
  }
}

/// Lays all of a graph's numbers out in one vector: first what is trained without weight decay,
/// then what is trained with it, in the order of the nodes, then frozen weights and statistics.
/// Backward therefore completes the gradients from the end of `trained()` to its start.
/// Each tensor starts on a cache line, and the gaps hold zeros.
class ParameterLayout {
 public:
  explicit ParameterLayout(const Graph& graph);

  /// In the order of the nodes, and with the constant ones.
  const std::vector<PlacedParameter>& parameters() const { return parameters_; }
  /// Those that files hold.
  auto stored() const { return std::views::filter(parameters_, &Parameter::is_stored); }
  const PlacedParameter& at_node(int source) const;
  bool is_trained(const PlacedParameter& p) const { return p.range.end <= trained().end; }

  Index size() const { return fixed_.end; }
  Range trained() const { return {0, decayed_.end}; }
  Range decayed() const { return decayed_; }
  Range fixed() const { return fixed_; }
  Range statistics() const { return statistics_; }

  /// Weights and biases, without the gaps: all of them, or those of one layer.
  Index count(std::optional<int> layer = std::nullopt) const;
  Index trained_count() const;

  /// The tensors that lie within `flat`, as files hold them, with `suffix` after their names.
  NamedArrays to_arrays(std::span<const float> flat, const std::string& suffix = "") const;
  /// The reverse. Refuses, listing them, if tensors are missing from `source` or have other shapes.
  void from_arrays(const NamedArrays& arrays, const std::string& source, std::span<float> flat,
                   const std::string& suffix = "") const;
  /// Writes the constants that lie within `flat`, as `from_arrays` does too.
  void fill_constants(std::span<float> flat) const;
  /// What `from_arrays` would refuse, for a flat vector of `size`.
  std::vector<std::string> misfits(const NamedArrays& arrays, Index size,
                                   const std::string& suffix = "") const;

 private:
  std::vector<PlacedParameter> parameters_;
  Range decayed_, fixed_, statistics_;
};

/// Refuses `source` with a list of the misfits, if there are any.
void require_fit(const std::string& source, const std::vector<std::string>& misfits);

/// The flat vector that training starts from: a function of the seed alone.
std::vector<float> initial_parameters(const ParameterLayout& layout, std::uint64_t seed);

}  // namespace covey
