#include "kernels/cpu/context.hpp"

#include <omp.h>

#include <bit>

#include "kernels/host_backend.hpp"

#if defined(__x86_64__)
#include <pmmintrin.h>
#endif

namespace covey::cpu {
namespace {

/// Momenta of dead units decay into denormals, which some processors take a hundred cycles over.
void flush_denormals() {
#if defined(__x86_64__)
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  _MM_SET_DENORMALS_ZERO_MODE(_MM_DENORMALS_ZERO_ON);
#elif defined(__aarch64__)
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1U << 24);
#endif
}

void grow(Mapping& memory, std::size_t bytes) {
  if (bytes > memory.bytes().size()) memory = Mapping::anonymous(bytes);
}

}  // namespace

Context::Context(int threads) : threads_(threads), workers_(threads) {
  for (int thread = 0; thread < threads; ++thread) workers_[thread].thread = thread;
  omp_set_dynamic(0);
  omp_set_num_threads(threads);
#pragma omp parallel
  flush_denormals();
}

void Context::reserve(std::size_t bytes) { grow(workspace_, bytes); }

void Context::reserve_rooms(Index floats) {
  for (Worker& worker : workers_) grow(worker.for_room, floats * sizeof(float));
}

void Context::reserve_sums(Index doubles) {
  for (Worker& worker : workers_) grow(worker.for_sums, doubles * sizeof(double));
}

std::shared_ptr<const Buffer> Context::spare(std::size_t which, Index bytes) {
  if (which >= spares_.size()) spares_.resize(which + 1);
  std::shared_ptr<const Buffer>& buffer = spares_[which];
  if (!buffer || buffer->tensor().size < bytes) {
    const auto roomy = std::bit_ceil(static_cast<std::size_t>(bytes));
    buffer = std::make_shared<Buffer>(buffer_of(Mapping::anonymous(roomy), Type::u8));
  }
  return buffer;
}

Context& Context::of_thread(int thread) {
  while (std::ssize(of_threads_) <= thread) of_threads_.push_back(std::make_unique<Context>());
  return *of_threads_[thread];
}

void Context::on_this_thread_alone(const std::function<void()>& work) {
  struct Restore {
    int threads = omp_get_max_threads();
    ~Restore() { omp_set_num_threads(threads); }
  } const afterwards;
  omp_set_num_threads(1);
  work();
}

void Context::fork(int threads, const void* callable, void (*call)(const void*, int)) const {
  if (threads == 1) {
    call(callable, 0);
    return;
  }
  // The team keeps its full size, because OpenMP ends the threads that a smaller team leaves out.
#pragma omp parallel for num_threads(threads_) schedule(static, 1)
  for (int thread = 0; thread < threads; ++thread) call(callable, thread);
}

}  // namespace covey::cpu
