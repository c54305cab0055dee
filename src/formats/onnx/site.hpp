#pragma once

#include <functional>

#include "formats/onnx/inventory.hpp"
#include "formats/onnx/layers.hpp"
#include "formats/onnx/stored_tensor.hpp"

namespace covey::from_onnx {

/// What all the nodes of one file share.
struct Translation {
  Layers layers;
  Inventory inventory;
  TensorReader tensors;
  Index operator_set = 0;
  Index batch = 1;  ///< that the file's shapes are worked out for
  bool takes_raw_pixels = false;
};

/// One node as its operator's rule sees it. Accessors refuse what is missing or of another kind.
class Site {
 public:
  /// An input that is left out is null.
  Site(Translation& translation, const FileNode& file_node, std::vector<const Value*> inputs)
      : whole(translation),
        layers(translation.layers),
        inventory(translation.inventory),
        node(file_node),
        inputs_(std::move(inputs)) {}

  Translation& whole;
  Layers& layers;
  Inventory& inventory;
  const FileNode& node;

  std::size_t input_count() const { return inputs_.size(); }
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  template <class Kind>
  bool is(std::size_t input) const {
    return has(input) && std::holds_alternative<Kind>(*inputs_[input]);
  }
  const Value& value(std::size_t input) const;
  const Activation& activation(std::size_t input) const;
  Constant constant(std::size_t input) const { return inventory.constant(value(input)); }
  double number(std::size_t input) const;
  /// As the file has them, and so with the batch.
  Dims dims(std::size_t input) const { return dims(value(input)); }
  Dims dims(const Value& value) const;

  const Attribute* attribute(const std::string& name) const;
  Index integer(const std::string& name, Index fallback) const;
  /// The shortest decimal that the stored float stands for.
  double real(const std::string& name, double fallback) const;
  std::string text(const std::string& name, const std::string& fallback) const;
  Dims integers(const std::string& name, const Dims& fallback) const;
  /// A list that was an attribute in older operator sets, and is an input in newer ones.
  std::optional<Dims> list(const std::string& name, std::size_t input) const;

 private:
  std::vector<const Value*> inputs_;
};

/// An axis of the file's, which may count from the end, as a number below `rank`.
Index axis_within(Index axis, std::size_t rank);
/// The same as an axis of one of x's samples. Refuses that of the batch.
Index sample_axis(Index axis, const Activation& x);
/// Those, each once and ascending.
Dims sample_axes(const Dims& axes, const Activation& x);

/// Translates one node, and returns its outputs.
using Rule = std::function<Values(Site&)>;
using Rules = std::map<std::string, Rule, std::less<>>;

/// A rule for an operator with one output.
template <class Function>
Rule giving(Function function) {
  return [rule = std::move(function)](Site& site) { return Values{Value(rule(site))}; };
}

}  // namespace covey::from_onnx
