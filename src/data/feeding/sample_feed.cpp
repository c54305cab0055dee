#include "data/feeding/sample_feed.hpp"

#include <algorithm>
#include <numeric>

#include "base/error.hpp"
#include "base/stopwatch.hpp"

namespace covey {
namespace {

constexpr std::size_t kBatchesKept = 6;
constexpr std::size_t kMostLabelBytes = 64;
constexpr Index kMostInRequest = 1024;  // so that it fits a pipe

Index longest_run(const SampleSet& sample, Index workers) {
  constexpr Index kMostBytes = 1 << 24;
  const auto each = static_cast<Index>(sample.lead().inputs.row_bytes());
  return workers * std::clamp<Index>(kMostBytes / (workers * each), 1, kMostInRequest);
}

}  // namespace

SampleFeed::SampleFeed(const Manifest& manifest, const SampleSet& sample, Ask ask, Index workers)
    : Feed(manifest, manifest.count.value_or(sample.size())),
      ask_(std::move(ask)),
      workers_(workers),
      longest_run_(longest_run(sample, workers)) {}

Feed::Step SampleFeed::step(Index step) {
  const Index size = manifest().batch_size;
  return {std::min(size, count() - step % manifest().steps * size)};
}

const SampleFeed::Coming* SampleFeed::find(Index row) const {
  for (const Order& order : expected_) {
    if (const auto found = order.find(row); found != order.end()) return &found->second;
  }
  const auto found = strays_.find(row);
  return found == strays_.end() ? nullptr : &found->second;
}

SampleFeed::Order SampleFeed::order(std::span<const Index> rows) const {
  Order order;
  std::vector<Index> lacking;
  for (const Index row : rows) {
    const Coming* known = find(row);
    const bool is_new = order.emplace(row, known != nullptr ? *known : Coming{}).second;
    if (is_new && known == nullptr) lacking.push_back(row);
  }
  const Range all{0, std::ssize(lacking)};
  const Index parts = std::clamp(workers_, divide_up(all.size(), kMostInRequest), all.size());
  for (Index i = 0; i < parts; ++i) {
    const Range part = all.part(i, parts);
    const std::span some = std::span(lacking).subspan(part.begin, part.size());
    std::string request = "samples";
    for (const Index row : some) request += fmt::format(" {} {}", row % count(), position_of(row));
    const std::shared_future<Delivery> delivery = ask_(request);
    for (Index place = 0; const Index row : some) order[row] = {delivery, place++};
  }
  return order;
}

void SampleFeed::expect(std::span<const Index> rows) {
  expected_.push_front(order(rows));
  if (expected_.size() > kBatchesKept) expected_.pop_back();
}

const SampleFeed::Coming& SampleFeed::fetch_stray(Index row) {
  constexpr Index kWidestGap = 16;
  const bool goes_on = row >= last_strays_.end && row < last_strays_.end + kWidestGap;
  const Index run = goes_on ? std::clamp<Index>(2 * last_strays_.size(), 1, longest_run_) : 1;
  last_strays_ = {row, row < count() ? std::min(row + run, count()) : row + 1};
  std::vector<Index> rows(last_strays_.size());
  std::iota(rows.begin(), rows.end(), row);
  strays_ = order(rows);
  return strays_.at(row);
}

Field SampleFeed::read(std::size_t field, Index row) {
  const Coming* coming = find(row);
  const auto label = coming == nullptr ? labels_.find({field, row}) : labels_.end();
  if (label != labels_.end()) return label->second;
  if (coming == nullptr) coming = &fetch_stray(row);
  const Stopwatch clock;
  const Field one = fields_in(coming->delivery.get().samples)[field]->row(coming->place);
  if (row >= count()) {
    note_wait(clock.seconds());
  } else if (one.bytes() <= kMostLabelBytes) {
    labels_[{field, row}] = one.rows(std::array<Index, 1>{});  // a copy, which keeps no delivery
  }
  return one;
}

}  // namespace covey
