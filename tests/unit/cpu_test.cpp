#include "kernels/cpu/cpu.hpp"

#include <hwy/targets.h>

#include "kernels/transfer.hpp"
#include "tests/unit/backend_suite.hpp"
#include "tests/unit/trial.hpp"

namespace covey::test {
namespace {

/// Each instruction set that this machine runs on one thread, and the best on three.
std::vector<Candidate> cpu_candidates() {
  const auto on = [](std::int64_t target, int threads) {
    return Candidate{hwy::TargetName(target) + ("_on_" + std::to_string(threads)), [=] {
                       hwy::SetSupportedTargetsForTest(target);
                       return make_cpu_backend(threads);
                     }};
  };
  const std::vector<std::int64_t> targets = hwy::SupportedAndGeneratedTargets();
  std::vector<Candidate> candidates;
  for (auto target = targets.rbegin(); target != targets.rend(); ++target)
    candidates.push_back(on(*target, 1));
  candidates.push_back(on(targets.front(), 3));
  return candidates;
}

INSTANTIATE_TEST_SUITE_P(Cpu, BackendSuite, testing::ValuesIn(cpu_candidates()),
                         testing::PrintToStringParamName());

TEST(CpuBatchNorm, KeepsASmallVarianceBesideALargeMean) {
  const auto backend = make_cpu_backend(1);
  Trial t(*backend, 0);
  std::vector<double> values(10000, 4095.5);
  for (std::size_t i = 0; i < values.size(); i += 2) values[i] = 4096.5;
  const Tensor sums = t.noise(2, Type::f64);
  const Tensor moments = t.parameters(2);
  t.prepare(op::ChannelSums{1, t.numbers(values, Type::f32), sums});
  t.prepare(op::Moments{10000, 0, 0.1, sums, t.parameters(1), t.parameters(1), moments});
  EXPECT_EQ(download<double>(*backend, moments), (std::vector{4096.0, 2.0}));
}

}  // namespace
}  // namespace covey::test
