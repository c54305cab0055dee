#pragma once

#include <set>

#include "formats/imported_model.hpp"
#include "formats/onnx/value.hpp"

namespace covey::from_onnx {

using Attributes = ImportedLayer::Attributes;

/// An activation that lies in memory as some layer wants it.
struct Placed {
  int layer = 0;
  Dims dims;   ///< the activation's
  Dims order;  ///< of those axes in memory

  /// What another layer, which keeps that order, has made of it.
  Activation result(int next) const { return {next, View(dims, order)}; }
  /// The same, where that layer has changed one side.
  Activation result(int next, Index axis, Index side) const;
};

/// The layers that a file becomes. Covey keeps channels last, whatever the file does, so values are
/// moved only where a layer needs another axis as its channels than the layer before it had.
class Layers {
 public:
  Layers(const std::string& path, const Shape& input) : builder_(path, input) {}

  /// Names a layer that has no name yet after its weights, or else after its type.
  int add(ImportedLayer layer);
  int add(const std::string& type, const std::vector<int>& inputs, Attributes attributes = {}) {
    return add({.type = type, .inputs = inputs, .attributes = std::move(attributes)});
  }
  /// Null for the input.
  const ImportedLayer* find(int layer) const { return builder_.find(layer); }
  Shape shape(int layer) const { return builder_.shape(layer); }
  /// Whether a layer takes its size from this one, which must then stay as it is.
  bool is_measured(int layer) const { return measured_.contains(layer); }
  ModelBuilder& builder() { return builder_; }

  /// Marks a layer as standing for what Covey cannot compute, though some readers can do without.
  void forbid_reading(int layer, const std::string& reason) { forbidden_[layer] = reason; }
  bool is_forbidden(int layer) const { return forbidden_.contains(layer); }
  void require_readable(int layer) const;

  /// The order of x's axes in memory, as far as they have one.
  Dims order_of(const Activation& x) const;
  Activation transposed(const Activation& x, const Dims& order);
  /// The layer that holds x's values in their order, and has the `wanted` shape.
  int rearranged(const Activation& x, const Dims& wanted);
  /// x as a layer whose channels are these axes together, and whose pixels are arranged anyhow.
  Placed as_rows(const Activation& x, const Dims& channels);
  /// x as a layer whose sides are its axes in this order.
  Placed as_image(const Activation& x, const Dims& order);
  /// What a layer has made of such an image, whichever sides it has changed.
  Activation image_result(const Placed& image, int next) const;

  /// A `resize` to these sides. Where an earlier layer has them, it follows that at any input size.
  int resized(int layer, const Dims& sides, Attributes attributes);

 private:
  ImportedLayer rearranging(const Activation& x, const Dims& wanted) const;

  ModelBuilder builder_;
  int last_ = kInputLayer;
  std::map<std::string, int> counts_;
  std::map<int, std::string> forbidden_;
  std::set<int> measured_;
  std::size_t unstored_values_ = 0;  ///< of constant and tied parameters
  std::map<std::tuple<int, View::Move, Dims>, int> rearranged_;
};

inline Dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

}  // namespace covey::from_onnx
