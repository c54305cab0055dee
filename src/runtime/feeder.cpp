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
  const Index count =
      std::min(needs.capacity, needs.capacity / needs.draws_per_row + 2) * (partners_ ? 2 : 1);
  for (auto& [source, rows, outbox, ahead] : routes_) {
    rows = {};  // first, to make room
    rows = backend.allocate(count * source.shape.size(), source.type);
    outbox.emplace(backend, count * source.shape.size(), source.type);
    if (source.reader) ahead.emplace(source);
  }
}

// A backend without a limit to its room would only use the mapping, and wait for each page of it.
bool Feeder::keep_all(Backend& backend, std::size_t reserve) {
  return std::ranges::all_of(routes_, [&](Route& route) {
    const Field& source = route.source;
    if (source.reader && (source.memory.bytes().empty() || !backend.room())) return false;
    auto kept = backend.keep(source.memory.bytes(), source.type, reserve);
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

std::vector<Index> Feeder::take_rows(std::span<Draw> draws) const {
  std::vector<Index> wanted;
  const auto place_of = [&](Index row) {
    if (wanted.empty() || wanted.back() != row) wanted.push_back(row);
    return std::ssize(wanted) - 1;
  };
  for (Draw& draw : draws) {
    draw.row = place_of(draw.row);
    if (partners_) draw.partner = place_of(draw.partner);
  }
  return wanted;
}

void Feeder::send_rows(std::span<Draw> draws) {
  const std::vector<Index> wanted = take_rows(draws);
  for (auto& [source, rows, outbox, ahead] : routes_) {
    const Field& from = ahead ? ahead->take(wanted) : source;
    const Tensor used = rows.tensor().slice({0, std::ssize(wanted) * source.shape.size()});
    outbox->send(used, [&](const Tensor& staged) {
      auto* next = staged.data<std::byte>();
      for (Index i = 0; i < std::ssize(wanted); ++i) {
        next = std::ranges::copy(from.row(ahead ? i : wanted[i]).memory.bytes(), next).out;
      }
    });
  }
}

void Feeder::expect(Range samples, const std::function<Draw(Index)>& draw) {
  const auto reads_ahead = [](const Route& route) { return route.ahead.has_value(); };
  if (samples.size() <= 0 || std::ranges::none_of(routes_, reads_ahead)) return;
  std::vector<Draw> draws(samples.size());
  for (Index n = 0; n < samples.size(); ++n) draws[n] = draw(samples.begin + n);
  const std::vector<Index> wanted = take_rows(draws);
  for (Route& route : routes_) {
    if (route.ahead) route.ahead->expect(wanted);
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
