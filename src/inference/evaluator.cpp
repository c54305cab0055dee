#include "inference/evaluator.hpp"

#include <algorithm>
#include <cmath>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "compile/compile.hpp"
#include "kernels/transfer.hpp"
#include "runtime/exactness.hpp"

namespace covey {
namespace {

/// A batch that suits small images would not fit for volumes, and beyond this it gains no speed.
constexpr std::size_t kMostArenaBytes = std::size_t{1} << 30;

/// An exact evaluation takes parts whose size follows from the network alone.
constexpr std::size_t kMostPartBytes = std::size_t{64} << 20;
constexpr Index kLargestPart = 16;

bool never() { return false; }

}  // namespace

Evaluator::Evaluator(const Device& device, const Network& network, const Objective& objective,
                     const Dataset& data, Pace pace)
    : group_(device.group),
      objective_(objective),
      data_(data),
      windows_(data.inputs.shape, network.graph.input(), {objective.task().map()}),
      outputs_(network.graph.output().size()),
      share_(Range{0, data.size()}.part(group_.rank(), group_.size())),
      batch_(std::max<Index>(1, std::min(pace.batch, share_.size() * windows_.count()))) {
  group_.agree([&] { compile(device, network, pace.exact); });
  if (pace.exact && group_.size() > 1) require_same_bits(device, trial());
}

void Evaluator::compile(const Device& device, const Network& network, bool exact) {
  Backend& backend = *device.backend;
  const CompileOptions options = CompileOptions::of(backend);
  const std::size_t each = compile_forward(network, {1}, options).arena_bytes;
  if (exact) part_size_ = std::clamp<Index>(kMostPartBytes / each, 1, kLargestPart);
  batch_ = round_up(std::clamp<Index>(kMostArenaBytes / each, 1, batch_), part_size_);
  const std::size_t arena_bytes = compile_forward(network, {batch_}, options).arena_bytes;
  feeder_.emplace(backend, data_.inputs, Field{},
                  Feeder::Needs{batch_, arena_bytes, network.graph.standardizes_samples(), false,
                                windows_.count()});
  inbox_.emplace(backend, batch_ * outputs_, options.activations);
  Batch batch = feeder_->batch_of(batch_);
  if (exact) batch.parts = Parts(batch_ / part_size_);
  const auto program = std::make_shared<Program>(compile_forward(network, batch, options));
  output_ = program->outputs.front();
  executable_ = Executable(device, {{program}});
}

std::uint32_t Evaluator::trial() {
  Checksum checksum;
  const auto add = [&](Index /*window*/, std::span<const double> outputs) {
    checksum.add(outputs);
  };
  for_each_window({0, std::min(part_size_, data_.size() * windows_.count())}, add, never);
  return checksum.value();
}

void Evaluator::for_each_window(Range windows, const Visit& visit,
                                const std::function<bool()>& interrupted) {
  if (windows.size() == 0) return;
  // Batches are filled up with repeats, which are computed and then ignored.
  const auto draw = [&](Index window) {
    const auto [sample, which] =
        std::div(std::clamp(window, windows.begin, windows.end - 1), windows_.count());
    return windows_.draw(data_.row(sample), which);
  };
  const auto queue = [&](Index first) {
    if (first >= windows.end || interrupted()) return false;
    feeder_->feed({first, first + batch_}, draw);
    if (first + batch_ < windows.end) feeder_->expect({first + batch_, first + 2 * batch_}, draw);
    executable_.run(0);
    inbox_->add(output_);
    inbox_->seal();
    return true;
  };
  std::vector<double> values(outputs_);
  const Index start = windows.begin / part_size_ * part_size_;
  bool queued = queue(start);
  for (Index first = start; queued; first += batch_) {
    queued = queue(first + batch_);
    const Tensor outputs = inbox_->receive();
    for (Index n = std::max<Index>(0, windows.begin - first);
         n < std::min(batch_, windows.end - first); ++n) {
      for (Index i = 0; i < outputs_; ++i) values[i] = element(outputs, n * outputs_ + i);
      visit(first + n, values);
    }
  }
}

void Evaluator::for_each_sample(Range samples, const Visit& visit,
                                const std::function<bool()>& interrupted) {
  if (windows_.is_whole()) return for_each_window(samples, visit, interrupted);
  const Task& task = objective_.task();
  const Index count = windows_.count();
  std::vector<double> whole(task.output_shape(data_.inputs.shape).size());
  const auto blend = [&](Index window, std::span<const double> outputs) {
    windows_.blend(window % count, 0, outputs, whole);
    if (window % count < count - 1) return;
    visit(window / count, whole);
    std::ranges::fill(whole, 0);
  };
  for_each_window({samples.begin * count, samples.end * count}, blend, interrupted);
}

std::optional<Evaluation> Evaluator::try_to_score(const std::function<bool()>& interrupted) {
  const std::shared_ptr<Scorer> scorer = objective_.scorer(data_);
  double done = 0;
  const auto add = [&](Index sample, std::span<const double> outputs) {
    scorer->add(sample, outputs);
    ++done;
  };
  for_each_sample(share_, add, interrupted);
  if (group_.sum(done) < static_cast<double>(data_.size())) return std::nullopt;
  return Evaluation{scorer->finish(group_), scorer};
}

std::optional<Evaluation> Evaluator::score(const std::function<bool()>& interrupted) {
  std::optional<Evaluation> result = try_to_score(interrupted);
  if (result && !std::isfinite(result->scores[kLoss])) predictions();  // to find the sample
  return result;
}

Evaluation Evaluator::score() { return *score(never); }

std::vector<std::vector<double>> Evaluator::mean_estimates(std::span<Evaluator> all,
                                                           Range samples) {
  std::vector<std::vector<double>> means(samples.size());
  for (Evaluator& one : all) {
    const auto add = [&](Index sample, std::span<const double> outputs) {
      const std::vector<double> estimate = one.objective_.estimate(outputs);
      std::vector<double>& mean = means[sample - samples.begin];
      mean.resize(estimate.size());
      for (std::size_t i = 0; i < mean.size(); ++i)
        mean[i] += estimate[i] / static_cast<double>(all.size());
    };
    one.for_each_sample(samples, add, never);
  }
  return means;
}

Array Evaluator::joint_predictions(std::span<Evaluator> all) {
  constexpr Index kMostHeld = Index{1}
                              << 22;  // estimates, which may be far larger than predictions
  const Evaluator& first = all.front();
  const Dataset& data = first.data_;
  const Index each = first.outputs_ * first.windows_.count();
  const Index at_a_time =
      round_up(divide_up(kMostHeld, each), divide_up(first.batch_, first.windows_.count()));
  std::vector<float> mine;
  Index first_bad = data.size();
  for (Index sample = first.share_.begin; sample < first.share_.end;) {
    for (auto& estimate :
         mean_estimates(all, {sample, std::min(sample + at_a_time, first.share_.end)})) {
      if (std::ranges::any_of(estimate, [](double x) { return std::isnan(x); }))
        first_bad = std::min(first_bad, sample);
      first.objective_.decide(estimate);
      mine.insert(mine.end(), estimate.begin(), estimate.end());
      ++sample;
    }
  }
  first_bad = -std::llround(first.group_.max(-static_cast<double>(first_bad)));
  if (first_bad < data.size()) {
    throw AgreedError(
        Status::failure,
        fmt::format("the model's output for sample {} is NaN; look for NaN or huge pixels in it",
                    data.row(first_bad)));
  }
  Array result{{static_cast<std::size_t>(data.size())}, first.group_.gather(mine)};
  for (const Index side : first.objective_.prediction_shape(data.inputs.shape))
    result.dims.push_back(side);
  return result;
}

}  // namespace covey
