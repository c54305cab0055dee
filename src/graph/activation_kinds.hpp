#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "kernels/pointwise.hpp"

namespace covey {

/// A function that a model file can name as an activation.
struct ActivationKind {
  std::string_view name;
  std::optional<op::Function> function;
  bool curves = true;  ///< unless it is straight between its kinks
};

inline constexpr std::array kActivationKinds{
    ActivationKind{"none", {}, false},
    ActivationKind{"relu", op::Function::relu, false},
    ActivationKind{"leaky_relu", op::Function::leaky_relu, false},
    ActivationKind{"gelu", op::Function::gelu},
    ActivationKind{"silu", op::Function::silu},
    ActivationKind{"tanh", op::Function::tanh},
    ActivationKind{"sigmoid", op::Function::sigmoid},
    ActivationKind{"relu6", op::Function::relu6, false},
    ActivationKind{"hardsigmoid", op::Function::hardsigmoid, false},
    ActivationKind{"hardswish", op::Function::hardswish},
    ActivationKind{"elu", op::Function::elu},
    ActivationKind{"selu", op::Function::selu},
    ActivationKind{"softplus", op::Function::softplus},
    ActivationKind{"mish", op::Function::mish},
    ActivationKind{"erf", op::Function::erf},
    ActivationKind{"sqrt", op::Function::sqrt},
    ActivationKind{"reciprocal", op::Function::reciprocal},
    ActivationKind{"exp", op::Function::exp},
    ActivationKind{"log", op::Function::log},
    ActivationKind{"abs", op::Function::abs, false},
    ActivationKind{"sin", op::Function::sin},
    ActivationKind{"cos", op::Function::cos},
    ActivationKind{"floor", op::Function::floor, false},
    ActivationKind{"round", op::Function::round, false},

};

}  // namespace covey
