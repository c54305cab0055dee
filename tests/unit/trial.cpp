#include "tests/unit/trial.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/reference/reference.hpp"
#include "kernels/transfer.hpp"

namespace covey::test {
namespace {

std::vector<std::vector<double>> outputs(Backend& backend, int seed,
                                         const std::function<op::Op(Trial&)>& make) {
  Trial trial(backend, seed);
  const op::Op operation = make(trial);
  trial.prepare(operation);
  std::vector<std::vector<double>> values;
  for (const Tensor& tensor : std::visit([](const auto& o) { return o.writes(); }, operation)) {
    if (tensor) values.push_back(download<double>(backend, tensor));
  }
  return values;
}

}  // namespace

Tensor Trial::noise(Index size, Type type, double least) {
  std::vector<double> values(size);
  for (double& value : values) value = least + static_cast<double>(between(0, 128)) / 64;
  return numbers(values, type);
}

Tensor Trial::numbers(const std::vector<double>& values, Type type) {
  const Tensor tensor = buffers_.emplace_back(backend_.allocate(std::ssize(values), type)).tensor();
  upload<double>(backend_, values, tensor);
  return tensor;
}

Tensor Trial::bytes(std::span<const std::byte> values, Type type) {
  const auto size = static_cast<Index>(values.size() / size_of(type));
  const Tensor tensor = buffers_.emplace_back(backend_.allocate(size, type)).tensor();
  upload_bytes(backend_, values, tensor);
  return tensor;
}

double relative_error(std::span<const double> actual, std::span<const double> expected) {
  if (actual.size() != expected.size()) return INFINITY;
  double error = 0;
  double length = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    length += expected[i] * expected[i];
  }
  return error == 0 ? 0 : std::sqrt(error / length);
}

void expect_as_reference(Backend& backend, double tolerance, int count,
                         const std::function<op::Op(Trial&)>& make) {
  const auto reference = make_reference_backend();
  for (int seed = 0; seed < count; ++seed) {
    const auto expected = outputs(*reference, seed, make);
    const auto actual = outputs(backend, seed, make);
    ASSERT_EQ(actual.size(), expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i) {
      ASSERT_LE(relative_error(actual[i], expected[i]), tolerance)
          << "output " << i << " of seed " << seed;
    }
  }
}

}  // namespace covey::test
