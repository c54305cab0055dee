#pragma once

#include "formats/onnx/site.hpp"

/// The rules of ONNX's operators, from a file for each family.
namespace covey::from_onnx {

Rules arithmetic_rules();
Rules constant_rules();
Rules loss_rules();
Rules part_rules();
Rules statistic_rules();
Rules view_rules();
Rules window_rules();

/// Towards zero.
Value truncated(const Value& x);
/// Marks the numbers of a constant whose sides were given by `shape`, if those follow the data.
Value filling(const Value& x, const Value& shape);

}  // namespace covey::from_onnx
