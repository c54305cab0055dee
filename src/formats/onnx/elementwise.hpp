#pragma once

#include "formats/onnx/site.hpp"
#include "kernels/pointwise.hpp"

/// Arithmetic on activations, element by element. Exporters spell many activation functions out, so
/// wherever a few such steps amount to one that Covey has, that one takes their place.
namespace covey::from_onnx {

using op::Function;

enum class Operator : std::uint8_t { plus, times, larger, smaller };

Activation applied(Site& site, const Activation& x, Function function, double slope = 0);
Activation scaled(Site& site, const Activation& x, double factor);
Activation shifted(Site& site, const Activation& x, double offset);
/// The other operand is an activation, a weight or a constant, and both are broadcast.
Activation combined(Site& site, Operator how, const Activation& x, const Value& other);

/// x, repeated along its sides of 1 until it has `dims`.
Activation expanded(Site& site, const Activation& x, const Dims& dims);
/// A layer with `outputs` channels, each of which is `factor` times the sum of those of `layer`.
int mixed(Layers& layers, int layer, Index outputs, double factor);

}  // namespace covey::from_onnx
