// The norms that take their statistics within each sample.
#include <fmt/format.h>

#include "graph/call.hpp"
#include "graph/channelwise.hpp"
#include "graph/filters.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

enum Operand : std::uint8_t { kInput, kWeight, kBias };

/// What shares a mean and a variance.
enum class Scope : std::uint8_t { pixel, channel, group };

/// The rules of z = (x - mean) r, with r = 1 / sqrt(variance + epsilon). A bar is a set's mean.
struct Standardization {
  const Emitter& emitter;
  op::Sets sets;
  double epsilon = 0;
  Tensor moments, z;

  Tensor means(const Tensor& x, const Tensor& factor) const {
    return emitter.emit(
        op::SetMeans{sets, x, factor, emitter.scratch(2 * sets.count(), Type::f64)});
  }

  void take(const Tensor& x) {
    moments = means(x, x);
    z = emitter.emit(op::Standardize{sets, epsilon, moments, moments, x, {}, emitter.like(x)});
  }

  /// r (v - bar(v) - z bar(v z)). The Jacobian is symmetric, so this serves both directions.
  Tensor derivative(const Tensor& v) const {
    return emitter.emit(
        op::Standardize{sets, epsilon, moments, means(v, z), v, z, emitter.like(v)});
  }

  /// The tangent of `derivative(v)`, were v constant.
  Tensor curvature(const Tensor& v, const Tensor& tx, const Tensor& tz) const {
    // -r a bar(centred b), since the other mean is zero.
    const auto term = [&](const Tensor& a, const Tensor& centred, const Tensor& b) {
      return emitter.emit(
          op::Standardize{sets, epsilon, moments, means(centred, b), {}, a, emitter.like(a)});
    };
    const Tensor as_r_moves = term(derivative(v), z, tx);
    const Tensor as_factor_moves = term(tz, z, v);
    const Tensor as_mean_moves = term(z, tz, v);
    return emitter.sum(emitter.sum(as_r_moves, as_factor_moves), as_mean_moves);
  }
};

Index groups_of(const Declaration& d, Scope scope) {
  const Index channels = d.inputs.front().channels();
  if (scope != Scope::group) return scope == Scope::pixel ? 1 : channels;
  const Index groups = d.required("groups").integer(1, kMaxLength);
  if (channels % groups != 0) {
    d.reject(fmt::format("has {} groups, which must divide its {} channels", groups, channels));
  }
  return groups;
}

/// It saves z and the moments, and so has no more need of its input.
class Norm final : public Operation {
 public:
  Norm(const Declaration& d, Scope scope)
      : shape_(d.inputs.front()),
        scope_(scope),
        groups_(groups_of(d, scope)),
        epsilon_(d.real("epsilon", 1e-5)) {
    if (epsilon_ <= 0) d.reject("needs an epsilon above 0");
    if (const Property* affine = d.find("affine")) affine_ = affine->boolean();
    read_initializer(d);  // which is allowed, though they all start it alike
  }

  Shape shape() const override { return shape_; }

  std::vector<Parameter> parameters() const override {
    if (!affine_) return {};
    const Shape dims{shape_.channels()};
    return {{"weight", dims, {.scale = 1}}, {"bias", dims, {}}};
  }

  Tensor forward(Call& call, const Tensors& x) const override {
    Standardization s = standardization(call);
    s.take(x[kInput]);
    call.saved = s.moments;
    call.also_saved = s.z;
    return affine_ ? Channelwise(call, x[kWeight]).affine(s.z, x[kWeight], x[kBias]) : s.z;
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    const Standardization s = standardization(call);
    Tensors dx = call.gradients(x);
    if (affine_) Channelwise(call, x[kWeight]).gradients(s.z, dy, dx[kWeight], dx[kBias]);
    dx[kInput] = s.derivative(weighted(call, dy, x));
    return dx;
  }

  Tensor tangent(Call& call, const Tensors& x, const Tensors& tx) const override {
    const Standardization s = standardization(call);
    const Tensor by_input = tx[kInput] ? weighted(call, s.derivative(tx[kInput]), x) : Tensor{};
    if (!moves_weight(tx)) return by_input;
    return call.sum(by_input, Channelwise(call, x[kWeight]).affine(s.z, tx[kWeight], tx[kBias]));
  }

  Tensors curvature(const Call& call, const Tensors& x, const Tensors& tx,
                    const Tensor& dy) const override {
    const Standardization s = standardization(call);
    Tensors dx{moves_weight(tx) ? s.derivative(weighted(call, dy, tx)) : Tensor{}};
    if (!tx[kInput]) return dx;
    const Tensor tz = s.derivative(tx[kInput]);
    dx[kInput] = call.sum(dx[kInput], s.curvature(weighted(call, dy, x), tx[kInput], tz));
    if (!affine_) return dx;
    dx.push_back(call.like(x[kWeight]));
    Channelwise(call, x[kWeight]).gradients(tz, dy, dx[kWeight], {});
    return dx;
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return affine_ ? onnx.affine(standardized(onnx), shape_) : standardized(onnx);
  }

 private:
  Standardization standardization(const Call& call) const {
    const Index pixels = scope_ == Scope::pixel ? 1 : shape_.pixels();
    const Index samples = call.batch.samples * shape_.pixels() / pixels;
    return {
        call, {samples, pixels, shape_.channels(), groups_}, epsilon_, call.saved, call.also_saved};
  }

  bool moves_weight(const Tensors& tx) const { return affine_ && tx[kWeight]; }

  /// `values` times the weight among the operands, if there is one.
  Tensor weighted(const Call& call, const Tensor& values, const Tensors& x) const {
    return affine_ ? Channelwise(call, x[kWeight]).scaled(values, x[kWeight]) : values;
  }

  std::string standardized(OnnxWriter& onnx) const {
    if (scope_ == Scope::pixel) return standardized(onnx, onnx.input(0), 1);
    const std::string sets =
        onnx.node("Reshape", {onnx.input(0), onnx.integers("shape", {0, groups_, -1})});
    return onnx.node("Reshape", {standardized(onnx, sets, 2), onnx.node("Shape", {onnx.input(0)})});
  }

  std::string standardized(OnnxWriter& onnx, const std::string& x, Index axis) const {
    const auto mean = [&](const std::string& values) {
      return onnx.node("ReduceMean", {values}, {{"axes", std::vector{axis}}});
    };
    const std::string centred = onnx.node("Sub", {x, mean(x)});
    const std::string variance = mean(onnx.node("Mul", {centred, centred}));
    const std::string padded =
        onnx.node("Add", {variance, onnx.scalar(static_cast<float>(epsilon_))});
    return onnx.node("Div", {centred, onnx.node("Sqrt", {padded})});
  }

  Shape shape_;
  Scope scope_;
  Index groups_;
  double epsilon_;
  bool affine_ = true;
};

template <Scope kScope>
std::unique_ptr<Operation> make_norm(const Declaration& d) {
  return std::make_unique<Norm>(d, kScope);
}

}  // namespace

std::vector<OperationType> group_norm() {
  return {{"layer_norm",
           Arity::one,
           {"epsilon", "affine", "init", "trainable"},
           make_norm<Scope::pixel>},
          {"instance_norm",
           Arity::one,
           {"epsilon", "affine", "init", "trainable"},
           make_norm<Scope::channel>},
          {"group_norm",
           Arity::one,
           {"groups", "epsilon", "affine", "init", "trainable"},
           make_norm<Scope::group>}};
}

}  // namespace covey::ops
