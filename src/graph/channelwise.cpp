#include "graph/channelwise.hpp"

namespace covey {

Channelwise::Channelwise(const Emitter& emitter, const Tensor& parameter) : emitter_(emitter) {
  std::vector<double> moments(parameter.size, 0);
  moments.resize(2 * parameter.size, 1);
  moments_ = emitter.constant(moments, parameter.type);
}

Tensor Channelwise::affine(const Tensor& x, const Tensor& weight, const Tensor& bias) const {
  return emitter_.emit(op::Normalize{x, moments_, weight, bias, {}, false, emitter_.like(x)});
}

Tensor Channelwise::scaled(const Tensor& x, const Tensor& weight) const {
  return emitter_.emit(op::NormalizeBackwardData{0, x, x, moments_, weight, {}, emitter_.like(x)});
}

Tensor Channelwise::shifted(const Tensor& x, const Tensor& bias) const {
  return affine(x, ones(), bias);
}

void Channelwise::gradients(const Tensor& x, const Tensor& dy, const Tensor& dweight,
                            const Tensor& dbias) const {
  const auto place = [&](const Tensor& wanted) { return wanted ? wanted : emitter_.like(ones()); };
  const Tensor sums = emitter_.scratch(moments_.size, Type::f64);
  emitter_.emit(op::NormalizeBackwardWeights{x, dy, moments_, sums, place(dweight), place(dbias)});
}

}  // namespace covey
