#include "data/feeding/batch_feed.hpp"

#include "base/stopwatch.hpp"

namespace covey {

// The loop has two steps under way, and looks back at the one before.
const Delivery& BatchFeed::batch(Index step) {
  if (step > newest_) {
    batches_.erase(batches_.begin(), batches_.lower_bound(step - 2));
    for (Index next = step; next <= step + ahead_; ++next) {
      if (!batches_.contains(next)) batches_[next] = fetch_(next);
    }
    const Stopwatch clock;
    batches_[step].wait();
    note_wait(clock.seconds());
    newest_ = step;
  }
  return batches_.at(step).get();
}

Feed::Step BatchFeed::step(Index step) {
  const Delivery& delivery = batch(step);
  return {delivery.samples.size(), delivery.epochs_done};
}

void BatchFeed::read(std::size_t field, Index row, std::span<std::byte> bytes) {
  const Index position = position_of(row), largest = manifest().batch_size;
  copy(position < 0 ? Place{sample_, row % sample_.size()}
                    : Place{batch(position / largest).samples, position % largest},
       field, bytes);
}

}  // namespace covey
