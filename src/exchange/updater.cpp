#include "exchange/updater.hpp"

#include <algorithm>

#include "kernels/ops.hpp"

namespace covey {
namespace {

op::Update part_of(op::Update update, Range range) {
  for (Tensor* tensor : {&update.gradients, &update.weights, &update.first, &update.second}) {
    *tensor = tensor->slice(range);
  }
  for (Tensor& more : update.more_gradients) more = more.slice(range);
  return update;
}

bool clips_tensors(const op::UpdateRule& rule) {
  return rule.clips_norms() && rule.clip_scope == op::ClipScope::tensor;
}

bool is_penalized(const Parameter& parameter) { return parameter.l1 != 0 || parameter.l2 != 0; }

/// Slices cut through norms and through the tree of parts, in places that depend on the ranks.
bool can_share_exactly(const Group& group, const op::UpdateRule& rule) {
  return !rule.clips_norms() && rule.optimizer != op::Optimizer::lamb &&
         group.node().size() == group.size();
}

}  // namespace

class Updater::Sink final : public GradientSink {
 public:
  Sink(const Updater& updater, bool is_last) : updater_(updater), is_last_(is_last) {}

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
  const Updater& updater_;
  bool is_last_;
};

Updater::Updater(const Device& device, const ParameterLayout& layout, const op::UpdateRule& rule,
                 bool accumulates, const std::optional<Parts>& parts)
    : device_(device),
      backend_(*device.backend),
      layout_(layout),
      rule_(rule),
      sums_each_portion_(accumulates && parts) {
  const Index size = layout.trained().size();
  const bool shares =
      device.exchange == ExchangeKind::shared && (!parts || can_share_exactly(device.group, rule));
  exchange_ = (shares ? make_shared_exchange : make_allreduce_exchange)(
      device, {size, rule.slots(), parts});
  step_state_ = backend_.allocate(sizeof(op::StepState), Type::u8);
  if (accumulates) accumulated_ = backend_.allocate(size, backend_.traits().parameters);
  if (rule.clips_norms()) {
    squared_norms_ =
        backend_.allocate(clips_tensors(rule) ? std::ssize(layout.parameters()) : 1, Type::f64);
  }
  if (rule.optimizer == op::Optimizer::lamb) {
    tensor_norms_ = backend_.allocate(2 * std::ssize(layout.parameters()), Type::f64);
  }
}

std::unique_ptr<GradientSink> Updater::sink(bool is_last) const {
  return std::make_unique<Sink>(*this, is_last);
}

void Updater::plan_accumulation(Range bucket, bool is_last, Sequence& sequence) const {
  const Tensor portion = exchange_->gradients().slice(bucket);
  const Tensor earlier = accumulated_.tensor().slice(bucket);
  const op::Combine sum{
      .x = portion, .merge = {.addend = earlier}, .y = is_last ? portion : earlier};
  plan(sum, sequence);
  if (is_last) plan(op::Zero{earlier}, sequence);
}

void Updater::plan_after_portion(bool is_last, Sequence& sequence) const {
  if (!is_last && !sums_each_portion_) return;
  const bool needs_sums = sums_each_portion_ || rule_.clips_norms() ||
                          std::ranges::any_of(layout_.stored(), is_penalized);
  const Exchange::Share share = exchange_->plan_sums(/*stored=*/needs_sums, sequence);
  for (const Range range : share.ranges) {
    if (sums_each_portion_ && range.size() > 0) plan_accumulation(range, is_last, sequence);
  }
  if (is_last) plan_update(share, sequence);
  exchange_->plan_end(sequence);
}

void Updater::plan_update(const Exchange::Share& share, Sequence& sequence) const {
  const Pieces pieces = pieces_of(share);
  plan_penalties(pieces, sequence);
  if (rule_.clips_norms()) plan_clipping_norms(pieces, sequence);
  plan_steps(share, pieces, sequence);
  if (tensor_norms_.tensor()) plan_trusted_steps(pieces, sequence);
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

void Updater::plan_clipping_norms(const Pieces& pieces, Sequence& sequence) const {
  const Tensor& norms = squared_norms_.tensor();
  if (!clips_tensors(rule_)) return exchange_->plan_norm(norms, sequence);
  plan(op::Zero{norms}, sequence);
  for (const auto& [i, range] : pieces) {
    plan(op::SumOfSquares{exchange_->gradients().slice(range), norms.slice({i, i + 1})}, sequence);
  }
  exchange_->plan_totals(norms, sequence);
}

void Updater::plan_steps(const Exchange::Share& share, const Pieces& pieces,
                         Sequence& sequence) const {
  // Keras decays biases too.
  const Index first_decayed =
      rule_.weight_decay > 0 && !rule_.is_keras() ? layout_.decayed().begin : 0;
  const auto plan_range = [&](Range range, const Tensor& squared_norm) {
    if (range.size() == 0) return;
    op::Update update{rule_,
                      step_state(),
                      squared_norm,
                      exchange_->gradients(),
                      exchange_->weights(),
                      exchange_->slot(0),
                      exchange_->slot(1),
                      share.more_gradients};
    if (range.begin < first_decayed) update.rule.weight_decay = 0;
    plan(part_of(update, range), sequence);
  };
  const Tensor& norms = squared_norms_.tensor();
  if (clips_tensors(rule_)) {
    for (const auto& [i, range] : pieces) plan_range(range, norms.slice({i, i + 1}));
    return;
  }
  for (const auto [begin, end] : share.ranges) {
    const Index border = std::clamp(first_decayed, begin, end);
    plan_range({begin, border}, norms);
    plan_range({border, end}, norms);
  }
}

// The gradients in this rank's share are now directions.
void Updater::plan_trusted_steps(const Pieces& pieces, Sequence& sequence) const {
  const Tensor& norms = tensor_norms_.tensor();
  std::vector<op::TrustedStep> steps;
  for (const auto& [i, range] : pieces) {
    steps.push_back({step_state(), norms.slice({2 * i, 2 * i + 2}),
                     exchange_->gradients().slice(range), exchange_->weights().slice(range)});
  }
  plan(op::Zero{norms}, sequence);
  for (const op::TrustedStep& step : steps) {
    plan(op::SumOfSquares{step.weights, step.squared_norms.slice({0, 1})}, sequence);
    plan(op::SumOfSquares{step.direction, step.squared_norms.slice({1, 2})}, sequence);
  }
  exchange_->plan_totals(norms, sequence);
  for (const op::TrustedStep& step : steps) plan(step, sequence);
}

void Updater::plan(const op::Op& operation, Sequence& sequence) const {
  sequence.add(backend_.compile(operation), kUpdating);
}

}  // namespace covey
