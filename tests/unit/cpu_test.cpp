#include "kernels/cpu/cpu.hpp"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include "base/error.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/transfer.hpp"
#include "tests/unit/backend_suite.hpp"
#include "tests/unit/trial.hpp"

namespace covey::test {
namespace {

/// Asked before any test narrows the answer. The best comes first.
const std::vector<std::int64_t> kTargets = hwy::SupportedAndGeneratedTargets();

Candidate on(std::int64_t target, int threads) {
  return {hwy::TargetName(target) + ("_on_" + std::to_string(threads)), [=] {
            hwy::SetSupportedTargetsForTest(target);
            return make_cpu_backend(threads);
          }};
}

/// Each instruction set that this machine runs on one thread, and the best on three.
std::vector<Candidate> cpu_candidates() {
  std::vector<Candidate> candidates;
  for (auto target = kTargets.rbegin(); target != kTargets.rend(); ++target)
    candidates.push_back(on(*target, 1));
  candidates.push_back(on(kTargets.front(), 3));
  return candidates;
}

INSTANTIATE_TEST_SUITE_P(Cpu, BackendSuite, testing::ValuesIn(cpu_candidates()),
                         testing::PrintToStringParamName());

/// A shape beyond the suite's, named for the blocking that it reaches.
struct LargeShape {
  const char* name;
  Index batch;
  ImageShape in;
  Index filters, kernel, stride;

  op::Sliding sliding() const {
    const Index high = in.height > 1 ? kernel : 1, deep = in.depth > 1 ? kernel : 1;
    return {batch,
            in,
            {divide_up(in.height, stride), divide_up(in.width, stride), filters, in.depth},
            {.kernel = {high, kernel, deep},
             .stride = {stride, stride},
             .padding = {high / 2, kernel / 2, deep / 2}}};
  }
};

void PrintTo(const LargeShape& shape, std::ostream* out) { *out << shape.name; }

// The first two give each of three threads a whole block and a part of one.
constexpr LargeShape kLargeShapes[] = {
    {"winograd_with_middling_blocks", 11, {14, 13, 56}, 72, 3, 1},
    {"winograd_with_the_largest_blocks", 50, {6, 6, 67}, 125, 3, 1},
    {"winograd_with_filters_beyond_the_cache", 3, {12, 12, 128}, 136, 3, 1},
    {"winograd_in_two_bands_and_parts", 11, {10, 9, 216}, 140, 3, 1},
    {"one_by_one_in_several_bands", 3, {9, 9, 256}, 592, 1, 1},
    {"one_by_one_in_several_blocks", 3, {19, 17, 128}, 43, 1, 1},
    {"one_product_of_gathered_windows", 5, {13, 11, 128}, 70, 3, 2},
    {"one_product_through_a_volume", 2, {3, 2, 64, 3}, 24, 3, 1},
    {"winograd_with_five_by_five", 5, {14, 13, 40}, 72, 5, 1},
    {"winograd_along_a_series", 5, {1, 203, 70}, 50, 5, 1},
    {"winograd_with_several_stacks_of_slices", 1, {13, 14, 17, 19}, 35, 3, 1},
    {"winograd_with_one_tile_in_each_slice", 1, {4, 4, 16, 70}, 16, 3, 1},
    {"direct_through_a_volume", 2, {9, 20, 4, 7}, 32, 3, 1},
    {"direct_with_a_few_lines_at_a_time", 4, {41, 40, 3}, 80, 7, 2},
    {"direct_with_lines_beyond_the_cache", 4, {3, 70, 3}, 64, 3, 1},
    {"direct_with_many_panels_each_way", 4, {17, 14, 40}, 80, 3, 2},
    {"direct_for_the_weight_gradient_alone", 4, {24, 21, 72}, 96, 3, 2},
};

class LargeConvolution : public testing::TestWithParam<LargeShape> {
 protected:
  /// The reference takes most of the time, so it runs once.
  static void expect_everywhere(const std::function<op::Op(Trial&)>& make) {
    const Outputs expected = outputs(*make_reference_backend(), 0, make);
    for (auto target = kTargets.rbegin(); target != kTargets.rend(); ++target) {
      for (const Candidate& candidate : {on(*target, 1), on(*target, 3)}) {
        SCOPED_TRACE(candidate.name);
        expect_close(outputs(*candidate.open(), 0, make), expected, candidate.tolerance);
      }
    }
  }

  const op::Sliding s = GetParam().sliding();
  const Index x = s.batch * s.in.size();
  const Index y = s.batch * s.out.size();
  const Index weights = s.out.channels * s.window.kernel.volume() * s.in.channels;
};

INSTANTIATE_TEST_SUITE_P(Cpu, LargeConvolution, testing::ValuesIn(kLargeShapes),
                         testing::PrintToStringParamName());

TEST_P(LargeConvolution, Forward) {
  expect_everywhere([&](Trial& t) {
    return op::Conv{s,    t.activations(x), t.parameters(weights), t.parameters(s.out.channels),
                    true, t.activations(y)};
  });
}

TEST_P(LargeConvolution, BackwardData) {
  expect_everywhere([&](Trial& t) {
    return op::ConvBackwardData{s,
                                t.activations(y),
                                t.parameters(weights),
                                {t.activations(x), t.activations(x)},
                                t.activations(x)};
  });
}

TEST_P(LargeConvolution, BackwardWeights) {
  expect_everywhere([&](Trial& t) {
    const bool has_bias = s.in.channels % 64 != 0;  // one product has no place for it
    return op::ConvBackwardWeights{s, t.activations(x), t.activations(y), t.parameters(weights),
                                   has_bias ? t.parameters(s.out.channels) : Tensor()};
  });
}

/// A trial's values, which bf16 holds exactly, but moved by less than it can tell if `is_moved`.
Tensor factors(Trial& t, Index size, bool is_moved) {
  std::vector<double> values(size);
  for (double& value : values)
    value = static_cast<double>(t.between(-64, 64)) / 64 * (is_moved ? 1 + 0x1p-10 : 1);
  return t.numbers(values, t.activations(1).type);
}

// In float32, the moved factors would give results that are 2e-3 off.
TEST(CpuBf16, ConvolutionsRoundTheirFactors) {
  if (!cpu_multiplies_bf16()) GTEST_SKIP() << "this processor has neither AMX nor AVX512-BF16";
  const op::Sliding s = LargeShape{"", 3, {9, 8, 24}, 40, 3, 2}.sliding();
  const Index x = s.batch * s.in.size(), y = s.batch * s.out.size(), weights = 40 * 9 * 24;
  const auto expect_rounding = [](const std::function<op::Op(Trial&, bool)>& make) {
    expect_close(
        outputs(*make_cpu_backend(2, Precision::bf16), 0, [&](Trial& t) { return make(t, true); }),
        outputs(*make_reference_backend(), 0, [&](Trial& t) { return make(t, false); }), 2e-5);
  };
  expect_rounding([&](Trial& t, bool moved) {
    return op::Conv{s,    factors(t, x, moved), factors(t, weights, moved), t.parameters(40),
                    true, t.activations(y)};
  });
  expect_rounding([&](Trial& t, bool moved) {
    return op::ConvBackwardData{
        s, factors(t, y, moved), factors(t, weights, moved), {}, t.activations(x)};
  });
  // The bias's gradient is a plain sum, so its terms are not moved.
  expect_rounding([&](Trial& t, bool moved) {
    return op::ConvBackwardWeights{s, factors(t, x, moved), t.activations(y), t.parameters(weights),
                                   t.parameters(40)};
  });
}

TEST(CpuReduce, GivesTheSameBitsOnAnyNumberOfThreads) {
  const auto make = [](Trial& t) {
    const Tensor x = t.activations(2 * 30000 * 5, 0.1);
    return op::Reduce{op::Reduce::Kind::sum, {2, 30000, 5}, x, x, t.activations(2 * 5)};
  };
  const Outputs alone = outputs(*make_cpu_backend(1), 0, make);
  EXPECT_EQ(outputs(*make_cpu_backend(3), 0, make), alone);
}

#if defined(__x86_64__)
TEST(CpuBackend, RefusesAnInstructionSetThatTheProcessorLacks) {
  hwy::SetSupportedTargetsForTest(kTargets.back());
  EXPECT_EQ(widest_instruction_set(), InstructionSet::baseline);
  EXPECT_THAT([] { make_cpu_backend(1)->keep_to(InstructionSet::avx2); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("has only baseline")));
  hwy::SetSupportedTargetsForTest(0);
}
#endif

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
