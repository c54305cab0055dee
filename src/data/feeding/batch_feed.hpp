#pragma once

#include <future>
#include <map>

#include "data/feeding/feed.hpp"

namespace covey {

/// Every rank gets each batch whole, in the order of the steps. Where samples are wanted outside of
/// a step, those of the first sample stand for all.
class BatchFeed final : public Feed {
 public:
  using Fetch = std::function<std::shared_future<Delivery>(Index step)>;

  /// It fetches so many batches `ahead`.
  BatchFeed(const Manifest& manifest, SampleSet sample, Fetch fetch, Index ahead)
      : Feed(manifest, manifest.count.value_or(sample.size())),
        sample_(std::move(sample)),
        fetch_(std::move(fetch)),
        ahead_(ahead) {}

  Step step(Index step) override;

 private:
  Field read(std::size_t field, Index row) override;
  const Delivery& batch(Index step);

  SampleSet sample_;
  Fetch fetch_;
  Index ahead_;
  std::map<Index, std::shared_future<Delivery>> batches_;
  Index newest_ = -1;  ///< of the steps whose batch has come
};

}  // namespace covey
