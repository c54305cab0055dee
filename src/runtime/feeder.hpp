#pragma once

#include <functional>
#include <optional>

#include "data/dataset.hpp"
#include "runtime/staging.hpp"
#include "train/plan.hpp"

namespace covey {

/// Brings batches to a backend. If it can keep all the images, only the draws travel.
class Feeder {
 public:
  /// For batches of up to `capacity` samples. `reserve` is the memory that the backend still needs.
  Feeder(Backend& backend, const Images& images, Index capacity, std::size_t reserve);

  Ports ports() const;

  /// Queues the batch `draw(i)`, for i in `samples`.
  void feed(Range samples, const std::function<Draw(Index)>& draw);

 private:
  Images source_;
  Buffer images_, draws_;
  Outbox draws_outbox_;
  std::optional<Outbox> images_outbox_;
};

}  // namespace covey
