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

Field BatchFeed::read(std::size_t field, Index row) {
  const Index position = position_of(row), largest = manifest().batch_size;
  if (position < 0) return fields_in(sample_)[field]->row(row % sample_.size());
  return fields_in(batch(position / largest).samples)[field]->row(position % largest);
}

}  // namespace covey
