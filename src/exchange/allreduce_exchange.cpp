#include <array>

#include "exchange/exchange.hpp"
#include "kernels/ops.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

class AllReduceExchange final : public Exchange {
 public:
  AllReduceExchange(const Device& device, Index size, int slots)
      : backend_(*device.backend), sums_(*device.sums) {
    const auto allocate = [&] { return backend_.allocate(size, backend_.traits().parameters); };
    weights_ = allocate();
    gradients_ = allocate();
    for (int i = 0; i < slots; ++i) slots_[i] = allocate();
  }

  Tensor weights() const override { return weights_.tensor(); }
  Tensor gradients() const override { return gradients_.tensor(); }
  Tensor slot(int index) const override { return slots_[index].tensor(); }
  void assign(const Tensor& tensor, std::span<const float> values) override {
    upload(backend_, values, tensor);
  }

  void plan_bucket(Range bucket, Sequence& sequence) override {
    sequence.add(sums_.start(gradients().slice(bucket)), kExchanging);
  }

  Share plan_sums(bool /*stored*/, Sequence& sequence) override {
    sequence.add(sums_.finish(), kExchanging);
    return {{Range{0, weights().size}}};
  }

  void plan_norm(const Tensor& result, Sequence& sequence) override {
    sequence.add(backend_.compile(op::SumOfSquares{gradients(), result}), kUpdating);
  }

  void plan_totals(const Tensor& /*sums*/, Sequence& /*sequence*/) override {}
  void plan_end(Sequence& /*sequence*/) override {}

  void progress() override { sums_.progress(); }

 private:
  Backend& backend_;
  Sums& sums_;
  Buffer weights_, gradients_;
  std::array<Buffer, 2> slots_;
};

}  // namespace

std::unique_ptr<Exchange> make_allreduce_exchange(const Device& device, Index size, int slots) {
  return std::make_unique<AllReduceExchange>(device, size, slots);
}

}  // namespace covey
