#include "runtime/feeder.hpp"

#include <algorithm>

#include "base/leading_input.hpp"
#include "runtime/following_draws.hpp"
#include "runtime/standardization.hpp"

namespace covey {
namespace {

constexpr Index kDrawBytes = sizeof(Draw);

}  // namespace

Feeder::Feeder(Backend& backend, const Fields& fields, const Needs& needs)
    : expect_(fields.expect),
      whole_row_(fields.whole_row),
      partners_(needs.partners),
      draws_(backend, needs.capacity * kDrawBytes, Type::u8) {
  const auto shape_of = [](const Fields::Input& input) {
    return input.is_target ? Shape{1} : input.rows.shape;
  };
  lead_ = shape_of(fields.inputs[leading_input(fields.inputs, shape_of)]);
  for (const auto& [rows, has_own_scaling, is_target, whole] : fields.inputs) {
    add_route(rows);
    Input& input = inputs_.emplace_back();
    input.is_target = is_target;
    const bool is_side_table = fields.inputs.size() > 1 && rows.shape.pixels() == 1;
    if (rows.shape.spatial() != lead_.spatial() || is_side_table || is_target)
      input.draws.emplace(backend, needs.capacity * kDrawBytes, Type::u8);
    if (!has_own_scaling) continue;
    input.scaling.emplace(backend, 4 * needs.capacity * rows.shape.channels(), Type::f64);
    input.whole = whole;
    input.known_scalings.resize(whole.count);
  }
  for (const auto& [targets, weights] : fields.outputs)
    outputs_.push_back({add_route(targets), add_route(weights)});
  if (keep_all(backend, needs.reserve)) return;
  const Index count = needs.capacity * (partners_ ? 2 : 1);
  for (auto& [source, rows, outbox, ahead] : routes_) {
    rows = {};  // first, to make room
    rows = backend.allocate(count * source.shape.size(), source.type);
    outbox.emplace(backend, count * source.shape.size(), source.type);
    if (source.reader && !expect_) ahead.emplace(source);
  }
}

std::optional<std::size_t> Feeder::add_route(const Field& field) {
  if (!field) return std::nullopt;
  routes_.push_back({field});
  return routes_.size() - 1;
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
  const Range bytes{0, samples * kDrawBytes};
  Batch batch{.samples = samples, .draws = draws_.memory.tensor().slice(bytes)};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    const Field& source = routes_[i].source;
    const auto& [draws, scaling, is_target, whole, known] = inputs_[i];
    batch.inputs.push_back({routes_[i].rows.tensor(), source.shape, source.divisor,
                            scaling ? scaling->memory.tensor() : Tensor{},
                            draws ? draws->memory.tensor().slice(bytes) : Tensor{}});
  }
  return batch;
}

void Feeder::add_targets(std::size_t output, Batch& batch) const {
  const auto& [targets, weights] = outputs_[output];
  batch.targets = routes_[targets.value()].rows.tensor();
  batch.target_shape = routes_[*targets].source.shape;
  if (!weights) return;
  batch.sample_weights = routes_[*weights].rows.tensor();
  batch.weights_shape = routes_[*weights].source.shape;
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
  if (expect_) expect_(wanted);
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
  if (samples.size() <= 0 || (!expect_ && std::ranges::none_of(routes_, reads_ahead))) return;
  std::vector<Draw> draws(samples.size());
  for (Index n = 0; n < samples.size(); ++n) draws[n] = draw(samples.begin + n);
  const std::vector<Index> wanted = take_rows(draws);
  if (expect_) expect_(wanted);
  for (Route& route : routes_) {
    if (route.ahead) route.ahead->expect(wanted);
  }
}

void Feeder::send_scaling(std::size_t input, std::span<const Draw> draws) {
  const auto scaling_of = [&](Index drawn) {
    const Index row = whole_row_(drawn);
    if (expect_)
      return standardization_of(inputs_[input].whole, row).scaling();  // it is new each time
    std::vector<double>& known = inputs_[input].known_scalings[row];
    if (known.empty()) known = standardization_of(inputs_[input].whole, row).scaling();
    return known;
  };
  auto& [memory, outbox] = *inputs_[input].scaling;
  outbox.send(memory.tensor(), [&](const Tensor& staged) {
    auto* next = staged.data<double>();
    for (const Draw& draw : draws) {
      next = std::ranges::copy(scaling_of(draw.row), next).out;
      next = std::ranges::copy(scaling_of(draw.partner), next).out;
    }
  });
}

void Feeder::send_own_draws(std::size_t input, std::span<const Draw> draws) {
  const Shape& shape = routes_[input].source.shape;
  auto& [memory, outbox] = *inputs_[input].draws;
  outbox.send(memory.tensor().slice({0, std::ssize(draws) * kDrawBytes}),
              [&](const Tensor& staged) {
                std::ranges::transform(draws, staged.data<Draw>(), [&](const Draw& draw) {
                  Draw own = following(draw, lead_, shape);
                  if (inputs_[input].is_target) own.distortion = {own.distortion.placement};
                  return own;
                });
              });
}

void Feeder::feed(Range samples, const std::function<Draw(Index)>& draw) {
  const Index count = samples.size();
  if (count == 0) return;
  draws_.outbox.send(draws_.memory.tensor().slice({0, count * kDrawBytes}),
                     [&](const Tensor& staged) {
                       const std::span draws(staged.data<Draw>(), count);
                       for (Index n = 0; n < count; ++n) draws[n] = draw(samples.begin + n);
                       for (std::size_t i = 0; i < inputs_.size(); ++i) {
                         if (inputs_[i].scaling) send_scaling(i, draws);
                       }
                       if (routes_.front().outbox) send_rows(draws);
                       for (std::size_t i = 0; i < inputs_.size(); ++i) {
                         if (inputs_[i].draws) send_own_draws(i, draws);
                       }
                     });
}

}  // namespace covey
