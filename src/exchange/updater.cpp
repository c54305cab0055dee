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

  void after_all(Sequence& sequence) override {
    if (is_last_) updater_.plan_update(sequence);
  }

 private:
  const Updater& updater_;
  bool is_last_;
};

Updater::Updater(const Device& device, const ParameterLayout& layout, const op::UpdateRule& rule,
                 bool accumulates)
    : device_(device), backend_(*device.backend), layout_(layout), rule_(rule) {
  const Index size = layout.trained().size();
  const bool shares = device.exchange == ExchangeKind::shared;
  exchange_ = (shares ? make_shared_exchange : make_allreduce_exchange)(device, size, rule.slots());
  step_state_ = backend_.allocate(sizeof(op::StepState), Type::u8);
  if (accumulates) accumulated_ = backend_.allocate(size, backend_.traits().parameters);
  if (rule.clip_norm > 0) squared_norm_ = backend_.allocate(1, Type::f64);
  if (rule.optimizer == op::Optimizer::lamb) {
    tensor_norms_ = backend_.allocate(2 * std::ssize(layout.parameters()), Type::f64);
  }
}

std::unique_ptr<GradientSink> Updater::sink(bool is_last_part) const {
  return std::make_unique<Sink>(*this, is_last_part);
}

void Updater::plan_accumulation(Range bucket, bool is_last_part, Sequence& sequence) const {
  const Tensor part = exchange_->gradients().slice(bucket);
  const Tensor earlier = accumulated_.tensor().slice(bucket);
  const op::Combine sum{
      .x = part, .merge = {.addend = earlier}, .y = is_last_part ? part : earlier};
  sequence.add(backend_.compile(sum), kUpdating);
  if (is_last_part) sequence.add(backend_.compile(op::Zero{earlier}), kUpdating);
}

void Updater::plan_update(Sequence& sequence) const {
  const Tensor& squared_norm = squared_norm_.tensor();
  const Exchange::Share share = exchange_->plan_sums(/*stored=*/bool(squared_norm), sequence);
  if (squared_norm) exchange_->plan_norm(squared_norm, sequence);

  const op::Update decaying{rule_,
                            step_state(),
                            squared_norm,
                            exchange_->gradients(),
                            exchange_->weights(),
                            exchange_->slot(0),
                            exchange_->slot(1),
                            share.more_gradients};
  op::Update plain = decaying;
  plain.rule.weight_decay = 0;
  const auto plan = [&](const op::Update& update, Range range) {
    if (range.size() > 0) sequence.add(backend_.compile(part_of(update, range)), kUpdating);
  };
  const Index first_decayed = rule_.weight_decay > 0 ? layout_.decayed().begin : 0;
  for (const auto [begin, end] : share.ranges) {
    const Index border = std::clamp(first_decayed, begin, end);
    plan(plain, {begin, border});
    plan(decaying, {border, end});
  }
  if (tensor_norms_.tensor()) plan_trusted_steps(share.ranges, sequence);
  exchange_->plan_end(sequence);
}

// The gradients in this rank's share are now directions. Buckets end between parameters, and a rank
// has one range of each bucket, so it has at most one piece of each parameter.
void Updater::plan_trusted_steps(const std::vector<Range>& share, Sequence& sequence) const {
  const Tensor& norms = tensor_norms_.tensor();
  std::vector<op::TrustedStep> steps;
  for (Index i = 0; const PlacedParameter& parameter : layout_.stored()) {
    for (const auto [begin, end] : share) {
      const Range piece{std::max(begin, parameter.range.begin), std::min(end, parameter.range.end)};
      if (piece.size() <= 0) continue;
      steps.push_back({step_state(), norms.slice({i, i + 2}), exchange_->gradients().slice(piece),
                       exchange_->weights().slice(piece)});
    }
    i += 2;
  }

  const auto plan = [&](const op::Op& o) { sequence.add(backend_.compile(o), kUpdating); };
  plan(op::Zero{norms});
  for (const op::TrustedStep& step : steps) {
    plan(op::SumOfSquares{step.weights, step.squared_norms.slice({0, 1})});
    plan(op::SumOfSquares{step.direction, step.squared_norms.slice({1, 2})});
  }
  exchange_->plan_totals(norms, sequence);
  for (const op::TrustedStep& step : steps) plan(step);
}

}  // namespace covey
