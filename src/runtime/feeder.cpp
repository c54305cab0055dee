#include "runtime/feeder.hpp"

#include <algorithm>

#include "runtime/standardization.hpp"

namespace covey {
namespace {

constexpr Index kDrawBytes = sizeof(Draw);

}  // namespace

Feeder::Feeder(Backend& backend, const Field& inputs, const Field& targets, const Needs& needs)
    : partners_(needs.partners),
      draws_(backend.allocate(needs.capacity * kDrawBytes, Type::u8)),
      draws_outbox_(backend, needs.capacity * kDrawBytes, Type::u8) {
  if (needs.own_scaling) {
    scaling_ = backend.allocate(4 * needs.capacity * inputs.shape.channels(), Type::f64);
    scaling_outbox_.emplace(backend, scaling_.tensor().size, Type::f64);
    known_scalings_.resize(inputs.count);
  }
  routes_.push_back({inputs});
  if (targets) routes_.push_back({targets});
  if (keep_all(backend, needs.reserve)) return;
  const Index count = (partners_ ? 2 : 1) * needs.capacity;
  for (auto& [source, rows, outbox] : routes_) {
    rows = {};  // first, to make room
    rows = backend.allocate(count * source.shape.size(), source.type);
    outbox.emplace(backend, count * source.shape.size(), source.type);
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
  const Route &inputs = routes_.front(), &last = routes_.back();
  return {.samples = samples,
          .draws = draws_.tensor().slice({0, samples * kDrawBytes}),
          .inputs = inputs.rows.tensor(),
          .targets = routes_.size() > 1 ? last.rows.tensor() : Tensor{},
          .divisor = inputs.source.divisor,
          .input_shape = inputs.source.shape,
          .target_shape = last.source.shape,
          .own_scaling = scaling_.tensor()};
}

void Feeder::send_rows(std::span<Draw> draws) {
  std::vector<Index> wanted;
  for (Draw& draw : draws) {
    wanted.push_back(std::exchange(draw.row, std::ssize(wanted)));
    if (partners_) wanted.push_back(std::exchange(draw.partner, std::ssize(wanted)));
  }
  for (auto& [source, rows, outbox] : routes_) {
    const Tensor used = rows.tensor().slice({0, std::ssize(wanted) * source.shape.size()});
    outbox->send(used, [&](const Tensor& staged) {
      auto* next = staged.data<std::byte>();
      for (const Index row : wanted) next = std::ranges::copy(source.row(row), next).out;
    });
  }
}

const std::vector<double>& Feeder::scaling_of(Index row) {
  std::vector<double>& scaling = known_scalings_[row];
  if (scaling.empty()) scaling = standardization_of(routes_.front().source, row).scaling();
  return scaling;
}

void Feeder::send_scaling(std::span<const Draw> draws) {
  scaling_outbox_->send(scaling_.tensor(), [&](const Tensor& staged) {
    auto* next = staged.data<double>();
    for (const Draw& draw : draws) {
      next = std::ranges::copy(scaling_of(draw.row), next).out;
      next = std::ranges::copy(scaling_of(draw.partner), next).out;
    }
  });
}

void Feeder::feed(Range samples, const std::function<Draw(Index)>& draw) {
  const Index count = samples.size();
  if (count == 0) return;
  draws_outbox_.send(batch_of(count).draws, [&](const Tensor& staged) {
    const std::span draws(staged.data<Draw>(), count);
    for (Index n = 0; n < count; ++n) draws[n] = draw(samples.begin + n);
    if (scaling_outbox_) send_scaling(draws);
    if (routes_.front().outbox) send_rows(draws);
  });
}

}  // namespace covey
