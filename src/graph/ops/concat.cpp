#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "graph/call.hpp"
#include "graph/onnx_writer.hpp"
#include "graph/operation.hpp"

namespace covey::ops {
namespace {

/// Joins channels. If one of the parts is a flat vector, so is the whole.
class Concat final : public LinearOperation {
 public:
  explicit Concat(const Declaration& d) {
    const Shape& first = d.inputs.front();
    Index channels = 0;
    for (const Shape& part : d.inputs) {
      if (part.widened(first.rank()).spatial() != first.widened(part.rank()).spatial()) {
        d.reject(fmt::format("cannot join {} to {}: all but their channels must be equal",
                             shape_text(part), shape_text(first)));
      }
      parts_.push_back({channels, channels + part.channels()});
      channels += part.channels();
    }
    shape_ = std::ranges::min(d.inputs, {}, &Shape::rank).spatial().with(channels);
  }

  Shape shape() const override { return shape_; }

  Tensor forward(Call& call, const Tensors& x) const override {
    const Tensor y = call.output();
    for (std::size_t i = 0; i < x.size(); ++i) {
      call.emit(op::CopyChannels{pixels(call), parts_[i].size(), 0, parts_[i].begin, x[i], y});
    }
    return y;
  }

  Tensors backward(const Call& call, const Tensors& x, const Tensor& dy) const override {
    const Tensors dx = call.gradients(x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      call.emit(op::CopyChannels{pixels(call), parts_[i].size(), parts_[i].begin, 0, dy, dx[i]});
    }
    return dx;
  }

  std::string to_onnx(OnnxWriter& onnx) const override {
    OnnxWriter::Names parts;
    for (std::size_t i = 0; i < parts_.size(); ++i) parts.push_back(onnx.input(i, shape_.rank()));
    return onnx.node("Concat", parts, {{"axis", Index{1}}});
  }

 private:
  Index pixels(const Call& call) const { return call.batch.samples * shape_.pixels(); }

  Shape shape_;
  std::vector<Range> parts_;  ///< the channels of each input
};

}  // namespace

std::vector<OperationType> concat() {
  return {{"concat", Arity::several, {}, make_operation<Concat>}};
}

}  // namespace covey::ops
