#pragma once

#include <set>

#include "formats/imported_model.hpp"
#include "formats/onnx/value.hpp"

namespace covey::from_onnx {

/// Where a tensor is used.
enum class Slot : std::uint8_t {
  filters,    ///< the weight or the bias of a convolution or a product
  norm,       ///< those of a norm
  statistic,  ///< of a batch norm
  operand,    ///< of a sum or a product, element by element
};

/// Tells a file's trained parameters from its constants, since ONNX stores both alike. It goes by
/// where each is used, and by what PyTorch's exporters say of it or do to its name.
class Inventory {
 public:
  explicit Inventory(const File& file);

  /// Whether the exporter made this name up, rather than took it from the model.
  bool is_invented(const std::string& name) const;
  /// Whether it is a name from the state of a PyTorch module.
  bool is_from_module(const std::string& name) const {
    return is_from_pytorch_ && !is_invented(name);
  }
  bool is_trained(const Value& value, Slot slot) const;
  /// Whether the Python package has noted that it is to stay as it is.
  bool is_frozen(const Value& value) const;
  /// Whether the file has real numbers among its initializers, as is usual for weights.
  bool has_initializers() const { return has_initializers_; }
  /// Whether any parameter has been taken yet. Until then, nodes only prepare the input.
  bool has_parameters() const { return !taken_.empty(); }

  /// The numbers of a Constant or a Weight.
  Constant constant(const Value& value) const;
  /// Either as a layer's parameter, whose values have the order of its view.
  ImportedParameter take(const Value& value, Slot slot);

  /// Why the weights no longer fit the module that the file was made from. Empty if they do.
  std::string misfit() const;
  /// Which weights training would leave as they are, though the model means them to change. It is
  /// given the tensors that only later outputs come from. Empty if there are none.
  std::string untrained(std::set<std::string> of_other_outputs) const;
  std::vector<std::string> warnings() const;

 private:
  bool is_buffer(const std::string& name) const { return buffers_.contains(name); }
  ImportedParameter take_constant(const Constant& constant, Slot slot);
  ImportedParameter::Use use_of(const Weight& weight, Slot slot);
  bool has_folded_norms() const;

  bool is_from_pytorch_, has_initializers_;
  bool may_have_merged_ = false;
  std::set<std::string> parameters_, buffers_;  ///< if the exporter lists them
  std::set<std::string> frozen_, trained_;      ///< if the Python package lists them
  std::set<std::string> taken_, copied_, baked_in_;
  bool has_nameless_filters_ = false;
  Index constant_values_ = 0;
};

/// Whether all the values of a Constant or a Weight are this one.
bool is_all(const Value& value, double number);

/// A parameter that is this number for each of the channels, and is never trained.
ImportedParameter filled(Index channels, double number);

}  // namespace covey::from_onnx
