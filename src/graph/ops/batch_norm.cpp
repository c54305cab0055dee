#include "graph/call.hpp"
#include "graph/filters.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

enum Operand : std::uint8_t { kInput, kWeight, kBias, kRunningMean, kRunningVariance };

/// It saves its moments. Where those are constants it is a product of its input and its weight.
class BatchNorm final : public Operation {
 public:
  explicit BatchNorm(const Declaration& d)
      : shape_(d.inputs.front()),
        epsilon_(d.real("epsilon", 1e-5)),
        momentum_(d.real("momentum", 0.1)) {
    if (epsilon_ <= 0) d.reject("needs an epsilon above 0");
    if (momentum_ < 0 || momentum_ > 1) d.reject("needs a momentum from 0 to 1");
    if (const Property* given = d.find("correction")) correction_ = given->integer(0, 1);
    if (const Property* given = d.find("running")) is_running_ = given->boolean();
    read_initializer(d);  // which is allowed, though they all start it alike
  }

  Shape shape() const override { return shape_; }

  std::vector<Parameter> parameters() const override {
    const Shape dims{shape_.channels()};
    const Parameter::Start zeros, ones{.scale = 1};
    return {{"weight", dims, ones},
            {"bias", dims, zeros},
            {.name = "running_mean", .dims = dims, .start = zeros, .is_statistic = true},
            {.name = "running_var", .dims = dims, .start = ones, .is_statistic = true}};
  }

  Tensor forward(Call& call, const Tensors& x) const override {
    const Index channels = shape_.channels();
    Tensor sums;
    if (count(call) > 0) {
      sums = call.emit(op::ChannelSums{channels, x[kInput], call.batch_sums(2 * channels)});
    }
    call.saved = call.emit(op::Moments{count(call), epsilon_, momentum_, sums, x[kRunningMean],
                                       x[kRunningVariance],
                                       call.scratch(2 * channels, x[kWeight].type), correction_});
    return normalized(call, x[kInput], x[kWeight], x[kBias]);
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    const Tensors dx = call.gradients({x[kInput], x[kWeight], x[kBias]});
    const Tensor sums = call.emit(op::NormalizeBackwardWeights{
        x[kInput], dy, call.saved, call.batch_sums(call.saved.size), dx[kWeight], dx[kBias]});
    call.emit(op::NormalizeBackwardData{count(call), x[kInput], dy, call.saved, x[kWeight],
                                        count(call) > 0 ? sums : Tensor{}, dx[kInput]});
    return dx;
  }

  Tensor tangent(Call& call, const Tensors& x, const Tensors& tx) const override {
    const Tensor by_input = tx[kInput] ? scaled(call, tx[kInput], x[kWeight]) : Tensor{};
    if (!tx[kWeight]) return by_input;
    return call.sum(by_input, normalized(call, x[kInput], tx[kWeight], tx[kBias]));
  }

  Tensors curvature(const Call& call, const Tensors& x, const Tensors& tx,
                    const Tensor& dy) const override {
    Tensors dx{tx[kWeight] ? scaled(call, dy, tx[kWeight]) : Tensor{}};
    if (!tx[kInput]) return dx;
    // A constant mean does not shift the tangent.
    const Tensor unshifted = call.emit(op::Combine{.x = call.saved, .y = call.like(call.saved)});
    call.emit(op::Zero{unshifted.slice({0, shape_.channels()})});
    dx.push_back(call.like(x[kWeight]));
    call.emit(op::NormalizeBackwardWeights{tx[kInput], dy, unshifted,
                                           call.batch_sums(unshifted.size), dx[kWeight],
                                           call.like(x[kBias])});
    return dx;
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    return onnx.node("BatchNormalization", onnx.with_parameters(onnx.input(0)),
                     {{"epsilon", static_cast<float>(epsilon_)}});
  }

 private:
  /// The values a channel that the moments are taken from, or zero for the running statistics.
  Index count(const Call& call) const {
    const Batch& batch = call.batch;
    if (!batch.training || !call.trainable || is_running_) return 0;
    return (batch.has_local_norms ? batch.samples : batch.all_samples()) * shape_.pixels();
  }

  static Tensor normalized(const Call& call, const Tensor& x, const Tensor& weight,
                           const Tensor& bias) {
    return call.emit(op::Normalize{x, call.saved, weight, bias, {}, false, call.output()});
  }

  /// x times weight / deviation.
  static Tensor scaled(const Call& call, const Tensor& x, const Tensor& weight) {
    return call.emit(op::NormalizeBackwardData{0, x, x, call.saved, weight, {}, call.output()});
  }

  Shape shape_;
  double epsilon_, momentum_;
  Index correction_ = 1;
  bool is_running_ = false;  ///< it keeps to its running statistics, even while it is trained
};

}  // namespace

std::vector<OperationType> batch_norm() {
  return {{"batch_norm",
           Arity::one,
           {"epsilon", "momentum", "correction", "running", "init", "trainable"},
           make_operation<BatchNorm>}};
}

}  // namespace covey::ops
