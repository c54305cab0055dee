#include <fmt/format.h>

#include <algorithm>

#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

/// `channels` of the input's, from `first` on. Those that it does not have are zeros.
class Slice final : public LinearOperation {
 public:
  explicit Slice(const Declaration& d)
      : in_(d.inputs.front()),
        first_(d.required("first").integer(-kMaxValues, kMaxValues)),
        out_(in_.spatial().with(d.required("channels").integer(1, kMaxValues))),
        kept_{std::max<Index>(first_, 0), std::min(first_ + out_.channels(), in_.channels())} {
    if (kept_.begin >= kept_.end)
      d.reject(fmt::format("keeps none of its {} channels", in_.channels()));
  }

  Shape shape() const override { return out_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    return copied(call, x[0], kept_.begin, kept_.begin - first_, call.output());
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    return {copied(call, dy, kept_.begin - first_, kept_.begin, call.like(x[0]))};
  }

  // A negative padding would do both, but runtimes differ on it.
  std::string to_onnx(OnnxWriter& onnx) const override {
    std::string part =
        onnx.node("Slice", {onnx.input(0), onnx.integers("starts", {kept_.begin}),
                            onnx.integers("ends", {kept_.end}), onnx.integers("axes", {1})});
    if (kept_.size() == out_.channels()) return part;
    std::vector<Index> pads(2 * (Index{1} + out_.rank()));
    pads[1] = kept_.begin - first_;
    pads[out_.rank() + 2] = first_ + out_.channels() - kept_.end;
    return onnx.node("Pad", {part, onnx.integers("pads", pads)});
  }

 private:
  Tensor copied(const Call& call, const Tensor& x, Index from, Index to, const Tensor& y) const {
    const Index pixels = call.batch.samples * in_.pixels();
    if (y.size > pixels * kept_.size()) call.emit(op::Zero{y});
    return call.emit(op::CopyChannels{pixels, kept_.size(), from, to, x, y});
  }

  Shape in_;
  Index first_;
  Shape out_;
  Range kept_;  ///< of the input's channels
};

}  // namespace

std::vector<OperationType> slice() {
  return {{"slice", Arity::one, {"first", "channels"}, make_operation<Slice>}};
}

}  // namespace covey::ops
