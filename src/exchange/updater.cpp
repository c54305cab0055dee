#include "exchange/updater.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

#include "base/error.hpp"
#include "kernels/ops.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

bool clips_tensors(const op::UpdateRule& rule) {
  return rule.clips_norms() && rule.clip_scope == op::ClipScope::tensor;
}

bool is_penalized(const Parameter& parameter) { return parameter.l1 != 0 || parameter.l2 != 0; }

/// Slices cut through norms and through the tree of parts, in places that depend on the ranks.
bool can_share_exactly(const Group& group, const op::UpdateRule& rule) {
  return !rule.clips_norms() && rule.optimizer != op::Optimizer::lamb &&
         group.node().size() == group.size();
}

std::unique_ptr<Exchange> make_exchange(const Device& device, const op::UpdateRule& rule,
                                        const Exchange::Needs& needs) {
  if (device.exchange == ExchangeKind::shared &&
      (!needs.order || can_share_exactly(device.group, rule))) {
    if (auto shared = make_shared_exchange(device, needs)) return shared;
    if (device.exchange_was_asked_for) {
      throw AgreedError(Status::usage,
                        "/dev/shm has too little room for the weights and each rank's gradients; "
                        "enlarge it, or leave out --exchange shared");
    }
  }
  return make_private_exchange(device, needs,
                               device.exchange != ExchangeKind::allreduce && !needs.order);
}

}  // namespace

class Updater::Sink final : public GradientSink {
 public:
  Sink(Updater& updater, bool is_last) : updater_(updater), is_last_(is_last) {}

  void after_bucket(Range bucket, Sequence& sequence) override {
    if (updater_.accumulated_.tensor()) updater_.plan_accumulation(bucket, is_last_, sequence);
    if (is_last_) updater_.exchange().plan_bucket(bucket, sequence);
  }

  void after_kernel(Sequence& sequence) override {
    if (!is_last_ || updater_.device_.group.size() == 1) return;
    sequence.add([&exchange = updater_.exchange()] { exchange.progress(); }, kExchanging);
  }

  void after_all(Sequence& sequence) override { updater_.plan_after_portion(is_last_, sequence); }

 private:
  Updater& updater_;
  bool is_last_;
};

Updater::Updater(const Device& device, const ParameterLayout& layout, Optimization optimization,
                 bool accumulates, const std::optional<Parts>& parts, const Tensor& statistics)
    : device_(device),
      backend_(*device.backend),
      layout_(layout),
      optimization_(std::move(optimization)),
      rule_(optimization_.common_rule()),
      sums_each_portion_(accumulates && parts),
      exchange_(make_exchange(device, rule_, {layout.trained().size(), parts})),
      optimizer_state_(device, optimization_.slots()),
      statistics_(statistics) {
  const Index size = layout.trained().size();
  paces_ = backend_.allocate(optimization_.groups.size() * sizeof(op::Pace), Type::u8);
  if (optimization_.averaging && optimization_.averaging->covers_statistics && statistics.size > 0)
    average_statistics_ = backend_.allocate(statistics.size, statistics.type);
  if (accumulates) accumulated_ = backend_.allocate(size, backend_.traits().parameters);
  if (rule_.clips_norms())
    squared_norms_ = backend_.allocate(1 + std::ssize(layout.parameters()), Type::f64);
  if (rule_.optimizer == op::Optimizer::lamb) {
    tensor_norms_ = backend_.allocate(2 * std::ssize(layout.parameters()), Type::f64);
  }
}

void Updater::load(const SlotValues& values) const {
  for (const op::Slot slot : optimization_.slots()) {
    if (!values[slot].empty()) optimizer_state_.load(slot, values[slot]);
  }
  const std::span<const float> average = values[op::Slot::average];
  if (average_statistics_.tensor() && !average.empty())
    upload(backend_, average.last(statistics_.size), average_statistics_.tensor());
}

std::vector<float> Updater::whole(op::Slot slot, std::span<const float> parameters) const {
  std::vector<float> values =
      optimizer_state_.whole(slot, layout_.trained().size(), exchange_->is_sharded());
  if (slot != op::Slot::average || !device_.group.is_chief()) return values;
  values.insert(values.end(), parameters.begin() + std::ssize(values), parameters.end());
  if (average_statistics_.tensor())
    download(backend_, average_statistics_.tensor(), std::span(values).last(statistics_.size));
  return values;
}

std::unique_ptr<GradientSink> Updater::sink(bool is_last) {
  return std::make_unique<Sink>(*this, is_last);
}

void Updater::plan_accumulation(Range bucket, bool is_last, Sequence& sequence) const {
  const Tensor portion = exchange_->gradients().slice(bucket);
  const Tensor earlier = accumulated_.tensor().slice(bucket);
  plan(op::through(portion, op::adding(earlier), is_last ? portion : earlier), sequence);
  if (is_last) plan(op::Zero{earlier}, sequence);
}

void Updater::plan_after_portion(bool is_last, Sequence& sequence) {
  if (!is_last && !sums_each_portion_) return;
  const bool needs_sums = sums_each_portion_ || rule_.clips_norms() ||
                          std::ranges::any_of(layout_.stored(), is_penalized);
  const Exchange::Share share = exchange_->plan_sums(/*stored=*/needs_sums, sequence);
  optimizer_state_.cover(share.ranges);
  for (const Range range : share.ranges) {
    if (sums_each_portion_ && range.size() > 0) plan_accumulation(range, is_last, sequence);
  }
  if (is_last) plan_update(share, sequence);
  exchange_->plan_end(sequence);
}

void Updater::plan_update(const Exchange::Share& share, Sequence& sequence) const {
  const Pieces pieces = pieces_of(share);
  plan_penalties(pieces, sequence);
  if (rule_.clips_norms()) plan_clipping_norms(share, pieces, sequence);
  for (const Stretch& stretch : stretches()) {
    for (const auto [begin, end] : share.ranges) {
      const Range range{std::max(begin, stretch.range.begin), std::min(end, stretch.range.end)};
      if (range.size() > 0) plan_step(stretch, range, share.more_gradients, sequence);
    }
  }
  if (tensor_norms_.tensor()) plan_trusted_steps(pieces, sequence);
  if (optimization_.averaging) plan_averages(share, sequence);
}

// Buckets end between parameters, and a rank has one range of each bucket, so it has at most one
// piece of each parameter.
Updater::Pieces Updater::pieces_of(const Exchange::Share& share) const {
  Pieces pieces;
  for (Index i = 0; const PlacedParameter& parameter : layout_.parameters()) {
    for (const auto [begin, end] : share.ranges) {
      const Range piece{std::max(begin, parameter.range.begin), std::min(end, parameter.range.end)};
      if (piece.size() > 0 && parameter.is_stored()) pieces.push_back({i, piece});
    }
    ++i;
  }
  return pieces;
}

void Updater::plan_penalties(const Pieces& pieces, Sequence& sequence) const {
  for (const auto& [i, range] : pieces) {
    const Parameter& parameter = layout_.parameters()[i];
    if (!is_penalized(parameter)) continue;
    plan(op::Penalize{parameter.l1, parameter.l2, exchange_->weights().slice(range),
                      exchange_->gradients().slice(range)},
         sequence);
  }
}

void Updater::plan_clipping_norms(const Exchange::Share& share, const Pieces& pieces,
                                  Sequence& sequence) const {
  const Tensor& norms = squared_norms_.tensor();
  const auto plan_norm = [&](Range range, Index i) {
    if (range.size() == 0) return;
    plan(op::SumOfSquares{exchange_->gradients().slice(range), norms.slice({i, i + 1})}, sequence);
  };
  plan(op::Zero{norms}, sequence);
  if (clips_tensors(rule_)) {
    for (const auto& [i, range] : pieces) plan_norm(range, i);
    return plan_totals(norms, sequence);
  }
  Index count = 0;
  for (const Range range : share.ranges) plan_norm(range, ++count);
  plan(op::SumRuns{count, 1, norms.slice({1, 1 + count}), norms.slice({0, 1})}, sequence);
  plan_totals(norms.slice({0, 1}), sequence);
}

void Updater::plan_totals(const Tensor& sums, Sequence& sequence) const {
  if (exchange_->is_sharded()) sequence.add(device_.sums->sum(sums), kExchanging);
}

// As in PyTorch and Keras, a parameter without a gradient is left alone, and does not even decay.
std::vector<Updater::Stretch> Updater::stretches() const {
  const std::vector<PlacedParameter>& parameters = layout_.parameters();
  const std::vector<UpdateGroup>& groups = optimization_.groups;
  std::vector<Index> order(parameters.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](Index i) { return parameters[i].range.begin; });

  std::vector<Stretch> all;
  std::optional<std::tuple<Index, bool, Index>> previous;
  for (const Index i : order) {
    const PlacedParameter& p = parameters[i];
    const auto group = std::ranges::find_if(groups, [&](const auto& g) { return g.has(p.name); });
    if (!layout_.is_trained(p) || !(p.has_gradient || is_penalized(p)) || group == groups.end()) {
      previous.reset();
      continue;
    }
    const bool decays = group->rule.weight_decay > 0 &&
                        (group->decays_all || p.range.begin >= layout_.decayed().begin);
    const Stretch own{p.range, group - groups.begin(), decays, clips_tensors(rule_) ? i : 0};
    const std::tuple kind(own.group, own.decays, own.norm);
    if (std::exchange(previous, kind) != kind) all.push_back(own);
    all.back().range.end = p.range.end;
  }
  return all;
}

Tensor Updater::pace_of(Index group) const {
  constexpr Index kBytes = sizeof(op::Pace);
  return paces().slice({group * kBytes, (group + 1) * kBytes});
}

void Updater::plan_step(const Stretch& stretch, Range range, const Tensors& more_gradients,
                        Sequence& sequence) const {
  op::Update update{optimization_.groups[stretch.group].rule,
                    pace_of(stretch.group),
                    squared_norms_.tensor().slice({stretch.norm, stretch.norm + 1}),
                    exchange_->gradients().slice(range),
                    exchange_->weights().slice(range),
                    optimizer_state_.slot(op::Slot::momentum, range),
                    optimizer_state_.slot(op::Slot::square, range),
                    optimizer_state_.slot(op::Slot::extra, range),
                    more_gradients};
  for (Tensor& more : update.more_gradients) more = more.slice(range);
  if (!stretch.decays) update.rule.weight_decay = 0;
  plan(update, sequence);
}

void Updater::plan_averages(const Exchange::Share& share, Sequence& sequence) const {
  for (const Range range : share.ranges) {
    if (range.size() == 0) continue;
    plan(op::AverageWeights{pace_of(0), exchange_->weights().slice(range),
                            optimizer_state_.slot(op::Slot::average, range)},
         sequence);
  }
  if (average_statistics_.tensor())
    plan(op::AverageWeights{pace_of(0), statistics_, average_statistics_.tensor()}, sequence);
}

// The gradients in this rank's share are now directions.
void Updater::plan_trusted_steps(const Pieces& pieces, Sequence& sequence) const {
  const Tensor& norms = tensor_norms_.tensor();
  std::vector<op::TrustedStep> steps;
  for (const auto& [i, range] : pieces) {
    steps.push_back({pace_of(0), norms.slice({2 * i, 2 * i + 2}),
                     exchange_->gradients().slice(range), exchange_->weights().slice(range)});
  }
  plan(op::Zero{norms}, sequence);
  for (const op::TrustedStep& step : steps) {
    plan(op::SumOfSquares{step.weights, step.squared_norms.slice({0, 1})}, sequence);
    plan(op::SumOfSquares{step.direction, step.squared_norms.slice({1, 2})}, sequence);
  }
  plan_totals(norms, sequence);
  for (const op::TrustedStep& step : steps) plan(step, sequence);
}

void Updater::plan(const op::Op& operation, Sequence& sequence) const {
  sequence.add(backend_.compile(operation), kUpdating);
}

}  // namespace covey
