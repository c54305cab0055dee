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
  struct Needs {
    Index capacity = 0;       ///< the most samples in a batch
    std::size_t reserve = 0;  ///< the memory that the backend needs besides
    bool own_scaling = false;
    bool partners = false;  ///< whether draws have them
  };

  /// The targets may be unknown.
  Feeder(Backend& backend, const Field& inputs, const Field& targets, const Needs& needs);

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
  /// Has the draws refer to the rows that were sent.
  void send_rows(std::span<Draw> draws);
  void send_scaling(std::span<const Draw> draws);
  const std::vector<double>& scaling_of(Index row);

  bool partners_;
  std::vector<Route> routes_;  ///< for the inputs, and for the targets if there are any
  Buffer draws_;
  Outbox draws_outbox_;

  Buffer scaling_;
  std::optional<Outbox> scaling_outbox_;
  std::vector<std::vector<double>> known_scalings_;  ///< by row; empty until it is first drawn
};

}  // namespace covey
