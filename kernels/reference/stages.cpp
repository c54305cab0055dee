#include "kernels/reference/stages.hpp"

#include <algorithm>

#include "kernels/pointwise.hpp"

namespace covey::reference {
namespace {

using Values = std::vector<double>;
using Kind = op::Stage::Kind;

Values gathered(const op::Strips& strips, const op::Images& shape) {
  Values all;
  const std::vector<op::Strip> some = strips.slice({0, shape.channels}, shape.channels);
  for (Index row = 0; row < shape.rows(); ++row) {
    for (const auto& [tensor, pitch, channels] : some) {
      const double* pixel = tensor.data<double>() + row * pitch;
      all.insert(all.end(), pixel + channels.begin, pixel + channels.end);
    }
  }
  all.resize(shape.size());
  return all;
}

Values mapped(Values values, const op::Affine& affine, const op::Images& shape) {
  for (Index i = 0; i < shape.size(); ++i) {
    const Index place = i / (shape.pixels * shape.channels) * shape.channels + i % shape.channels;
    const auto at = [&](const Tensor& t) { return t.data<double>()[place % t.size]; };
    if (affine.centre) values[i] -= at(affine.centre);
    if (affine.scale) values[i] *= at(affine.scale);
    if (affine.shift) values[i] += at(affine.shift);
  }
  return values;
}

void sum(const Values& terms, const Values& factors, const op::SumsOf& sums, Index samples,
         Index channels) {
  const Index size = std::ssize(terms) / samples;
  for (Index place = 0; place < samples * channels; ++place) {
    const Index sample = place / channels, c = place % channels;
    double of_terms = 0, of_products = 0;
    for (Index i = sample * size + c; i < (sample + 1) * size; i += channels) {
      of_terms += terms[i];
      of_products += terms[i] * factors[i];
    }
    if (sums.terms) sums.terms.data<double>()[place] = of_terms;
    if (sums.products) sums.products.data<double>()[place] = of_products;
    if (!sums.both) continue;
    sums.both.data<double>()[2 * sample * channels + c] = of_terms;
    sums.both.data<double>()[(2 * sample + 1) * channels + c] = of_products;
  }
}

double changed(double v, double u, const op::Stage& stage) {
  const auto [function, parameter] = stage.function;
  if (stage.kind == Kind::add) return v + u;
  if (stage.kind == Kind::apply) return op::evaluate(function, v, parameter).value;
  if (function == op::Function::relu) return u > 0 ? v : 0;
  return v * op::evaluate(function, u, parameter).slope;
}

}  // namespace

void run_stages(const op::Pass& pass) {
  const op::Images& shape = pass.shape;
  Values v = gathered(pass.x, shape);
  for (const op::Stage& stage : pass.stages) {
    if (stage.kind == Kind::affine) {
      v = mapped(v, stage.affine, shape);
    } else if (stage.kind == Kind::store) {
      std::ranges::copy(v, stage.y.data<double>());
    } else if (const Values u = mapped(gathered(stage.other, shape), stage.affine, shape);
               stage.is_sum()) {
      sum(v, stage.other ? u : v, stage.sums, stage.kind == Kind::sum ? 1 : shape.samples,
          shape.channels);
    } else {
      for (Index i = 0; i < shape.size(); ++i) v[i] = changed(v[i], u[i], stage);
    }
  }
}

}  // namespace covey::reference
