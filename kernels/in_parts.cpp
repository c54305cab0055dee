#include "kernels/in_parts.hpp"

#include "kernels/backend.hpp"

namespace covey {

Tensors op::InParts::writes() const {
  Tensors all = whole.writes();
  for (const Op& part : parts) {
    for (const Tensor& tensor : part.writes()) all.push_back(tensor);
  }
  return all;
}

Kernel Backend::compile_in_parts(const op::InParts& operation) {
  std::vector<Kernel> kernels;
  for (const auto* list : {&operation.parts, &operation.additions}) {
    for (const op::Op& each : *list) kernels.push_back(compile(each));
  }
  return in_turn(std::move(kernels));
}

}  // namespace covey
