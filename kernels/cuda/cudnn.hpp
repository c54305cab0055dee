#pragma once

#include <cudnn_graph.h>

#include <algorithm>
#include <initializer_list>
#include <vector>

#include "base/index.hpp"
#include "kernels/cuda/check.hpp"

namespace covey::cuda {

void check(cudnnStatus_t status, std::source_location where = std::source_location::current());

/// One object of cuDNN's graph API. Copies share it, and it keeps alive those that it refers to.
class CudnnObject {
 public:
  using Name = cudnnBackendAttributeName_t;

  explicit CudnnObject(cudnnBackendDescriptorType_t type);

  cudnnBackendDescriptor_t get() const { return state_->handle.get(); }

  template <class T>
  CudnnObject& set(Name name, cudnnBackendAttributeType_t type, std::initializer_list<T> values) {
    return set(name, type, std::ssize(values), static_cast<const void*>(values.begin()));
  }
  CudnnObject& set(Name name, cudnnBackendAttributeType_t type, Index count, const void* values);
  CudnnObject& set(Name name, std::initializer_list<Index> values);
  CudnnObject& set(Name name, const std::vector<Index>& values);
  CudnnObject& set(Name name, const CudnnObject& other);
  CudnnObject& finalize();

  /// An attribute of up to `most` values.
  template <class T>
  std::vector<T> values(Name name, cudnnBackendAttributeType_t type, Index most) const {
    std::vector<T> found(most);
    found.resize(std::min(most, read(name, type, most, found.data())));
    return found;
  }
  /// An attribute of up to `most` descriptors, which keep this one alive.
  std::vector<CudnnObject> children(Name name, cudnnBackendDescriptorType_t type, Index most) const;
  Index count(Name name) const { return read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, nullptr); }

 private:
  struct State {
    std::vector<std::shared_ptr<const State>> referred;
    Owned<cudnnBackendDescriptor_t, cudnnBackendDestroyDescriptor> handle;
  };

  Index read(Name name, cudnnBackendAttributeType_t type, Index most, void* values) const;

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace covey::cuda
