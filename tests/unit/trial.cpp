#include "tests/unit/trial.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/reference/reference.hpp"
#include "kernels/transfer.hpp"

namespace covey::test {

Outputs outputs(Backend& backend, int seed, const std::function<op::Op(Trial&)>& make,
                const Backend* tried) {
  Trial trial(backend, seed, tried);
  const op::Op operation = make(trial);
  trial.prepare(operation);
  Outputs values;
  for (const Tensor& tensor : operation.writes())
    values.push_back(download<double>(backend, tensor));
  return values;
}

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
    if (std::isnan(actual[i]) && std::isnan(expected[i])) continue;   // an ignored target
    if (std::isinf(actual[i]) && actual[i] == expected[i]) continue;  // a pole
    error += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    length += expected[i] * expected[i];
  }
  return error == 0 ? 0 : std::sqrt(error / length);
}

void expect_close(const Outputs& actual, const Outputs& expected, double tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    EXPECT_LE(relative_error(actual[i], expected[i]), tolerance)
        << "output " << i << ", of " << actual[i].size() << " values";
}

void expect_as_reference(Backend& backend, double tolerance, int count,
                         const std::function<op::Op(Trial&)>& make) {
  const auto reference = make_reference_backend();
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    expect_close(outputs(backend, seed, make), outputs(*reference, seed, make, &backend),
                 tolerance);
  }
}

}  // namespace covey::test
