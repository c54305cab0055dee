#include "exchange/exchange.hpp"

#include <algorithm>
#include <array>

#include "exchange/shared_exchange.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

/// Every rank keeps everything, sums each bucket with the others, and makes the same update.
class AllReduceExchange final : public Exchange {
 public:
  AllReduceExchange(const Device& device, const ParameterLayout& layout, const op::UpdateRule& rule)
      : backend_(*device.backend), sums_(*device.sums), layout_(layout), rule_(rule) {
    const auto allocate = [&] {
      return backend_.allocate(layout.trained().size(), backend_.traits().parameters);
    };
    weights_ = allocate();
    gradients_ = allocate();
    for (int i = 0; i < rule.slots(); ++i) slots_[i] = allocate();
    if (rule.clip_norm > 0) squared_norm_ = backend_.allocate(1, Type::f64);
  }

  Tensor weights() const override { return weights_.tensor(); }
  Tensor gradients() const override { return gradients_.tensor(); }
  Tensor slot(int index) const override { return slots_[index].tensor(); }
  void assign(const Tensor& tensor, std::span<const float> values) override {
    upload(backend_, values, tensor);
  }

  void plan_bucket(Range bucket, Sequence& sequence) override {
    sequence.add(sums_.start(gradients().slice(bucket)), {"", Stage::exchange});
  }

  void plan_update(const Tensor& step_state, Sequence& sequence) override {
    const Activity updating{"", Stage::update};
    const Tensor& squared_norm = squared_norm_.tensor();
    sequence.add(sums_.finish(), {"", Stage::exchange});
    if (squared_norm)
      sequence.add(backend_.compile(op::SumOfSquares{gradients(), squared_norm}), updating);
    const op::Update whole{rule_,     step_state, squared_norm, gradients(),
                           weights(), slot(0),    slot(1)};
    for (const op::Update& update : updates_of(whole, layout_.trained(), layout_.decayed())) {
      sequence.add(backend_.compile(update), updating);
    }
  }

  void progress() override { sums_.progress(); }

 private:
  Backend& backend_;
  Sums& sums_;
  const ParameterLayout& layout_;
  op::UpdateRule rule_;
  Buffer weights_, gradients_, squared_norm_;
  std::array<Buffer, 2> slots_;
};

}  // namespace

std::vector<op::Update> updates_of(const op::Update& whole, Range part, Range decayed) {
  const Index border =
      whole.rule.weight_decay > 0 ? std::clamp(decayed.begin, part.begin, part.end) : part.begin;
  std::vector<op::Update> updates;
  for (const Range range : {Range{part.begin, border}, Range{border, part.end}}) {
    if (range.size() == 0) continue;
    op::Update& update = updates.emplace_back(whole);
    if (range.begin < border) update.rule.weight_decay = 0;
    for (Tensor* tensor : {&update.gradients, &update.weights, &update.first, &update.second}) {
      *tensor = tensor->slice(range);
    }
    for (Tensor& more : update.more_gradients) more = more.slice(range);
  }
  return updates;
}

std::unique_ptr<Exchange> make_exchange(const Device& device, const ParameterLayout& layout,
                                        const op::UpdateRule& rule) {
  if (device.exchange == "shared") return make_shared_exchange(device, layout, rule);
  return std::make_unique<AllReduceExchange>(device, layout, rule);
}

}  // namespace covey
