#include <algorithm>
#include <atomic>
#include <map>

#include "cluster/node_memory.hpp"
#include "exchange/exchange.hpp"
#include "kernels/host_backend.hpp"
#include "kernels/ops.hpp"
#include "kernels/transfer.hpp"
#include "runtime/ordered_sum.hpp"

namespace covey {
namespace {

class SharedExchange final : public Exchange {
 public:
  SharedExchange(const Device& device, const Needs& needs)
      : backend_(*device.backend),
        group_(device.group),
        node_(group_.node()),
        // Every slice needs an owner on every node, so the smallest node decides how many there
        // are.
        owners_(-static_cast<int>(group_.max(-node_.size()))),
        counterparts_(group_.split(node_.rank())),
        spans_nodes_(node_.size() < group_.size()),
        size_(needs.size),
        order_(needs.order),
        stride_(round_up(size_, 1024)) {}

  /// False if there is no room.
  bool allocate() {
    const Type type = backend_.traits().parameters;
    const auto memory = share_on_node(group_, node_, (1 + node_.size()) * stride_ * size_of(type));
    if (memory) memory_ = buffer_of(*memory, type);
    return memory.has_value();
  }

  ExchangeKind kind() const override { return ExchangeKind::shared; }
  Tensor weights() const override { return vector(0); }
  Tensor gradients() const override { return gradients_of(node_.rank()); }

  void assign_weights(std::span<const float> values) override {
    if (node_.is_chief()) upload(backend_, values, weights());
    meet();
  }

  void plan_bucket(Range bucket, Sequence& sequence) override {
    if (!spans_nodes_) return;  // then there is nothing to overlap, and the update does the sum
    Slice& slice = slice_of(bucket);
    sequence.add(
        [this, &slice] {
          std::atomic_thread_fence(std::memory_order_release);
          slice.request = node_.start_barrier();
          started_.push_back(&slice);
        },
        kExchanging);
  }

  void progress() override {
    // In order, because all nodes must start their sums in the same one.
    while (sent_ < started_.size() && started_[sent_]->request.done()) send_next();
    for (std::size_t i = 0; i < sent_; ++i) started_[i]->request.done();
  }

  Share plan_sums(bool stored, Sequence& sequence) override {
    Share share;
    if (spans_nodes_) {
      sequence.add([this] { finish_sums(); }, kExchanging);
    } else {
      sequence.add([this] { meet(); }, kExchanging);
      const Slice& slice = slice_of({0, size_});
      stored = stored || (order_ && node_.size() > 2);  // the update adds in an order of its own
      if (stored) sequence.add(slice.sum_on_node, kUpdating);
      if (!stored) share.more_gradients = other_gradients();
    }
    for (const auto& [begin, slice] : slices_) {
      const auto [first, end] =
          piece_of(slice.range.size(), counterparts_.rank(), counterparts_.size());
      share.ranges.push_back({slice.range.begin + first, slice.range.begin + end});
    }
    return share;
  }

  void plan_end(Sequence& sequence) override {
    if (spans_nodes_) sequence.add([this] { gather_weights(); }, kExchanging);
    sequence.add([this] { meet(); }, kExchanging);
  }

 private:
  /// This rank's part of a bucket.
  struct Slice {
    Range range;
    Kernel sum_on_node;  ///< into this rank's own gradients
    Request request;  ///< first for the node's ranks to finish the bucket, then for the other nodes
  };

  Tensor vector(Index index) const {
    return memory_.tensor().slice({index * stride_, index * stride_ + size_});
  }
  Tensor gradients_of(int rank) const { return vector(1 + rank); }

  Tensors other_gradients() const {
    Tensors others;
    for (int i = 1; i < node_.size(); ++i)
      others.push_back(gradients_of((node_.rank() + i) % node_.size()));
    return others;
  }

  Slice& slice_of(Range bucket) {
    constexpr Index kLine = 16;  // no two ranks write to one cache line
    const auto [entry, is_new] = slices_.try_emplace(bucket.begin);
    Slice& slice = entry->second;
    if (!is_new) return slice;
    if (node_.rank() < owners_) {
      const Range lines =
          Range{bucket.begin / kLine, bucket.end / kLine}.part(node_.rank(), owners_);
      slice.range = {lines.begin * kLine, lines.end * kLine};
    }
    slice.sum_on_node = in_turn(additions_on_node(slice.range));
    started_.reserve(slices_.size());
    return slice;
  }

  std::vector<Kernel> additions_on_node(Range range) const {
    const Tensor mine = gradients().slice(range);
    if (order_) {
      Tensors terms(order_->branches().size());
      for (int rank = 0; Tensor& term : terms) term = gradients_of(rank++).slice(range);
      return {add_branches(backend_, *order_, terms, mine)};
    }
    std::vector<Kernel> additions;
    for (const Tensor& other : mine.size > 0 ? other_gradients() : Tensors()) {
      additions.push_back(
          backend_.compile(op::through(mine, op::adding(other.slice(range)), mine)));
    }
    return additions;
  }

  void send_next() {
    Slice& slice = *started_[sent_++];
    if (slice.range.size() == 0) return;
    std::atomic_thread_fence(std::memory_order_acquire);
    slice.sum_on_node();
    start(Collective::scatter, gradients(), slice);
  }

  void start(Collective what, const Tensor& all, Slice& slice) const {
    const Tensor mine = all.slice(slice.range);
    slice.request = counterparts_.start(what, mine.data<std::byte>(), mine.size, mine.type);
  }

  /// It asks after every slice, since a collective advances only then.
  void wait_for_slices() {
    wait_until([this] {
      progress();
      const auto is_done = [](auto& entry) { return entry.second.request.done(); };
      return std::ranges::count_if(slices_, is_done) == std::ssize(slices_) &&
             sent_ == started_.size();
    });
  }

  void gather_weights() {
    for (auto& [begin, slice] : slices_) {
      if (slice.range.size() > 0) start(Collective::gather, weights(), slice);
    }
    wait_for_slices();
  }

  void finish_sums() {
    wait_for_slices();
    started_.clear();
    sent_ = 0;
  }

  /// Waits for the node's ranks, and sees what they wrote.
  void meet() const {
    std::atomic_thread_fence(std::memory_order_release);
    node_.barrier();
    std::atomic_thread_fence(std::memory_order_acquire);
  }

  Backend& backend_;
  Group group_, node_;
  int owners_;
  Group counterparts_;  ///< the ranks that have this one's slices on the other nodes
  bool spans_nodes_;
  Index size_;
  std::optional<Parts> order_;
  Index stride_;
  Buffer memory_;                  ///< the weights, and each rank's gradients
  std::map<Index, Slice> slices_;  ///< by the start of the bucket
  std::vector<Slice*> started_;    ///< in this step
  std::size_t sent_ = 0;           ///< how many of those are on their way to other nodes
};

}  // namespace

std::unique_ptr<Exchange> make_shared_exchange(const Device& device, const Exchange::Needs& needs) {
  auto exchange = std::make_unique<SharedExchange>(device, needs);
  return exchange->allocate() ? std::move(exchange) : nullptr;
}

}  // namespace covey
