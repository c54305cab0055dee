#pragma once

#include <set>

#include "formats/onnx/file.hpp"
#include "tracing/value.hpp"

namespace covey::from_onnx {

using tracing::Value;

/// Where a tensor is used.
enum class Slot : std::uint8_t {
  filters,    ///< the weight or the bias of a convolution or a product, or a table to look up
  norm,       ///< those of a norm
  statistic,  ///< of a batch norm
  operand,    ///< of arithmetic with the samples
  repeated,   ///< what is repeated, or scaled by a plain number
  other,
};

/// Tells a file's trained parameters from its constants, since ONNX stores both alike. It goes by
/// where each is used, and by what PyTorch's exporters say of it or do to its name.
class Inventory {
 public:
  explicit Inventory(const File& file);

  bool is_from_pytorch() const { return is_from_pytorch_; }
  /// Whether it is a name from the state of a PyTorch module.
  bool is_from_module(const std::string& name) const {
    return is_from_pytorch_ && !is_invented(name);
  }
  /// Whether the file has noted that it is to stay as it is.
  bool is_frozen(const Value& value) const;
  /// Whether the file has real numbers among its initializers, as is usual for weights.
  bool has_initializers() const { return has_initializers_; }
  /// How often parameters have been used. Until then, nodes only prepare the input.
  int uses() const { return uses_; }

  /// A value for one use in this slot, where a weight that is no parameter is a constant.
  Value use(const Value& value, Slot slot);

  /// Why the weights no longer fit the module that the file was made from. Empty if they do.
  std::string misfit() const;
  /// Which weights training would leave as they are, though the model means them to change. Empty
  /// if there are none.
  std::string untrained() const;
  std::vector<std::string> warnings() const;

 private:
  /// Whether the exporter made this name up, rather than took it from the model.
  bool is_invented(const std::string& name) const;
  bool is_marked(const std::string& name) const;
  bool may_be_parameter(const ImportedParameter& weight) const;
  bool is_parameter(const ImportedParameter& weight, Slot slot) const;
  bool has_folded_norms() const;

  bool is_from_pytorch_, has_initializers_;
  bool may_have_merged_ = false, has_nameless_filters_ = false;
  std::set<std::string> parameters_, buffers_;  ///< if the exporter lists them
  std::set<std::string> frozen_, trained_;      ///< if the file lists them
  std::set<std::string> in_filters_;            ///< the values that filters are computed from
  std::set<std::string> taken_, copied_, baked_in_;
  int uses_ = 0;
};

/// The same view of a weight of another name, or with another use.
Value renamed(Value weight, const std::string& name,
              ImportedParameter::Use use = ImportedParameter::Use::trained);

}  // namespace covey::from_onnx
