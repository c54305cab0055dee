#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <memory>
#include <string>

#include "tests/unit/trial.hpp"

namespace covey::test {

/// A backend that every operation is tried on.
struct Candidate {
  std::string name;
  /// Null skips the tests, where the hardware is missing.
  std::function<std::unique_ptr<Backend>()> open;
  /// Of an output's distance from the reference's, relative to the length of that.
  double tolerance = 2e-5;
};

inline void PrintTo(const Candidate& candidate, std::ostream* out) { *out << candidate.name; }

/// Compares each operation with the reference on seeded random shapes. A backend joins with
/// INSTANTIATE_TEST_SUITE_P.
class BackendSuite : public testing::TestWithParam<Candidate> {
 protected:
  void SetUp() override {
    backend = GetParam().open();
    if (!backend) GTEST_SKIP() << "this machine cannot run " << GetParam().name;
  }

  std::unique_ptr<Backend> backend;
};

#define COVEY_OPERATION(name, count, ...)                                      \
  TEST_P(BackendSuite, name) {                                                 \
    expect_as_reference(*backend, GetParam().tolerance, (count), __VA_ARGS__); \
  }

/// For samples among so many rows, with no distortion.
inline std::vector<Draw> some_draws(Trial& t, Index batch, Index rows) {
  std::vector<Draw> draws(batch);
  for (Draw& draw : draws) draw = {t.between(0, rows - 1), t.between(0, Index{1} << 40)};
  return draws;
}

}  // namespace covey::test
