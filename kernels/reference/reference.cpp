#include "kernels/reference/reference.hpp"

#include <Eigen/Core>
#include <cmath>

#include "kernels/host_backend.hpp"
#include "kernels/ops.hpp"
#include "kernels/pointwise.hpp"
#include "kernels/portable/all.hpp"

namespace covey {
namespace {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Array = Eigen::Array<double, 1, Eigen::Dynamic>;

Eigen::Map<Array> array(const Tensor& t) { return {t.data<double>(), t.size}; }

/// A row for each pixel or sample, a column for each channel or feature.
Eigen::Map<Matrix> matrix(const Tensor& t, Index columns) {
  return {t.data<double>(), t.size / columns, columns};
}

Tensor first_half(const Tensor& t) { return t.slice({0, t.size / 2}); }
Tensor second_half(const Tensor& t) { return t.slice({t.size / 2, t.size}); }

void run(const portable::Portable auto& o) {
  portable::run_on_host(portable::work_for<portable::HostValues<double>>(o));
}

// ---- Element by element

op::formula::Derivatives<double> at(const op::Pointwise& function, double x) {
  return op::evaluate(function.kind, x, function.parameter);
}

void run(const op::Zero& o) { std::memset(o.y.data<std::byte>(), 0, o.y.bytes()); }

double merged(double value, const op::Merge& merge, Index i) {
  if (merge.gate && !(array(merge.gate)[i] > 0)) return 0;
  return value + (merge.addend ? array(merge.addend)[i] : 0);
}

void run(const op::Combine& o) {
  for (Index i = 0; i < o.y.size; ++i) {
    const double value = merged(array(o.x)[i], o.merge, i);
    array(o.y)[i] = o.relu && value < 0 ? 0 : value;
  }
}

void run(const op::Activate& o) {
  array(o.y) = array(o.x).unaryExpr([&](double x) { return at(o.function, x).value; });
}

void run(const op::ActivateBackward& o) {
  array(o.dx) =
      array(o.dy) * array(o.x).unaryExpr([&](double x) { return at(o.function, x).slope; });
}

void run(const op::Dropout& o) {
  const Index size = o.x.size / o.batch;
  for (Index n = 0; n < o.batch; ++n) {
    const Random random = o.random.branch(o.draws.data<Draw>()[n].position);
    for (Index i = 0; i < size; ++i) {
      const bool dropped = random.uniform(i) < o.rate;
      matrix(o.y, size)(n, i) = dropped ? 0 : matrix(o.x, size)(n, i) / (1 - o.rate);
    }
  }
}

// ---- Convolution and dense layers

/// Calls `visit(output pixel, tap, input pixel)` wherever the window lies on the image.
template <class Visit>
void for_each_tap(const op::Sliding& s, Visit visit) {
  const Window& w = s.window;
  const auto within = [](Index place, Index size) { return place >= 0 && place < size; };
  for (Index out = 0; out < s.batch * s.out.pixels(); ++out) {
    const Index n = out / s.out.pixels();
    const Index line = out / s.out.width;
    for (Index tap = 0; tap < w.kernel.volume(); ++tap) {
      const Index slice = w.slice(line / s.out.height % s.out.depth, tap / w.kernel.area());
      const Index row = w.row(line % s.out.height, tap / w.kernel.width % w.kernel.height);
      const Index column = w.column(out % s.out.width, tap % w.kernel.width);
      if (within(slice, s.in.depth) && within(row, s.in.height) && within(column, s.in.width)) {
        visit(out, tap, ((n * s.in.depth + slice) * s.in.height + row) * s.in.width + column);
      }
    }
  }
}

/// Calls `visit(y, w, x)` with the three vectors of each term y += w . x of a convolution.
template <class Visit>
void for_each_term(const op::Sliding& s, const Tensor& y, const Tensor& weight, const Tensor& x,
                   Visit visit) {
  const Index inputs = s.in.channels / s.groups;
  const Index outputs = s.out.channels / s.groups;
  for_each_tap(s, [&](Index out, Index tap, Index in) {
    for (Index filter = 0; filter < s.out.channels; ++filter) {
      visit(matrix(y, s.out.channels)(out, filter),
            matrix(weight, inputs).row(filter * s.window.kernel.volume() + tap),
            matrix(x, inputs).row(in * s.groups + filter / outputs));
    }
  });
}

void add_bias(const Tensor& bias, bool relu, const Tensor& y) {
  if (bias) matrix(y, bias.size).array().rowwise() += array(bias);
  run(op::Combine{.x = y, .relu = relu, .y = y});
}

void bias_gradient(const Tensor& dy, const Tensor& dbias) {
  if (dbias) array(dbias) = matrix(dy, dbias.size).colwise().sum();
}

void run(const op::Conv& o) {
  run(op::Zero{o.y});
  for_each_term(o.shape, o.y, o.weight, o.x, [](double& y, auto w, auto x) { y += w.dot(x); });
  add_bias(o.bias, o.relu, o.y);
}

void run(const op::ConvBackwardData& o) {
  run(op::Zero{o.dx});
  for_each_term(o.shape, o.dy, o.weight, o.dx, [](double dy, auto w, auto dx) { dx += dy * w; });
  run(op::Combine{.x = o.dx, .merge = o.merge, .y = o.dx});
}

void run(const op::ConvBackwardWeights& o) {
  run(op::Zero{o.dweight});
  for_each_term(o.shape, o.dy, o.dweight, o.x, [](double dy, auto dw, auto x) { dw += dy * x; });
  bias_gradient(o.dy, o.dbias);
}

void run(const op::Dense& o) {
  const auto [batch, in, out] = o.shape;
  matrix(o.y, out) = matrix(o.x, in).lazyProduct(matrix(o.weight, in).transpose());
  add_bias(o.bias, o.relu, o.y);
}

void run(const op::DenseBackwardData& o) {
  const auto [batch, in, out] = o.shape;
  matrix(o.dx, in) = matrix(o.dy, out).lazyProduct(matrix(o.weight, in));
  run(op::Combine{.x = o.dx, .merge = o.merge, .y = o.dx});
}

void run(const op::DenseBackwardWeights& o) {
  const auto [batch, in, out] = o.shape;
  matrix(o.dweight, in) = matrix(o.dy, out).transpose().lazyProduct(matrix(o.x, in));
  bias_gradient(o.dy, o.dbias);
}

// ---- Pooling

void run(const op::MaxPool& o) {
  const Index channels = o.shape.in.channels;
  auto* taps = o.taps.data<std::int32_t>();
  std::fill_n(taps, o.taps.size, -1);
  for_each_tap(o.shape, [&](Index out, Index tap, Index in) {
    for (Index c = 0; c < channels; ++c) {
      const double x = matrix(o.x, channels)(in, c);
      double& y = matrix(o.y, channels)(out, c);
      if (taps[out * channels + c] >= 0 && !(x > y)) continue;
      y = x;
      taps[out * channels + c] = static_cast<std::int32_t>(tap);
    }
  });
}

void run(const op::MaxPoolBackward& o) {
  const Index channels = o.shape.in.channels;
  run(op::Zero{o.dx});
  for_each_tap(o.shape, [&](Index out, Index tap, Index in) {
    for (Index c = 0; c < channels; ++c) {
      if (o.taps.data<std::int32_t>()[out * channels + c] != tap) continue;
      if (o.gate && !(matrix(o.gate, channels)(out, c) > 0)) continue;
      matrix(o.dx, channels)(in, c) += matrix(o.dy, channels)(out, c);
    }
  });
}

void run(const op::AveragePool& o) {
  const Index channels = o.shape.in.channels;
  const auto taps = static_cast<double>(o.shape.window.kernel.volume());
  run(op::Zero{o.y});
  for_each_tap(o.shape, [&](Index out, Index /*tap*/, Index in) {
    matrix(o.y, channels).row(out) += matrix(o.x, channels).row(in) / taps;
  });
}

void run(const op::AveragePoolBackward& o) {
  const Index channels = o.shape.in.channels;
  const auto taps = static_cast<double>(o.shape.window.kernel.volume());
  run(op::Zero{o.dx});
  for_each_tap(o.shape, [&](Index out, Index /*tap*/, Index in) {
    matrix(o.dx, channels).row(in) += matrix(o.dy, channels).row(out) / taps;
  });
}

// ---- Batch normalisation

/// Calls `visit(i, its channel, z)` for each element of x.
template <class Visit>
void for_each_standardized(const Tensor& x, const Tensor& moments, Visit visit) {
  const Index channels = moments.size / 2;
  for (Index i = 0; i < x.size; ++i) {
    const Index c = i % channels;
    visit(i, c, (array(x)[i] - array(first_half(moments))[c]) * array(second_half(moments))[c]);
  }
}

void run(const op::ChannelSums& o) {
  array(first_half(o.sums)) = matrix(o.x, o.channels).colwise().sum();
  array(second_half(o.sums)) = matrix(o.x, o.channels).colwise().squaredNorm();
}

void run(const op::Moments& o) {
  auto mean = array(first_half(o.moments));
  auto variance = array(second_half(o.moments));
  if (o.sums) {
    const auto n = static_cast<double>(o.count);
    mean = array(first_half(o.sums)) / n;
    variance = (array(second_half(o.sums)) / n - mean.square()).max(0);
    array(o.running_mean) += o.momentum * (mean - array(o.running_mean));
    auto running = array(o.running_variance);
    const auto freedom = static_cast<double>(o.count - o.correction);
    if (freedom > 0) running += o.momentum * (variance * n / freedom - running);
  } else {
    mean = array(o.running_mean);
    variance = array(o.running_variance);
  }
  variance = 1 / (variance + o.epsilon).sqrt();
}

void run(const op::Normalize& o) {
  for_each_standardized(o.x, o.moments, [&](Index i, Index c, double z) {
    array(o.y)[i] = array(o.weight)[c] * z + array(o.bias)[c];
  });
  run(op::Combine{.x = o.y, .merge = {.addend = o.addend}, .relu = o.relu, .y = o.y});
  if (o.activation) run(op::Activate{*o.activation, o.y, o.y});
}

void run(const op::NormalizeBackwardWeights& o) {
  if (o.after.dy) {
    run(op::Normalize{o.x, o.moments, o.after.weight, o.after.bias, {}, false, o.dy});
    run(op::ActivateBackward{o.after.function, o.dy, o.after.dy, o.dy});
  }
  if (o.pending.addend || o.pending.gate)
    run(op::Combine{.x = o.dy, .merge = o.pending, .y = o.dy});
  run(op::Zero{o.sums});
  for_each_standardized(o.x, o.moments, [&](Index i, Index c, double z) {
    array(first_half(o.sums))[c] += array(o.dy)[i];
    array(second_half(o.sums))[c] += array(o.dy)[i] * z;
  });
  array(o.dbias) = array(first_half(o.sums));
  array(o.dweight) = array(second_half(o.sums));
}

void run(const op::NormalizeBackwardData& o) {
  for_each_standardized(o.x, o.moments, [&](Index i, Index c, double z) {
    double dy = array(o.dy)[i];
    if (o.sums) {
      dy -= (array(first_half(o.sums))[c] + z * array(second_half(o.sums))[c]) /
            static_cast<double>(o.count);
    }
    array(o.dx)[i] = array(o.weight)[c] * array(second_half(o.moments))[c] * dy;
  });
}

// ---- The update

void run(const op::SumOfSquares& o) { array(o.sum)[0] = array(o.x).square().sum(); }

void run(const op::Update& o) {
  for (const Tensor& more : o.more_gradients) array(o.gradients) += array(more);
  portable::run_on_host(portable::work_for<portable::HostValues<double>>(o));
}

// ---- Second derivatives

void run(const op::MaxPoolTangent& o) {
  const Index channels = o.shape.in.channels;
  for_each_tap(o.shape, [&](Index out, Index tap, Index in) {
    for (Index c = 0; c < channels; ++c) {
      if (o.taps.data<std::int32_t>()[out * channels + c] != tap) continue;
      matrix(o.ty, channels)(out, c) = matrix(o.tx, channels)(in, c);
    }
  });
}

void run(const op::Accumulate& o) {
  array(o.sums) += array(o.x);
  if (o.addend) array(o.sums) += array(o.addend);
}

class ReferenceBackend final : public HostBackend {
 public:
  Traits traits() const override { return {"reference (float64)", Type::f64, Type::f64, true}; }

  Kernel compile(const op::Op& operation) override {
    return [operation] { std::visit([](const auto& o) { run(o); }, operation); };
  }
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace covey
