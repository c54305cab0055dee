#include "tests/unit/backend_suite.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "kernels/pointwise.hpp"
#include "kernels/transfer.hpp"
#include "tests/unit/random_shapes.hpp"

namespace covey::test {
namespace {

Index some_size(Trial& t) { return t.coin() ? t.between(1, 70) : t.between(1, 40000); }

op::Merge some_merge(Trial& t, Index size) {
  return {t.maybe(t.activations(size)), t.maybe(t.activations(size))};
}

op::Pointwise some_function(Trial& t) {
  return {op::Function(t.between(0, op::function_count() - 1)),
          static_cast<double>(t.between(1, 12)) / 8};
}

/// As often as not from behind a ReLU, which leaves zeros that a kernel may skip.
Tensor some_gradient(Trial& t, Index size) {
  const Tensor dy = t.activations(size);
  if (t.coin()) t.prepare(op::Combine{.x = dy, .merge = {.gate = t.activations(size)}, .y = dy});
  return dy;
}

op::Product some_product(Trial& t) {
  if (t.between(0, 7) == 0) return {t.between(250, 300), t.between(1, 40), t.between(250, 300)};
  return {t.between(1, t.coin() ? 4 : 70), t.between(1, t.coin() ? 40 : 1200),
          t.between(1, t.coin() ? 12 : 140)};
}

struct Sizes {
  Index x, weight, bias, y;
};
Sizes sizes_of(const op::Sliding& s) {
  return {s.batch * s.in.size(),
          s.out.channels * s.window.kernel.volume() * s.in.channels / s.groups, s.out.channels,
          s.batch * s.out.size()};
}
Sizes sizes_of(const op::Product& p) {
  return {p.batch * p.in, p.out * p.in, p.out, p.batch * p.out};
}

template <class Op, auto some_shape>
op::Op forward(Trial& t) {
  const auto shape = some_shape(t);
  const Sizes n = sizes_of(shape);
  return Op{shape,    t.activations(n.x), t.parameters(n.weight), t.maybe(t.parameters(n.bias)),
            t.coin(), t.activations(n.y)};
}

template <class Op, auto some_shape>
op::Op backward_data(Trial& t) {
  const auto shape = some_shape(t);
  const Sizes n = sizes_of(shape);
  return Op{shape, some_gradient(t, n.y), t.parameters(n.weight), some_merge(t, n.x),
            t.activations(n.x)};
}

template <class Op, auto some_shape>
op::Op backward_weights(Trial& t) {
  const auto shape = some_shape(t);
  const Sizes n = sizes_of(shape);
  return Op{shape, t.activations(n.x), some_gradient(t, n.y), t.parameters(n.weight),
            t.maybe(t.parameters(n.bias))};
}

op::MaxPool some_max_pool(Trial& t) {
  op::Sliding s = some_sliding(t, false);
  if (t.coin()) {
    s.window = {.kernel = {2, 2}, .stride = {2, 2}};
    s.in = {t.between(2, 12), t.between(2, 12), s.in.channels};
    s.out = {s.in.height / 2, s.in.width / 2, s.in.channels};
  }
  const Sizes n = sizes_of(s);
  return {s, t.activations(n.x), t.activations(n.y), t.noise(n.y, Type::i32)};
}

/// One image or volume that is large enough for threads to share it, under windows that may overlap
/// or leave gaps.
op::MaxPool some_shared_max_pool(Trial& t) {
  const Index kernel = t.between(2, 3), stride = t.between(2, 3), padding = t.between(0, 1);
  const auto pooled = [&](Index side) { return (side + 2 * padding - kernel) / stride + 1; };
  op::Sliding s{1,
                {t.between(9, 14), 12, 240},
                {},
                {{kernel, kernel}, {stride, stride}, {}, {padding, padding}}};
  s.out = {pooled(s.in.height), pooled(s.in.width), s.in.channels};
  if (t.coin()) {
    s.in.channels = s.out.channels = 35;
    s.in.depth = t.between(7, 10);
    s.out.depth = pooled(s.in.depth);
    s.window = {
        {kernel, kernel, kernel}, {stride, stride, stride}, {}, {padding, padding, padding}};
  }
  const Sizes n = sizes_of(s);
  return {s, t.activations(n.x), t.activations(n.y), t.noise(n.y, Type::i32)};
}

template <auto some_pool>
op::Op max_pool_backward(Trial& t) {
  const op::MaxPool pool = some_pool(t);
  t.prepare(pool);
  return op::MaxPoolBackward{pool.shape, t.activations(pool.y.size), pool.taps, t.maybe(pool.y),
                             t.activations(pool.x.size)};
}

/// Any table at all, with lines of up to three entries.
op::Resample some_resample(Trial& t) {
  const auto image = [&](Index channels) {
    return ImageShape{t.between(1, 9), t.between(1, 9), channels, t.coin() ? 1 : t.between(2, 4)};
  };
  const Index batch = some_batch(t);
  const ImageShape in = image(some_channels(t)), out = image(in.channels);
  std::vector<double> starts{0}, sources, weights;
  for (const auto side : {&ImageShape::depth, &ImageShape::height, &ImageShape::width}) {
    for (Index line = 0; line < out.*side; ++line) {
      for (Index left = t.between(line == 0 ? 1 : 0, 3); left > 0; --left) {
        sources.push_back(static_cast<double>(t.between(0, in.*side - 1)));
        weights.push_back(t.coin() ? 1 : static_cast<double>(t.between(1, 7)) / 8);
      }
      starts.push_back(static_cast<double>(sources.size()));
    }
  }
  return {batch,
          in,
          out,
          t.numbers(starts, Type::i32),
          t.numbers(sources, Type::i32),
          t.numbers(weights, Type::f64),
          t.activations(batch * in.size()),
          t.activations(batch * out.size())};
}

/// As layer, instance and group norms have them.
op::SetMeans some_set_means(Trial& t) {
  const Index groups = t.coin() ? t.between(1, 3) : some_channels(t);
  const Index channels = groups * (t.coin() ? 1 : t.between(2, groups > 3 ? 9 : 70));
  const op::Sets sets =
      t.coin() ? op::Sets{t.between(1, 40000 / channels), 1, channels, groups}
               : op::Sets{t.between(1, 3), t.between(2, 40000 / channels), channels, groups};
  const Index size = sets.samples * sets.pixels * channels;
  return {sets, t.activations(size), t.activations(size), t.noise(2 * sets.count(), Type::f64)};
}

/// The operands that the batch-norm operations share.
struct Norm {
  explicit Norm(Trial& t)
      : channels(some_channels(t)),
        pixels(t.between(1, t.coin() ? 5 : 3000)),
        size(channels * pixels),
        x(t.activations(size)),
        moments(t.parameters(2 * channels, 0.5)) {}
  Index channels, pixels, size;
  Tensor x, moments;
};

op::NormalizeBackwardWeights some_norm_sums(Trial& t) {
  const Norm n(t);
  return {n.x,
          t.activations(n.size),
          n.moments,
          t.noise(2 * n.channels, Type::f64),
          t.parameters(n.channels),
          t.parameters(n.channels)};
}

}  // namespace

COVEY_OPERATION(Conv, 160, forward<op::Conv, some_convolution>)
COVEY_OPERATION(ConvBackwardData, 160, backward_data<op::ConvBackwardData, some_convolution>)
COVEY_OPERATION(ConvBackwardWeights, 160,
                backward_weights<op::ConvBackwardWeights, some_convolution>)
COVEY_OPERATION(Dense, 40, forward<op::Dense, some_product>)
COVEY_OPERATION(DenseBackwardData, 40, backward_data<op::DenseBackwardData, some_product>)
COVEY_OPERATION(DenseBackwardWeights, 40, backward_weights<op::DenseBackwardWeights, some_product>)
COVEY_OPERATION(MaxPool, 40, some_max_pool)

COVEY_OPERATION(MaxPoolBackward, 40, max_pool_backward<some_max_pool>)
COVEY_OPERATION(MaxPoolOfOneSample, 6, some_shared_max_pool)
COVEY_OPERATION(MaxPoolBackwardOfOneSample, 12, max_pool_backward<some_shared_max_pool>)

COVEY_OPERATION(AveragePool, 30, [](Trial& t) {
  const op::Sliding s = some_sliding(t, false);
  return op::AveragePool{s, t.activations(sizes_of(s).x), t.activations(sizes_of(s).y)};
})

COVEY_OPERATION(AveragePoolBackward, 30, [](Trial& t) {
  const op::Sliding s = some_sliding(t, false);
  return op::AveragePoolBackward{s, t.activations(sizes_of(s).y), t.activations(sizes_of(s).x)};
})

COVEY_OPERATION(Zero, 6, [](Trial& t) {
  return op::Zero{t.coin() ? t.activations(some_size(t)) : t.noise(some_size(t), Type::f64)};
})

COVEY_OPERATION(Combine, 40, [](Trial& t) {
  const Index size = some_size(t);
  if (t.coin()) {
    const Tensor sum = t.parameters(size);
    return op::Combine{.x = t.parameters(size), .merge = {.addend = sum}, .y = sum};
  }
  const Tensor x = t.activations(size);
  return op::Combine{x, some_merge(t, size), t.coin(), t.coin() ? x : t.activations(size)};
})

COVEY_OPERATION(Activate, 6 * op::function_count(), [](Trial& t) {
  const Index size = some_size(t) + 8;
  return op::Activate{some_function(t), t.activations(size, t.coin() ? -2 : 0),
                      t.activations(size)};
})

COVEY_OPERATION(ActivateBackward, 6 * op::function_count(), [](Trial& t) {
  const Index size = some_size(t) + 8;
  return op::ActivateBackward{some_function(t), t.activations(size, t.coin() ? -2 : 0),
                              t.activations(size), t.activations(size)};
})

// Element by element, since a vector's length would hide its small values.
TEST_P(BackendSuite, ActivationsAreAccurateInTheTails) {
  std::vector<double> points;
  for (const double x : {0x1p-20, 0.0, 4.0, 6.0, 8.0, 12.0, 20.0, 40.0, 100.0, 0x1p20, 0x1p100})
    points.insert(points.end(), {x, -x});
  Trial t(*backend, 0);
  const Tensor x = t.numbers(points, backend->traits().activations);
  const Tensor ones = t.numbers(std::vector(points.size(), 1.0), x.type);
  const Tensor y = t.activations(x.size);
  using Exact = op::formula::Derivatives<double>;
  for (int kind = 0; kind < op::function_count(); ++kind) {
    const op::Pointwise f{op::Function(kind), 0.25};
    const auto expect = [&](const op::Op& operation, double Exact::* part, double slack_at_zero) {
      t.prepare(operation);
      const std::vector<double> actual = download<double>(*backend, y);
      for (std::size_t i = 0; i < points.size(); ++i) {
        const double exact = op::evaluate(f.kind, points[i], f.parameter).*part;
        if (std::isnan(exact) || std::abs(exact) > std::numeric_limits<float>::max()) {
          EXPECT_FALSE(std::isfinite(actual[i])) << "function " << kind << " at " << points[i];
          continue;
        }
        const double slack = std::abs(points[i]) < 1 ? slack_at_zero : 1e-36;
        EXPECT_NEAR(actual[i], exact, GetParam().tolerance * std::abs(exact) + slack)
            << "function " << kind << " at " << points[i];
      }
    };
    expect(op::Activate{f, x, y}, &Exact::value, 0);
    expect(op::ActivateBackward{f, x, ones, y}, &Exact::slope, 0);
    expect(op::Map{x.size, {{x}}, {{.kind = op::Step::Kind::curvature, .function = f}}, {y}},
           &Exact::curvature, 1e-6);
  }
}

TEST_P(BackendSuite, ActivationsLetNaNThroughSoThatDivergenceShows) {
  Trial t(*backend, 0);
  const Tensor x = t.numbers({NAN, -NAN}, backend->traits().activations);
  const Tensor y = t.activations(x.size);
  for (int kind = 0; kind < op::function_count(); ++kind) {
    t.prepare(op::Activate{{op::Function(kind), 0.25}, x, y});
    for (const double value : download<double>(*backend, y))
      EXPECT_TRUE(std::isnan(value)) << "function " << kind;
  }
}

COVEY_OPERATION(Dropout, 20, [](Trial& t) {
  const Index batch = some_batch(t);
  const Index size = batch * t.between(1, 2000);
  return op::Dropout{batch,
                     static_cast<double>(t.between(1, 9)) / 10,
                     Random(t.between(0, 99), Purpose::dropout),
                     t.records(some_draws(t, batch, 1)),
                     t.activations(size),
                     t.activations(size)};
})

COVEY_OPERATION(Resample, 30, some_resample)
COVEY_OPERATION(Warp, 24, [](Trial& t) {
  const ImageShape image{t.between(1, 5), t.between(1, 5), t.between(1, 4)};
  const Index batch = some_batch(t), size = batch * image.size();
  return op::Warp{batch,
                  image,
                  static_cast<op::Warp::Fill>(t.between(0, 3)),
                  true,
                  t.coin(),
                  t.activations(6 * batch),
                  t.activations(size),
                  t.activations(size)};
})

COVEY_OPERATION(ChannelSums, 30, [](Trial& t) {
  const Norm n(t);
  return op::ChannelSums{n.channels, n.x, t.noise(2 * n.channels, Type::f64)};
})

COVEY_OPERATION(Moments, 30, [](Trial& t) {
  const Norm n(t);
  const Tensor sums = t.noise(2 * n.channels, Type::f64);
  t.prepare(op::ChannelSums{n.channels, n.x, sums});
  return op::Moments{n.pixels,
                     1e-3,
                     0.3,
                     t.maybe(sums),
                     t.parameters(n.channels),
                     t.parameters(n.channels, 0.5),
                     n.moments,
                     t.between(0, 1)};
})

TEST_P(BackendSuite, Normalize) {
  expect_as_reference(*backend, GetParam().tolerance, 30, [](Trial& t) {
    const Norm n(t);
    return op::Normalize{n.x,
                         n.moments,
                         t.parameters(n.channels),
                         t.parameters(n.channels),
                         t.maybe(t.activations(n.size)),
                         t.coin(),
                         t.activations(n.size)};
  });
  if (!backend->traits().norms_take.activations) return;
  expect_as_reference(*backend, GetParam().tolerance, 4 * op::function_count(), [](Trial& t) {
    const Norm n(t);
    return op::Normalize{n.x, n.moments, t.parameters(n.channels), t.parameters(n.channels),
                         {},  false,     t.activations(n.size),    some_function(t)};
  });
}

TEST_P(BackendSuite, NormalizeBackwardWeights) {
  expect_as_reference(*backend, GetParam().tolerance, 30, some_norm_sums);
  if (backend->traits().norms_take.merges) {
    expect_as_reference(*backend, GetParam().tolerance, 30, [](Trial& t) {
      op::NormalizeBackwardWeights o = some_norm_sums(t);
      o.pending = {t.maybe(t.activations(o.x.size)), t.maybe(t.activations(o.x.size))};
      return o;
    });
  }
  if (!backend->traits().norms_take.activations) return;
  expect_as_reference(*backend, GetParam().tolerance, 4 * op::function_count(), [](Trial& t) {
    op::NormalizeBackwardWeights o = some_norm_sums(t);
    o.after = {some_function(t), t.parameters(o.dbias.size), t.parameters(o.dbias.size),
               t.activations(o.x.size)};
    return o;
  });
}

COVEY_OPERATION(NormalizeBackwardData, 30, [](Trial& t) {
  const Norm n(t);
  return op::NormalizeBackwardData{
      t.between(1, 4),          n.x,
      t.activations(n.size),    n.moments,
      t.parameters(n.channels), t.maybe(t.noise(2 * n.channels, Type::f64)),
      t.activations(n.size)};
})

COVEY_OPERATION(SetMeans, 24, some_set_means)

COVEY_OPERATION(Standardize, 24, [](Trial& t) {
  const auto [sets, x, z, moments] = some_set_means(t);
  t.prepare(op::SetMeans{sets, x, x, moments});
  return op::Standardize{sets,
                         1e-3,
                         moments,
                         t.noise(moments.size, Type::f64),
                         t.maybe(x),
                         t.maybe(z),
                         t.activations(x.size)};
})

// Float32 would lose this variance beside the square of the mean.
COVEY_OPERATION(StandardizeFarFromZero, 4, [](Trial& t) {
  const op::Sets sets{2, t.coin() ? 1 : 300, 24, 2};
  std::vector<double> values(sets.samples * sets.pixels * sets.channels);
  for (double& value : values) value = static_cast<double>(t.between(200, 203));
  const Tensor y = t.activations(std::ssize(values));
  const Tensor x = t.numbers(values, y.type);
  const Tensor moments = t.noise(2 * sets.count(), Type::f64);
  t.prepare(op::SetMeans{sets, x, x, moments});
  return op::Standardize{sets, 1e-5, moments, moments, x, {}, y};
})

COVEY_OPERATION(SumOfSquares, 10, [](Trial& t) {
  return op::SumOfSquares{t.parameters(some_size(t)), t.noise(1, Type::f64)};
})

COVEY_OPERATION(Penalize, 12, [](Trial& t) {
  const Index size = some_size(t);
  return op::Penalize{t.coin() ? 0.2 : 0, t.coin() ? 0.3 : 0, t.parameters(size),
                      t.parameters(size)};
})

COVEY_OPERATION(Update, 300, [](Trial& t) {
  const Index size = some_size(t);
  op::UpdateRule rule{op::Optimizer(t.between(0, 7)), t.coin() ? 0.9 : 0, t.coin(),
                      t.coin() ? 0.1 : 0, t.coin() ? 1.0 : 0};
  if (t.coin()) std::tie(rule.beta2, rule.epsilon) = std::pair(0.9, 0.01);
  rule.formulas = op::Formulas(t.between(0, 1));
  rule.clip_scope = op::ClipScope(t.between(0, 2));
  rule.amsgrad = rule.optimizer == op::Optimizer::adam && t.coin();
  rule.centered = rule.optimizer == op::Optimizer::rmsprop && t.coin();
  rule.maximizes = t.coin();
  rule.decouples = t.coin();
  // Where decay cancels a gradient, a mean square of zero would leave rounding divided by epsilon.
  // A centred one must also stay above the squared mean.
  const double least_square = rule.centered ? 8 : rule.weight_decay > 0 ? 1.0 / 64 : 0;
  const auto slot = [&](op::Slot which, double least) {
    return rule.keeps(which) ? t.parameters(size, least) : Tensor{};
  };
  return op::Update{
      rule,
      t.records<op::Pace>({{0.5, 0.8 * rule.momentum, 0.19, 0.002, rule.nesterov ? 1 : 0.7, 0.4}}),
      rule.clip_norm > 0 ? t.noise(1, Type::f64, 0.25) : Tensor{},
      t.parameters(size),
      t.parameters(size),
      slot(op::Slot::momentum, -1),
      slot(op::Slot::square, least_square),
      slot(op::Slot::extra, 0)};
})

COVEY_OPERATION(AverageWeights, 8, [](Trial& t) {
  const Index size = some_size(t);
  return op::AverageWeights{
      t.records<op::Pace>({{.average_share = 0.3, .takes_average = t.coin()}}), t.parameters(size),
      t.parameters(size)};
})

COVEY_OPERATION(TrustedStep, 12, [](Trial& t) {
  const Index size = some_size(t);
  const auto norm = [&] { return static_cast<double>(t.between(0, 3)); };
  return op::TrustedStep{t.records<op::Pace>({{.rate = 0.5}}),
                         t.numbers({norm(), norm()}, Type::f64), t.parameters(size),
                         t.parameters(size)};
})

// The reference shares this kernel, so here are numbers that were worked out from the formula.
TEST_P(BackendSuite, TrustedStepGoesByTheRatioOfTheNormsOrElseByOne) {
  Trial t(*backend, 0);
  const Type type = backend->traits().parameters;
  const std::pair<std::vector<double>, double> cases[] = {{{36, 4}, 7}, {{0, 4}, 9}, {{36, 0}, 9}};
  for (const auto& [squared_norms, expected] : cases) {
    const Tensor weight = t.numbers({10}, type);
    t.prepare(op::TrustedStep{t.records<op::Pace>({{.rate = 0.5}}),
                              t.numbers(squared_norms, Type::f64), t.numbers({2}, type), weight});
    EXPECT_EQ(download<double>(*backend, weight)[0], expected);
  }
}

COVEY_OPERATION(MaxPoolTangent, 15, [](Trial& t) {
  const op::MaxPool pool = some_max_pool(t);
  t.prepare(pool);
  return op::MaxPoolTangent{pool.shape, t.activations(pool.x.size), pool.taps,
                            t.activations(pool.y.size)};
})

COVEY_OPERATION(Accumulate, 8, [](Trial& t) {
  const Index size = some_size(t);
  return op::Accumulate{t.parameters(size), t.maybe(t.parameters(size)), t.noise(size, Type::f64)};
})

}  // namespace covey::test
