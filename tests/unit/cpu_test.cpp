#include "kernels/cpu/cpu.hpp"

#include <gmock/gmock.h>
#include <hwy/targets.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "kernels/pointwise.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/transfer.hpp"
#include "tests/unit/backend_suite.hpp"
#include "tests/unit/random_shapes.hpp"
#include "tests/unit/random_stages.hpp"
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

// bf16 keeps 7 bits of a fraction, and an output may be rounded twice. Winograd's method loses
// two more if its points are rounded too.
Candidate in_bf16(std::int64_t target, int threads, cpu::Bf16 products) {
  return {fmt::format("{}_bf16_{}", hwy::TargetName(target), name_of(products, cpu::kBf16Names)),
          [=]() -> std::unique_ptr<Backend> {
            hwy::SetSupportedTargetsForTest(0);
            // oneDNN emulates bf16 only with AVX-512.
            if (products == cpu::Bf16::tiles && target != HWY_AVX3) return nullptr;
            hwy::SetSupportedTargetsForTest(
                target | (hwy::SupportedTargets() & HWY_AVX3_ZEN4 * (target == HWY_AVX3)));
            return make_cpu_backend(threads, Precision::bf16, products);
          },
          products == cpu::Bf16::vectors ? 0x1p-5 : 0x1p-7};
}

/// Each instruction set that this machine runs in both precisions, and the best in all its ways.
std::vector<Candidate> cpu_candidates() {
  std::vector<Candidate> candidates;
  for (auto target = kTargets.rbegin(); target != kTargets.rend(); ++target) {
    candidates.push_back(on(*target, 1));
    candidates.push_back(in_bf16(*target, 1, cpu::Bf16::vectors));
  }
  candidates.push_back(on(kTargets.front(), 3));
  candidates.push_back(in_bf16(kTargets.front(), 3, cpu::Bf16::none));
  candidates.push_back(in_bf16(kTargets.front(), 1, cpu::Bf16::tiles));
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
  Index groups = 1;

  op::Sliding sliding() const {
    const Index high = in.height > 1 ? kernel : 1, deep = in.depth > 1 ? kernel : 1;
    return {batch,
            in,
            {divide_up(in.height, stride), divide_up(in.width, stride), filters, in.depth},
            {.kernel = {high, kernel, deep},
             .stride = {stride, stride},
             .padding = {high / 2, kernel / 2, deep / 2}},
            groups};
  }
};

void PrintTo(const LargeShape& shape, std::ostream* out) { *out << shape.name; }

constexpr LargeShape kLargeShapes[] = {
    {"winograd_with_several_samples_in_a_box", 11, {7, 6, 56}, 72, 3, 1},
    {"winograd_with_several_boxes_in_a_sample", 2, {29, 70, 16}, 24, 3, 1},
    {"winograd_in_chunks_and_bands", 7, {10, 13, 150}, 140, 3, 1},
    {"winograd_with_five_by_five", 5, {14, 13, 40}, 72, 5, 1},
    {"winograd_along_a_series", 5, {1, 203, 70}, 50, 5, 1},
    {"winograd_with_several_stacks_of_slices", 1, {13, 14, 17, 19}, 35, 3, 1},
    {"winograd_with_one_tile_in_each_slice", 1, {4, 4, 32, 70}, 32, 3, 1},
    {"winograd_in_chunks_through_a_volume", 1, {8, 11, 66, 6}, 70, 3, 1},
    {"pointwise_in_chunks_and_bands", 4, {9, 9, 300}, 592, 1, 1},
    {"pointwise_on_few_pixels", 6, {3, 3, 528}, 96, 1, 1},
    {"pointwise_in_many_boxes", 3, {19, 17, 128}, 43, 1, 1},
    {"direct_with_strides_and_chunks", 5, {13, 11, 160}, 70, 3, 2},
    {"direct_through_a_small_volume", 2, {3, 2, 64, 3}, 24, 3, 1},
    {"direct_on_single_pixels", 9, {2, 1, 40}, 48, 3, 1},
    {"first_layer_of_a_volume", 2, {9, 20, 4, 7}, 32, 3, 1},
    {"first_layer_with_strides", 4, {41, 40, 3}, 80, 7, 2},
    {"depthwise_in_bands_and_boxes", 3, {31, 38, 136}, 136, 3, 2, 136},
    {"depthwise_wider_than_its_image", 40, {3, 3, 200}, 200, 7, 1, 200},
};

class LargeConvolution : public testing::TestWithParam<LargeShape> {
 protected:
  /// The reference takes most of the time, so it runs once.
  static void expect_everywhere(const std::function<op::Op(Trial&)>& make) {
    const Outputs expected = outputs(*make_reference_backend(), 0, make);
    for (const std::int64_t target : kTargets) {
      for (const Candidate& candidate :
           {on(target, 1), on(target, 3), in_bf16(target, 2, cpu::Bf16::vectors)}) {
        SCOPED_TRACE(candidate.name);
        expect_close(outputs(*candidate.open(), 0, make), expected, candidate.tolerance);
      }
    }
  }

  static op::Affine norm(Trial& t, const op::Images& shape) {
    return {t.parameters(shape.channels), t.parameters(shape.channels),
            t.parameters(shape.channels)};
  }
  static op::Stage sums(Trial& t, const op::Images& shape, const op::Strips& factor = {}) {
    return op::summing({t.noise(2 * shape.channels, Type::f64)}, factor);
  }

  /// As a residual block's output is loaded, and stored on the way.
  op::Input activated(Trial& t, bool is_kept) const {
    op::Input input{
        t.activations(x.size()),
        {op::mapping(norm(t, x)), op::adding(t.activations(x.size())), op::applying(kRelu)}};
    if (is_kept) input.prologue.push_back(op::storing(t.activations(x.size())));
    return input;
  }

  /// As the gradient through a batch norm is.
  op::Input gradient(Trial& t) const {
    return {t.activations(y.size()),
            {op::mapping({.scale = t.parameters(y.channels)}),
             op::adding(t.activations(y.size()), norm(t, y))}};
  }

  static constexpr op::Pointwise kRelu{op::Function::relu};
  const op::Sliding s = GetParam().sliding();
  const op::Images x = images_of(s.batch, s.in), y = images_of(s.batch, s.out);
  const Index weights = s.out.channels * s.window.kernel.volume() * s.in.channels / s.groups;
};

INSTANTIATE_TEST_SUITE_P(Cpu, LargeConvolution, testing::ValuesIn(kLargeShapes),
                         testing::PrintToStringParamName());

TEST_P(LargeConvolution, Forward) {
  expect_everywhere([&](Trial& t) {
    return op::Conv{s, activated(t, /*is_kept=*/true), t.parameters(weights),
                    op::Stages{op::storing(t.activations(y.size())), sums(t, y)}};
  });
}

TEST_P(LargeConvolution, BackwardData) {
  expect_everywhere([&](Trial& t) {
    const Tensor before = t.activations(x.size());
    return op::ConvBackwardData{
        s, gradient(t), t.parameters(weights),
        op::Stages{op::adding(t.activations(x.size())), op::sloping(kRelu, before, norm(t, x)),
                   op::storing(t.activations(x.size())), sums(t, x, before)}};
  });
}

TEST_P(LargeConvolution, BackwardWeights) {
  expect_everywhere([&](Trial& t) {
    return op::ConvBackwardWeights{s, activated(t, /*is_kept=*/false), gradient(t),
                                   t.parameters(weights), t.parameters(s.out.channels)};
  });
}

/// A trial's values, which bf16 holds exactly, but moved by less than it can tell if `is_moved`.
Tensor weights(Trial& t, Index size, bool is_moved) {
  std::vector<double> values(size);
  for (double& value : values)
    value = static_cast<double>(t.between(-64, 64)) / 64 * (is_moved ? 1 + 0x1p-10 : 1);
  return t.numbers(values, t.parameters(1).type);
}

// The two ways differ by 1e-3, which results that are stored in float32 show.
TEST(CpuBf16, PairsRoundTheirFactorsAndStorageAloneDoesNot) {
  const op::Sliding s = LargeShape{"", 3, {9, 8, 24}, 40, 3, 2}.sliding();
  const auto convolution = [&](bool is_moved) {
    return [&s, is_moved](Trial& t) -> op::Op {
      return op::Conv{s, t.activations(s.batch * s.in.size()), weights(t, 40 * 9 * 24, is_moved),
                      t.parameters(s.batch * s.out.size())};
    };
  };
  for (const std::int64_t target : kTargets) {
    for (const cpu::Bf16 products : {cpu::Bf16::none, cpu::Bf16::vectors}) {
      expect_close(outputs(*in_bf16(target, 1, products).open(), 0, convolution(true)),
                   outputs(*make_reference_backend(), 0, convolution(products == cpu::Bf16::none)),
                   2e-5);
    }
  }
}

// The usual points of F(4, 3) would give over 2%.
TEST(CpuBf16, WinogradsMethodLosesAboutOnePercent) {
  const op::Sliding s = LargeShape{"", 4, {16, 16, 64}, 64, 3, 1}.sliding();
  const Candidate pairs = in_bf16(kTargets.front(), 1, cpu::Bf16::vectors);
  expect_as_reference(*pairs.open(), 0.015, 1, [&](Trial& t) {
    return op::Conv{s, t.activations(s.batch * s.in.size()), weights(t, 64 * 9 * 64, true),
                    t.parameters(s.batch * s.out.size())};
  });
}

// Few of the suite's shapes have the channels for it.
TEST(CpuBf16, TilesTakeAnyWindow) {
  const Candidate tiles = in_bf16(kTargets.front(), 2, cpu::Bf16::tiles);
  const auto backend = tiles.open();
  if (!backend) GTEST_SKIP() << "oneDNN has no bf16 on this processor";
  expect_as_reference(*backend, tiles.tolerance, 300, [](Trial& t) -> op::Op {
    op::Sliding s = some_sliding(t, false);
    s.batch = t.between(1, 3);
    s.in.channels = 16 * t.between(1, 3);
    s.out.channels = 16 * t.between(1, 3);
    const Tensor x = t.activations(s.batch * s.in.size()),
                 y = t.activations(s.batch * s.out.size());
    const Tensor w = t.parameters(s.out.channels * s.window.kernel.volume() * s.in.channels);
    const Index pass = t.between(0, 2);
    if (pass == 0) return op::Conv{s, x, w, y};
    if (pass == 1) return op::ConvBackwardData{s, y, w, x};
    return op::ConvBackwardWeights{s, x, y, w, t.maybe(t.parameters(s.out.channels))};
  });
}

TEST(CpuBf16, StoresRoundToTheNearestAndTiesToEven) {
  for (const std::int64_t target : kTargets) {
    const auto backend = in_bf16(target, 1, cpu::Bf16::vectors).open();
    Trial t(*backend, 0);
    std::vector<double> values, expected;
    for (int i = 0; i < 11; ++i) {  // whole vectors, and the rest
      values.insert(values.end(), {257, 259, 257.01, -258.99, 3.4e38});
      expected.insert(expected.end(), {256, 260, 258, -258, INFINITY});
    }
    const Tensor y = t.activations(std::ssize(values));
    t.prepare(op::copy(t.numbers(values, Type::f32), y));
    EXPECT_EQ(download<double>(*backend, y), expected) << hwy::TargetName(target);
  }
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

}  // namespace
}  // namespace covey::test
