#include <array>

#include "exchange/exchange.hpp"
#include "kernels/ops.hpp"
#include "kernels/transfer.hpp"
#include "runtime/ordered_sum.hpp"

namespace covey {
namespace {

class AllReduceExchange final : public Exchange {
 public:
  AllReduceExchange(const Device& device, const Needs& needs)
      : backend_(*device.backend), sums_(*device.sums) {
    const auto allocate = [&] {
      return backend_.allocate(needs.size, backend_.traits().parameters);
    };
    weights_ = allocate();
    gradients_ = allocate();
    for (int i = 0; i < needs.slots; ++i) slots_[i] = allocate();
    finish_ = needs.order ? ordered_sum(device, *needs.order, gradients_.tensor()) : sums_.finish();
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
    sequence.add(finish_, kExchanging);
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
  Kernel finish_;  ///< after which the gradients are those of all ranks
};

}  // namespace

std::unique_ptr<Exchange> make_allreduce_exchange(const Device& device,
                                                  const Exchange::Needs& needs) {
  return std::make_unique<AllReduceExchange>(device, needs);
}

}  // namespace covey
