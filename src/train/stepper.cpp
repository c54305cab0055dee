#include "train/stepper.hpp"

#include <cmath>

#include "kernels/transfer.hpp"
#include "train/memory_check.hpp"
#include "train/schedule.hpp"

namespace covey {
namespace {

constexpr Index kStateBytes = sizeof(op::StepState);

/// The exchange is the first to allocate.
std::unique_ptr<Exchange> exchange_if_it_fits(const Device& device, const Model& model,
                                              const ParameterLayout& layout,
                                              const SampleStream& stream,
                                              const TrainSettings& settings) {
  require_memory(device, model, layout, stream, settings);
  return make_exchange(device, layout, update_rule(settings));
}

}  // namespace

Stepper::Stepper(const Device& device, const Model& model, const ParameterLayout& layout,
                 const SampleStream& stream, const TrainSettings& settings)
    : device_(device),
      backend_(*device.backend),
      stream_(stream),
      settings_(settings),
      capacity_(my_share(part_of(stream.batch(0), 0)).size()),
      exchange_(exchange_if_it_fits(device, model, layout, stream, settings)),
      fixed_(backend_.allocate(layout.fixed().size(), backend_.traits().parameters)),
      accumulated_(backend_.allocate(settings.accumulate > 1 ? layout.trained().size() : 0,
                                     backend_.traits().parameters)),
      step_state_(backend_.allocate(kStateBytes, Type::u8)),
      scores_(backend_.allocate(2 * capacity_, Type::f64)),
      network_{model, layout, exchange_->weights(), fixed_.tensor(), exchange_->gradients()},
      feeder_(backend_, stream.data().images, capacity_,
              pass_bytes(backend_, model, layout, capacity_)),
      step_state_outbox_(backend_, kStateBytes, Type::u8),
      scores_inbox_(backend_, 2 * capacity_ * settings.accumulate, Type::f64) {
  device.group.agree([&] { plan(); });
}

PlanOptions Stepper::plan_options(Index part_size) const {
  const bool synchronized = settings_.batch_norm == "sync" && device_.group.size() > 1;
  return {.samples = my_share({0, part_size}).size(),
          .synchronized_samples = synchronized ? std::optional(part_size) : std::nullopt,
          .activations = backend_.traits().activations,
          .lag = backend_.traits().lag,
          .training = true,
          .backward = true,
          .label_smoothing = settings_.label_smoothing,
          .seed = static_cast<std::uint64_t>(settings_.seed)};
}

void Stepper::plan() {
  for (const Index size : stream_.batch_sizes()) {
    for (Index i = 0; i < part_count({0, size}); ++i) {
      sequences_[{part_of({0, size}, i).size(), i + 1 == part_count({0, size})}] = {};
    }
  }
  Ports ports = feeder_.ports();
  ports.state = step_state_.tensor();
  ports.scores = scores_.tensor();
  std::size_t arena_bytes = 0;
  for (const auto& [kind, sequence] : sequences_) {
    const Program& program = programs_[kind.first] =
        plan_pass(network_, ports, plan_options(kind.first));
    arena_bytes = std::max(arena_bytes, program.arena_bytes());
  }
  arena_ = backend_.allocate(static_cast<Index>(arena_bytes), Type::u8);
  for (const auto& [size, program] : programs_) program.bind(arena_.tensor());
  for (auto& [kind, sequence] : sequences_) sequence = compile(programs_[kind.first], kind.second);
}

Sequence Stepper::compile(const Program& program, bool is_last) {
  Sequence sequence;
  bool exchanging = false;
  for (const auto& [action, activity] : program.instructions()) {
    if (const auto* operation = std::get_if<op::Op>(&action)) {
      sequence.add(backend_.compile(*operation), activity);
      if (exchanging) sequence.add([this] { exchange_->progress(); }, {"", Stage::exchange});
    } else if (const auto* sum = std::get_if<SumOverRanks>(&action)) {
      sequence.add(device_.sums->sum(sum->values), activity);
    } else {
      const Range bucket = std::get<GradientsReady>(action).bucket;
      if (settings_.accumulate > 1) accumulate(bucket, is_last, sequence);
      if (is_last) exchange_->plan_bucket(bucket, sequence);
      exchanging = is_last && device_.group.size() > 1;
    }
  }
  if (is_last) exchange_->plan_update(step_state_.tensor(), sequence);
  if (device_.records) sequence.record(backend_);
  return sequence;
}

void Stepper::accumulate(Range bucket, bool is_last, Sequence& sequence) {
  const Activity activity{"", Stage::update};
  const Tensor part = network_.gradients.slice(bucket);
  const Tensor earlier = accumulated_.tensor().slice(bucket);
  const op::Combine sum{.x = part, .merge = {.addend = earlier}, .y = is_last ? part : earlier};
  sequence.add(backend_.compile(sum), activity);
  if (is_last) sequence.add(backend_.compile(op::Zero{earlier}), activity);
}

void Stepper::load(const FlatState& state) {
  const std::span<const float> parameters = state.parameters;
  exchange_->assign(network_.weights, parameters.first(network_.weights.size));
  upload(backend_, parameters.last(network_.fixed.size), network_.fixed);
  for (int i = 0; i < std::ssize(state.slots); ++i)
    exchange_->assign(exchange_->slot(i), state.slots[i]);
}

FlatState Stepper::state() const {
  FlatState state{std::vector<float>(network_.layout.size()), {}};
  const std::span<float> parameters = state.parameters;
  download(backend_, network_.weights, parameters.first(network_.weights.size));
  download(backend_, network_.fixed, parameters.last(network_.fixed.size));
  for (int i = 0; i < update_rule(settings_).slots(); ++i) {
    state.slots.push_back(download<float>(backend_, exchange_->slot(i)));
  }
  return state;
}

void Stepper::share_statistics() {
  if (settings_.batch_norm == "sync") return;
  const Index size = network_.fixed.size;
  const Tensor statistics =
      network_.fixed.slice({size - network_.layout.statistics().size(), size});
  std::vector<double> values = download<double>(backend_, statistics);
  device_.group.broadcast(values);
  upload<double>(backend_, values, statistics);
}

void Stepper::queue(Index step, double rate, Timeline* timeline) {
  const Range batch = stream_.batch(step);
  step_state_outbox_.send(step_state_.tensor(), [&](const Tensor& staged) {
    *staged.data<op::StepState>() = {
        .rate = rate,
        .loss_scale = 1 / static_cast<double>(batch.size()),
        .first_correction = 1 - std::pow(op::UpdateRule::kBeta1, step + 1),
        .second_correction = 1 - std::pow(op::UpdateRule::kBeta2, step + 1)};
  });
  for (Index i = 0; i < part_count(batch); ++i) {
    const Range part = part_of(batch, i);
    const Range mine = my_share(part);
    const double begin = steady_seconds();
    feeder_.feed(mine, [this](Index position) { return stream_.draw(position); });
    const Sequence& sequence = sequences_.at({part.size(), part.end == batch.end});
    if (timeline != nullptr) {
      timeline->record({"input", Stage::batch}, begin, steady_seconds());
      sequence.run(backend_, *timeline);
    } else {
      sequence.run();
    }
    if (mine.size() > 0) scores_inbox_.add(scores_.tensor().slice({0, 2 * mine.size()}));
  }
  scores_inbox_.seal();
}

Tally Stepper::collect() {
  const Tensor scores = scores_inbox_.receive();
  Tally tally;
  for (Index i = 0; i < scores.size; i += 2) {
    tally += {scores.data<double>()[i], scores.data<double>()[i + 1], 1};
  }
  return tally;
}

}  // namespace covey
