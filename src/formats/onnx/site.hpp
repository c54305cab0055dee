#pragma once

#include <functional>

#include "formats/onnx/inventory.hpp"
#include "formats/onnx/stored_tensor.hpp"
#include "tracing/constant.hpp"
#include "tracing/operations.hpp"

namespace covey::from_onnx {

using namespace tracing;  // so that the rules read as formulas

/// What is known of a value of the file's graph, as its nodes are translated in order.
struct Known {
  Values values;          ///< several for a sequence, and none after a node that is refused
  bool is_whole = false;  ///< whether its type is one of integers or booleans
  int raw_input = -1;     ///< the input that it comes from, until it meets a parameter
};

/// What all the nodes of one file share.
struct Translation {
  Translation(const File& file, const std::string& path, Index batch)
      : builder(path),
        tracer(builder, batch),
        inventory(file),
        tensors(tracer, path),
        operator_set(file.operator_set) {}

  ModelBuilder builder;
  Tracer tracer;
  Inventory inventory;
  TensorReader tensors;
  Index operator_set;
  bool has_fixed_sides = true;
  std::set<int> unscaled_inputs;  ///< those that the model takes as they are stored
};

/// One node as its operator's rule sees it. Accessors refuse what is missing or of another kind.
class Site {
 public:
  /// An input that is left out is null.
  Site(Translation& translation, const FileNode& file_node, std::vector<const Known*> inputs)
      : whole(translation), node(file_node), inputs_(std::move(inputs)) {
    gives_whole = has(0) && known(0).is_whole;
  }

  Translation& whole;
  const FileNode& node;
  bool gives_whole = false, gives_sequence = false;
  /// What the only reader of the output adds to it. A rule that takes it as a bias clears this.
  const Value* addend = nullptr;

  std::size_t input_count() const { return inputs_.size(); }
  bool has(std::size_t input) const { return input < inputs_.size() && inputs_[input] != nullptr; }
  const Known& known(std::size_t input) const;
  /// For its shape, or for a view. It may yet turn out a parameter or a constant.
  const Value& seen(std::size_t input) const { return known(input).values.front(); }
  Value value(std::size_t input, Slot slot = Slot::other) const;
  Optional optional(std::size_t input, Slot slot = Slot::other) const;
  Value constant(std::size_t input) const;
  /// The numbers of a constant, which the layers will depend on.
  std::vector<double> numbers(std::size_t input) const;
  double number(std::size_t input) const;

  const Attribute* attribute(const std::string& name) const;
  Index integer(const std::string& name, Index fallback) const;
  /// The shortest decimal that the stored float stands for.
  double real(const std::string& name, double fallback) const;
  std::string text(const std::string& name, const std::string& fallback) const;
  Dims integers(const std::string& name, const Dims& fallback) const;
  /// A list that was an attribute in older operator sets, and is an input in newer ones.
  std::optional<Dims> list(const std::string& name, std::size_t input) const;
  /// An input that gives a shape, which may follow the samples' without harm.
  Dims shape(std::size_t input) const;

  /// Notes that this input, if it is still raw, must not be scaled.
  void needs_unscaled(std::size_t input) const;

 private:
  std::vector<const Known*> inputs_;
};

/// Translates one node, and returns its outputs.
class Rule : public std::function<Values(Site&)> {
 public:
  /// The function may return just one.
  template <std::invocable<Site&> Function>
  Rule(Function given) : function([given](Site& site) { return Values{given(site)}; }) {}
};
using Rules = std::map<std::string, Rule, std::less<>>;

}  // namespace covey::from_onnx
