#include "formats/onnx/constant.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/error.hpp"

namespace covey::from_onnx {
namespace {

/// The values of `memory` that these loops visit.
Constant gathered(const Constant& memory, const Dims& dims, const std::vector<View::Run>& runs) {
  Constant result = blank(dims, memory);
  for (Index i = 0; double& value : result.values) {
    Index place = 0, rest = i++;
    for (auto run = runs.rbegin(); run != runs.rend(); rest /= run++->size) {
      place += rest % run->size * run->stride;
    }
    value = memory.values[place];
  }
  return result;
}

Index size_after(const Dims& dims, Index axis) {
  return size_of(std::span(dims).subspan(axis + 1));
}

}  // namespace

void require_modest(const Dims& dims) {
  constexpr Index kMostValues = Index{1} << 23;
  if (size_of(dims) > kMostValues) refuse("it computes with a constant as large as {}", dims);
}

Constant blank(const Dims& dims, const Constant& like) {
  require_modest(dims);
  return {dims, std::vector<double>(size_of(dims)), like.is_whole, like.source};
}

Constant viewed(const Constant& memory, const View& view) {
  return gathered(memory, view.dims(), view.runs());
}

Constant expanded(const Constant& x, const Dims& dims) {
  const Dims all = broadcast_dims(x.dims, dims);
  const Index added = std::ssize(all) - std::ssize(x.dims);
  std::vector<View::Run> runs;
  for (Index axis = -added; const Index side : all) {
    runs.push_back({side, axis >= 0 && x.dims[axis] > 1 ? size_after(x.dims, axis) : 0});
    ++axis;
  }
  return gathered(x, all, runs);
}

Constant selected(const Constant& x, Index axis, const Dims& places) {
  Dims dims = x.dims;
  const Index side = std::exchange(dims[axis], std::ssize(places)), run = size_after(dims, axis);
  Constant result = blank(dims, x);
  for (Index i = 0; i * run < std::ssize(result.values); ++i) {
    const Index source = i / dims[axis] * side + places[i % dims[axis]];
    std::copy_n(&x.values[source * run], run, &result.values[i * run]);
  }
  return result;
}

Constant joined(const std::vector<Constant>& parts, Index axis) {
  Dims dims = parts.front().dims;
  dims[axis] = 0;
  for (const Constant& part : parts) {
    Dims fitting = dims;
    if (part.dims.size() == dims.size()) fitting[axis] = part.dims[axis];
    if (part.dims != fitting) refuse("it cannot join {} to {}", part.dims, parts.front().dims);
    dims[axis] += part.dims[axis];
  }
  Constant result = blank(dims, std::ranges::max(parts, {}, &Constant::source));
  auto next = result.values.begin();
  for (Index row = 0; next != result.values.end(); ++row) {
    for (const Constant& part : parts) {
      const Index run = part.dims[axis] * size_after(dims, axis);
      next = std::copy_n(part.values.begin() + row * run, run, next);
    }
  }
  return result;
}

Constant combined(const std::vector<Constant>& operands,
                  const std::function<double(std::span<const double>)>& function) {
  Dims dims;
  for (const Constant& operand : operands) dims = broadcast_dims(dims, operand.dims);
  Constant result = blank(dims, operands.back());
  std::vector<Constant> all;
  for (const Constant& operand : operands) {
    all.push_back(expanded(operand, dims));
    result.source = std::max(result.source, operand.source);
  }
  std::vector<double> arguments(all.size());
  for (std::size_t i = 0; i < result.values.size(); ++i) {
    std::ranges::transform(all, arguments.begin(), [i](const Constant& x) { return x.values[i]; });
    result.values[i] = function(arguments);
  }
  return result;
}

Constant rounded(Constant x) {
  for (double& value : x.values) value = x.is_whole ? std::trunc(value) : static_cast<float>(value);
  return x;
}

Dims whole_numbers(const Constant& x) {
  constexpr double kFar = 0x1p60;  // stands for the end of any axis, and survives a sum
  Dims numbers;
  for (const double value : x.values) {
    numbers.push_back(std::isnan(value) ? 0 : static_cast<Index>(std::clamp(value, -kFar, kFar)));
  }
  return numbers;
}

}  // namespace covey::from_onnx
