#pragma once

#include <deque>
#include <future>
#include <map>
#include <unordered_map>

#include "data/feeding/feed.hpp"

namespace covey {

/// A rank's workers load just the samples that it asks for.
class SampleFeed final : public Feed {
 public:
  using Ask = std::function<std::shared_future<Delivery>(const std::string& request)>;

  SampleFeed(const Manifest& manifest, const SampleSet& sample, Ask ask, Index workers);

  Step step(Index step) override;
  void expect(std::span<const Index> rows) override;

 private:
  /// A row that has been asked for.
  struct Coming {
    std::shared_future<Delivery> delivery;
    Index place = 0;
  };
  using Order = std::unordered_map<Index, Coming>;

  Field read(std::size_t field, Index row) override;
  /// Null unless it is at hand or on its way.
  const Coming* find(Index row) const;
  /// Shares those that are not among the workers.
  Order order(std::span<const Index> rows) const;
  /// For a row that was not expected. Whoever goes through the samples in order gets the next too.
  const Coming& fetch_stray(Index row);

  Ask ask_;
  Index workers_;
  Index longest_run_;           ///< of strays that are fetched at once
  std::deque<Order> expected_;  ///< the newest first
  Order strays_;
  Range last_strays_;
  /// The labels of scored samples by field and row, since dividing data into folds reads them
  /// often.
  std::map<std::pair<std::size_t, Index>, Field> labels_;
};

}  // namespace covey
