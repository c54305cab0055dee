#pragma once

#include <functional>

#include "formats/onnx/value.hpp"

/// Array arithmetic on constants.
namespace covey::from_onnx {

/// Refuses more values than a file has any need to compute with.
void require_modest(const Dims& dims);
/// Zeros in the type of `like`.
Constant blank(const Dims& dims, const Constant& like);

Constant viewed(const Constant& memory, const View& view);
Constant expanded(const Constant& x, const Dims& dims);
/// The given places along one axis, all of which it must have.
Constant selected(const Constant& x, Index axis, const Dims& places);
Constant joined(const std::vector<Constant>& parts, Index axis);

/// `function` of the elements of the operands, which are broadcast. It has the type of the last.
Constant combined(const std::vector<Constant>& operands,
                  const std::function<double(std::span<const double>)>& function);

/// As its type would hold them: cut to whole numbers, or rounded to float32.
Constant rounded(Constant x);
/// Clamped to what an Index holds.
Dims whole_numbers(const Constant& x);

}  // namespace covey::from_onnx
