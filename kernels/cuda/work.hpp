#pragma once

#include <type_traits>

#include "kernels/cuda/device/pooling.hpp"
#include "kernels/cuda/device/samples.hpp"
#include "kernels/cuda/device/tangents.hpp"
#include "kernels/cuda/launch.hpp"
#include "kernels/portable/all.hpp"

namespace covey::cuda {
namespace device {

auto work_for(const portable::Portable auto& o) { return portable::work_for<Values>(o); }

}  // namespace device

template <class Operation>
concept OneLaunch = requires(const Operation& o) { device::work_for(o); };

/// Calls `launch` with the struct from device/ that does the work of `body`.
template <class Launch>
cudaError_t with_work(const Body& body, const Launch& launch) {
  const auto of_operation = [&]<class Operation>(const Operation& o) -> cudaError_t {
    if constexpr (OneLaunch<Operation>) {
      return launch(device::work_for(o));
    } else {
      return cudaErrorInvalidDeviceFunction;
    }
  };
  const auto of_body = [&]<class Held>(const Held& held) {
    if constexpr (std::is_same_v<Held, op::Op>) {
      return std::visit(of_operation, held);
    } else {
      return launch(held);
    }
  };
  return std::visit(of_body, body);
}

}  // namespace covey::cuda
