#pragma once

#include <functional>
#include <span>
#include <vector>

#include "kernels/backend.hpp"
#include "kernels/ops.hpp"

namespace covey::test {

/// Makes up one operation on one backend. Two trials with the same seed make the same choices and
/// the same values, which even bf16 holds exactly.
class Trial {
 public:
  /// What it makes up must also suit `tried`, if that is another backend.
  Trial(Backend& backend, std::uint64_t seed, const Backend* tried = nullptr)
      : backend_(backend),
        has_prologues_((tried != nullptr ? *tried : backend).traits().takes_prologue != nullptr),
        random_(seed, Purpose::noise) {}

  bool has_prologues() const { return has_prologues_; }

  Index between(Index least, Index most) {
    return least + random_.below(counter_++, most - least + 1);
  }
  bool coin() { return between(0, 1) == 1; }

  /// Tensors of noise from `least` to `least` + 2. Outputs get noise too, which must not show.
  Tensor activations(Index size, double least = -1) {
    return noise(size, backend_.traits().activations, least);
  }
  Tensor parameters(Index size, double least = -1) {
    return noise(size, backend_.traits().parameters, least);
  }
  Tensor noise(Index size, Type type, double least = -1);
  Tensor maybe(const Tensor& tensor) { return coin() ? tensor : Tensor{}; }

  Tensor numbers(const std::vector<double>& values, Type type);
  template <class T>
  Tensor records(const std::vector<T>& values, Type type = Type::u8) {
    return bytes(std::as_bytes(std::span(values)), type);
  }

  /// Runs an operation whose outputs the one on trial needs.
  void prepare(const op::Op& operation) { kernels_.emplace_back(backend_.compile(operation))(); }

 private:
  Tensor bytes(std::span<const std::byte> values, Type type);

  Backend& backend_;
  bool has_prologues_;
  Random random_;
  std::uint64_t counter_ = 0;
  std::vector<Buffer> buffers_;
  std::vector<Kernel> kernels_;
};

using Outputs = std::vector<std::vector<double>>;

/// All that is written by the operation that `make` gives for a seed.
Outputs outputs(Backend& backend, int seed, const std::function<op::Op(Trial&)>& make,
                const Backend* tried = nullptr);
void expect_close(const Outputs& actual, const Outputs& expected, double tolerance);

/// Expects the reference's outputs from the operations that `make` gives for `count` seeds.
void expect_as_reference(Backend& backend, double tolerance, int count,
                         const std::function<op::Op(Trial&)>& make);

/// |actual - expected| / |expected|, as vectors, without the elements that are NaN or the same
/// infinity in both.
double relative_error(std::span<const double> actual, std::span<const double> expected);

}  // namespace covey::test
