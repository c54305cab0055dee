#include "kernels/cuda/cudnn.hpp"

#include <array>
#include <string>

namespace covey::cuda {

void check(cudnnStatus_t status, std::source_location where) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  std::array<char, 512> detail{};
  cudnnGetLastErrorString(detail.data(), detail.size());
  call_failed("cuDNN", std::string(cudnnGetErrorString(status)) + " (" + detail.data() + ")",
              where);
}

CudnnObject::CudnnObject(cudnnBackendDescriptorType_t type) {
  cudnnBackendDescriptor_t handle = nullptr;
  check(cudnnBackendCreateDescriptor(type, &handle));
  state_->handle.reset(handle);
}

CudnnObject& CudnnObject::set(Name name, cudnnBackendAttributeType_t type, Index count,
                              const void* values) {
  check(cudnnBackendSetAttribute(get(), name, type, count, values));
  return *this;
}

CudnnObject& CudnnObject::set(Name name, std::initializer_list<Index> values) {
  return set(name, CUDNN_TYPE_INT64, values);
}

CudnnObject& CudnnObject::set(Name name, const std::vector<Index>& values) {
  return set(name, CUDNN_TYPE_INT64, std::ssize(values), values.data());
}

CudnnObject& CudnnObject::set(Name name, const CudnnObject& other) {
  state_->referred.push_back(other.state_);
  return set(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {other.get()});
}

CudnnObject& CudnnObject::finalize() {
  check(cudnnBackendFinalize(get()));
  return *this;
}

Index CudnnObject::read(Name name, cudnnBackendAttributeType_t type, Index most,
                        void* values) const {
  Index found = 0;
  check(cudnnBackendGetAttribute(get(), name, type, most, &found, values));
  return found;
}

// cuDNN fills in objects that the caller has made.
std::vector<CudnnObject> CudnnObject::children(Name name, cudnnBackendDescriptorType_t type,
                                               Index most) const {
  std::vector<CudnnObject> objects;
  if (most == 0) return objects;
  std::vector<cudnnBackendDescriptor_t> handles(most);
  for (cudnnBackendDescriptor_t& handle : handles) {
    handle = objects.emplace_back(type).get();
    objects.back().state_->referred.push_back(state_);
  }
  const Index found =
      read(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, static_cast<void*>(handles.data()));
  objects.erase(objects.begin() + std::min(most, found), objects.end());
  return objects;
}

}  // namespace covey::cuda
