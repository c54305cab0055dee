#include "runtime/feeder.hpp"

#include <algorithm>

namespace covey {
namespace {

constexpr Index kDrawBytes = sizeof(Draw);

}  // namespace

Feeder::Feeder(Backend& backend, const Field& inputs, const Field& targets, Index capacity,
               std::size_t reserve)
    : draws_(backend.allocate(capacity * kDrawBytes, Type::u8)),
      draws_outbox_(backend, capacity * kDrawBytes, Type::u8) {
  routes_.push_back({inputs});
  if (targets) routes_.push_back({targets});
  if (keep_all(backend, reserve)) return;
  for (auto& [source, rows, outbox] : routes_) {
    rows = {};  // first, to make room
    rows = backend.allocate(capacity * source.shape.size(), source.type);
    outbox.emplace(backend, capacity * source.shape.size(), source.type);
  }
}

bool Feeder::keep_all(Backend& backend, std::size_t reserve) {
  return std::ranges::all_of(routes_, [&](Route& route) {
    auto kept = backend.keep(route.source.memory.bytes(), route.source.type, reserve);
    if (kept) route.rows = std::move(*kept);
    return kept.has_value();
  });
}

Batch Feeder::batch_of(Index samples) const {
  return {.samples = samples,
          .draws = draws_.tensor().slice({0, samples * kDrawBytes}),
          .inputs = routes_.front().rows.tensor(),
          .targets = routes_.size() > 1 ? routes_.back().rows.tensor() : Tensor{},
          .divisor = routes_.front().source.divisor};
}

void Feeder::send_rows(Route& route, std::span<const Draw> draws) {
  const Tensor rows = route.rows.tensor().slice({0, std::ssize(draws) * route.source.shape.size()});
  route.outbox->send(rows, [&](const Tensor& staged) {
    auto* next = staged.data<std::byte>();
    for (const Draw& draw : draws) next = std::ranges::copy(route.source.row(draw.row), next).out;
  });
}

void Feeder::feed(Range samples, const std::function<Draw(Index)>& draw) {
  const Index count = samples.size();
  if (count == 0) return;
  draws_outbox_.send(batch_of(count).draws, [&](const Tensor& staged) {
    const std::span draws(staged.data<Draw>(), count);
    for (Index n = 0; n < count; ++n) draws[n] = draw(samples.begin + n);
    if (!routes_.front().outbox) return;
    for (Route& route : routes_) send_rows(route, draws);
    for (Index n = 0; n < count; ++n) draws[n].row = n;
  });
}

}  // namespace covey
