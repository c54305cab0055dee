#pragma once

#include <functional>
#include <optional>

#include "base/draw.hpp"
#include "base/field.hpp"
#include "graph/batch.hpp"
#include "runtime/staging.hpp"

namespace covey {

/// Brings batches to a backend. If it can keep all the samples, only the draws travel.
class Feeder {
 public:
  /// For batches of up to `capacity` samples. `reserve` is the memory that the backend still needs.
  /// The targets may be unknown.
  Feeder(Backend& backend, const Field& inputs, const Field& targets, Index capacity,
         std::size_t reserve);

  /// Where a program finds a batch of so many.
  Batch batch_of(Index samples) const;

  /// Queues the batch `draw(i)`, for i in `samples`.
  void feed(Range samples, const std::function<Draw(Index)>& draw);

 private:
  /// A field on its way to the backend.
  struct Route {
    Field source;
    Buffer rows;
    std::optional<Outbox> outbox;  ///< unless the backend keeps all the rows
  };

  bool keep_all(Backend& backend, std::size_t reserve);
  static void send_rows(Route& route, std::span<const Draw> draws);

  std::vector<Route> routes_;  ///< for the inputs, and for the targets if there are any
  Buffer draws_;
  Outbox draws_outbox_;
};

}  // namespace covey
