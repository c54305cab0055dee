#pragma once

#include <functional>
#include <optional>

#include "base/draw.hpp"
#include "base/field.hpp"
#include "graph/batch.hpp"
#include "runtime/read_ahead.hpp"
#include "runtime/staging.hpp"

namespace covey {

/// Brings batches to a backend. If it can keep all the samples, only the draws travel.
class Feeder {
 public:
  struct Needs {
    Index capacity = 0;       ///< the most samples in a batch
    std::size_t reserve = 0;  ///< the memory that the backend needs besides
    bool own_scaling = false;
    bool partners = false;    ///< whether draws have them
    Index draws_per_row = 1;  ///< that follow each other, as the windows of a sample do
  };

  /// The targets may be unknown.
  Feeder(Backend& backend, const Field& inputs, const Field& targets, const Needs& needs);

  /// Where a program finds a batch of so many.
  Batch batch_of(Index samples) const;

  /// So many batches may be expected at a time.
  static constexpr Index kAhead = 2;

  /// Queues the batch `draw(i)`, for i in `samples`.
  void feed(Range samples, const std::function<Draw(Index)>& draw);
  /// Starts to read the rows of a batch that will be fed after those that are expected already, if
  /// they are not in memory. Only the rows of the draws matter.
  void expect(Range samples, const std::function<Draw(Index)>& draw);

 private:
  /// A field on its way to the backend.
  struct Route {
    Field source;
    Buffer rows;
    std::optional<Outbox> outbox;    ///< unless the backend keeps all the rows
    std::optional<ReadAhead> ahead;  ///< if they are not in memory either
  };

  bool keep_all(Backend& backend, std::size_t reserve);
  /// The rows that the draws need, to which they refer by place from then on.
  std::vector<Index> take_rows(std::span<Draw> draws) const;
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
