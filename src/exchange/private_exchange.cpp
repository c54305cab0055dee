#include <map>

#include "exchange/exchange.hpp"
#include "kernels/transfer.hpp"
#include "runtime/ordered_sum.hpp"

namespace covey {
namespace {

class PrivateExchange final : public Exchange {
 public:
  PrivateExchange(const Device& device, const Needs& needs, bool sharded)
      : device_(device),
        sums_(*device.sums),
        sharded_(sharded),
        weights_(device.backend->allocate(needs.size, device.backend->traits().parameters)),
        gradients_(device.backend->allocate(needs.size, weights().type)),
        finish_(needs.order ? ordered_sum(device, *needs.order, gradients()) : sums_.finish()) {}

  ExchangeKind kind() const override {
    if (device_.exchange == ExchangeKind::nccl) return ExchangeKind::nccl;
    return sharded_ ? ExchangeKind::sharded : ExchangeKind::allreduce;
  }
  bool is_sharded() const override { return sharded_; }

  Tensor weights() const override { return weights_.tensor(); }
  Tensor gradients() const override { return gradients_.tensor(); }
  void assign_weights(std::span<const float> values) override {
    upload(*device_.backend, values, weights());
  }

  void plan_bucket(Range bucket, Sequence& sequence) override {
    buckets_[bucket.begin] = bucket;
    const Collective what = sharded_ ? Collective::scatter : Collective::sum;
    sequence.add(sums_.start(what, {gradients().slice(bucket)}), kExchanging);
  }

  Share plan_sums(bool /*stored*/, Sequence& sequence) override {
    sequence.add(finish_, kExchanging);
    if (!sharded_) return {{Range{0, weights().size}}};
    Share share;
    for (const auto& [begin, bucket] : buckets_) {
      const Range piece = piece_of(bucket.size(), device_.group.rank(), device_.group.size());
      share.ranges.push_back({begin + piece.begin, begin + piece.end});
    }
    return share;
  }

  void plan_end(Sequence& sequence) override {
    if (!sharded_) return;
    Tensors updated;
    for (const auto& [begin, bucket] : buckets_) updated.push_back(weights().slice(bucket));
    sequence.add(in_turn({sums_.start(Collective::gather, updated), finish_}), kExchanging);
  }

  void progress() override { sums_.progress(); }

 private:
  const Device& device_;
  Sums& sums_;
  bool sharded_;
  Buffer weights_, gradients_;
  Kernel finish_;                   ///< after which the gradients are those of all ranks
  std::map<Index, Range> buckets_;  ///< by their start
};

}  // namespace

std::unique_ptr<Exchange> make_private_exchange(const Device& device, const Exchange::Needs& needs,
                                                bool sharded) {
  return std::make_unique<PrivateExchange>(device, needs, sharded);
}

}  // namespace covey
