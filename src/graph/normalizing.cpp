#include "graph/normalizing.hpp"

namespace covey {

Tensor emit_affine(const Call& call, const Tensor& x, const op::Affine& affine) {
  return call.emit(op::Pass{
      images_of(call, call.form().shape), x, {op::mapping(affine), op::storing(call.output())}});
}

void emit_affine_gradients(const Call& call, const Tensor& x, const op::Affine& affine,
                           const Tensor& dy, const Tensor& dweight, const Tensor& dbias) {
  call.emit(op::Pass{images_of(call, call.form().shape),
                     dy,
                     {op::summing({.terms = dbias, .products = dweight}, x, affine)}});
}

op::MomentsBackward NormMaps::backward(const Call& call, const op::Sets& sets, const Tensor& sums,
                                       const Tensor& weight) const {
  const Tensor all = call.scratch(3 * mean.size, mean.type);
  const op::MomentsBackward maps{sets,          sums,          weight,       inverse_deviation,
                                 third(all, 0), third(all, 1), third(all, 2)};
  call.emit(maps);
  return maps;
}

Tensor NormMaps::gradient(const Call& call, const op::MomentsBackward& maps, const Tensor& x,
                          const Tensor& dy) const {
  return call.emit(
      op::Pass{images_of(call, call.form().shape),
               dy,
               {op::mapping({.scale = maps.weight ? scale : inverse_deviation}),
                op::adding(x, {mean, maps.along_x, maps.shift}), op::storing(call.output())}});
}

}  // namespace covey
