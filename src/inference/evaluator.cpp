#include "inference/evaluator.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "compile/compile.hpp"
#include "formats/head.hpp"
#include "kernels/transfer.hpp"
#include "objective/joint_loss.hpp"
#include "objective/precision.hpp"
#include "runtime/exactness.hpp"

namespace covey {
namespace {

/// A batch that suits small images would not fit for volumes, and beyond this it gains no speed.
constexpr std::size_t kMostArenaBytes = std::size_t{1} << 30;

/// An exact evaluation takes parts whose size follows from the network alone.
constexpr std::size_t kMostPartBytes = std::size_t{64} << 20;
constexpr Index kLargestPart = 16;

bool never() { return false; }

/// Takes sample `n` out of a parcel, which has a batch of each output after the other.
void unpack(const Tensor& parcel, Index batch, Index n, std::vector<std::vector<double>>& outputs) {
  for (Index start = 0; std::vector<double>& values : outputs) {
    const Index size = std::ssize(values);
    for (Index i = 0; i < size; ++i) values[i] = element(parcel, start + n * size + i);
    start += batch * size;
  }
}

/// Fails on all ranks if any has found an output that is NaN.
void require_sound(const Group& group, const SampleSet& data, Index first_bad) {
  first_bad = -std::llround(group.max(-static_cast<double>(first_bad)));
  if (first_bad == data.size()) return;
  throw AgreedError(
      Status::failure,
      fmt::format("the model's output for sample {} is NaN; look for NaN or huge pixels in it",
                  data.row(first_bad)));
}

/// The outputs that are predicted, and then the model's own scores if the data can give them.
std::vector<std::size_t> wanted_of(const Outputs& outputs, const SampleSet& data) {
  std::vector<std::size_t> wanted;
  for (const Outputs::Trained& output : outputs.trained()) wanted.push_back(output.index);
  for (const Outputs::Averaged& output : outputs.averaged()) {
    if (outputs.can_score(data)) wanted.push_back(output.index);
  }
  return wanted;
}

void require_targets(const Graph& graph, const SampleSet& data) {
  std::vector<int> ends;
  for (const Port& output : graph.outputs()) ends.push_back(output.node);
  const std::vector<bool> is_read = nodes_leading_to(graph, ends);
  for (std::size_t i = 0; const Port& target : graph.targets()) {
    if (!data.has_targets(i++) && is_read[target.node])
      refuse("the model needs its target {} to predict", target.name);
  }
}

}  // namespace

Evaluator::Evaluator(const Device& device, const Network& network, const Outputs& outputs,
                     const SampleSet& data, Pace pace)
    : group_(device.group),
      outputs_(outputs),
      trained_(outputs.trained()),
      wanted_(wanted_of(outputs, data)),
      data_(data),
      windows_(data.shape(), leading_shape(network.graph), outputs.maps()),
      share_(Range{0, data.size()}.part(group_.rank(), group_.size())),
      mixes_samples_(network.graph.mixes_samples()),
      batch_(std::max<Index>(1, mixes_samples_
                                    ? std::min(pace.whole_batch, data.size() * windows_.count())
                                    : std::min(pace.batch, share_.size() * windows_.count()))) {
  for (const std::size_t output : wanted_) sizes_.push_back(network.graph.output(output).size());
  const Graph graph = network.graph.with_outputs(wanted_);
  group_.agree([&] {
    require_targets(graph, data);
    require_precision(data, graph, outputs, device.backend->traits().activations);
    compile(device, {graph, network.layout, network.weights, network.fixed, {}}, pace.exact);
  });
  if (pace.exact && group_.size() > 1) require_same_bits(device, trial());
}

void Evaluator::compile(const Device& device, const Network& network, bool exact) {
  Backend& backend = *device.backend;
  const CompileOptions options = CompileOptions::of(backend);
  if (mixes_samples_) {
    part_size_ = batch_;
  } else {
    const std::size_t each = compile_forward(network, {1}, options).arena_bytes;
    if (exact) part_size_ = std::clamp<Index>(kMostPartBytes / each, 1, kLargestPart);
    batch_ = round_up(std::clamp<Index>(kMostArenaBytes / each, 1, batch_), part_size_);
  }
  const std::size_t arena_bytes = compile_forward(network, {batch_}, options).arena_bytes;
  feeder_.emplace(backend, fields_of(data_, network.graph, /*with_targets=*/false),
                  Feeder::Needs{batch_, arena_bytes, false, windows_.count()});
  inbox_.emplace(backend, batch_ * std::reduce(sizes_.begin(), sizes_.end()), options.activations);
  std::vector<Index> sizes{batch_};
  if (const Index left = data_.size() * windows_.count() % batch_; mixes_samples_ && left > 0)
    sizes.push_back(left);
  std::vector<Executable::Variant> variants;
  for (const Index size : sizes) {
    Batch batch = feeder_->batch_of(size);
    if (exact) batch.parts = Parts(batch_ / part_size_);
    variants.push_back({std::make_shared<Program>(compile_forward(network, batch, options))});
    results_.push_back(variants.back().program->outputs);
  }
  executable_ = Executable(device, variants);
}

Range Evaluator::batch_from(Index first) const {
  return {first, mixes_samples_ ? std::min(first + batch_, data_.size() * windows_.count())
                                : first + batch_};
}

std::uint32_t Evaluator::trial() {
  Checksum checksum;
  const auto add = [&](Index /*window*/, const Values& outputs) {
    for (const std::vector<double>& values : outputs) checksum.add<double>(values);
  };
  for_each_window({0, std::min(part_size_, data_.size() * windows_.count())}, add, never);
  return checksum.value();
}

void Evaluator::for_each_window(Range windows, const Visit& visit,
                                const std::function<bool()>& interrupted) {
  if (windows.size() == 0) return;
  // Batches are filled up with repeats, or with the true neighbours where those matter.
  const auto draw = [&](Index window) {
    const auto [sample, which] =
        std::div(mixes_samples_ ? window : std::clamp(window, windows.begin, windows.end - 1),
                 windows_.count());
    return windows_.draw(data_.row(sample), which);
  };
  const auto queue = [&](Index first) {
    if (first >= windows.end || interrupted()) return false;
    const std::size_t variant = batch_from(first).size() < batch_ ? 1 : 0;
    feeder_->feed(batch_from(first), draw);
    if (first + batch_ < windows.end) feeder_->expect(batch_from(first + batch_), draw);
    executable_.run(variant);
    for (const Tensor& result : results_[variant]) inbox_->add(result);
    inbox_->seal();
    return true;
  };
  Values values;
  for (const Index size : sizes_) values.emplace_back(size);
  const Index start = windows.begin / part_size_ * part_size_;
  bool queued = queue(start);
  for (Index first = start; queued; first += batch_) {
    queued = queue(first + batch_);
    const Tensor outputs = inbox_->receive();
    for (Index n = std::max<Index>(0, windows.begin - first);
         n < std::min(batch_, windows.end - first); ++n) {
      unpack(outputs, batch_from(first).size(), n, values);
      visit(first + n, values);
    }
  }
}

void Evaluator::for_each_sample(Range samples, const Visit& visit,
                                const std::function<bool()>& interrupted) {
  if (windows_.is_whole()) return for_each_window(samples, visit, interrupted);
  const Index count = windows_.count();
  Values whole;
  for (const Outputs::Trained& output : trained_)
    whole.emplace_back(output.task().output_shape(data_.shape()).size());
  const auto blend = [&](Index window, const Values& outputs) {
    for (std::size_t i = 0; i < whole.size(); ++i)
      windows_.blend(window % count, i, outputs[i], whole[i]);
    if (window % count < count - 1) return;
    visit(window / count, whole);
    for (std::vector<double>& values : whole) std::ranges::fill(values, 0);
  };
  for_each_window({samples.begin * count, samples.end * count}, blend, interrupted);
}

std::optional<Evaluation> Evaluator::try_to_score(const std::function<bool()>& interrupted,
                                                  const Visit& also) {
  const auto scorer = std::make_shared<JointScorer>(outputs_, data_);
  double done = 0;
  const auto add = [&](Index sample, const Values& outputs) {
    for (std::size_t i = 0; i < outputs.size(); ++i) scorer->add(sample, wanted_[i], outputs[i]);
    if (also) also(sample, outputs);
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

std::vector<Evaluator::Values> Evaluator::mean_estimates(std::span<Evaluator> all, Range samples) {
  std::vector<Values> means(samples.size(), Values(all.front().trained_.size()));
  for (Evaluator& one : all) {
    const auto add = [&](Index sample, const Values& outputs) {
      for (std::size_t which = 0; std::vector<double>& mean : means[sample - samples.begin]) {
        const std::vector<double> estimate =
            one.trained_[which].objective->estimate(outputs[which]);
        mean.resize(estimate.size());
        for (std::size_t i = 0; i < mean.size(); ++i)
          mean[i] += estimate[i] / static_cast<double>(all.size());
        ++which;
      }
    };
    one.for_each_sample(samples, add, never);
  }
  return means;
}

std::vector<Array> Evaluator::joint_predictions(std::span<Evaluator> all) {
  constexpr Index kMostHeld = Index{1}
                              << 22;  // estimates, which may be far larger than predictions
  const Evaluator& first = all.front();
  const SampleSet& data = first.data_;
  const Index each = std::reduce(first.sizes_.begin(), first.sizes_.end()) * first.windows_.count();
  const Index at_a_time =
      round_up(divide_up(kMostHeld, each), divide_up(first.batch_, first.windows_.count()));

  std::vector<Array> results(first.trained_.size(), {{static_cast<std::size_t>(data.size())}, {}});
  Index first_bad = data.size();
  for (Index sample = first.share_.begin; sample < first.share_.end;) {
    for (Values& estimates :
         mean_estimates(all, {sample, std::min(sample + at_a_time, first.share_.end)})) {
      for (std::size_t i = 0; i < results.size(); ++i) {
        if (std::ranges::any_of(estimates[i], [](double x) { return std::isnan(x); }))
          first_bad = std::min(first_bad, sample);
        first.trained_[i].objective->decide(estimates[i]);
        results[i].values.insert(results[i].values.end(), estimates[i].begin(), estimates[i].end());
      }
      ++sample;
    }
  }
  require_sound(first.group_, data, first_bad);

  for (std::size_t i = 0; auto& [dims, values] : results) {
    values = first.group_.gather(values);
    for (const Index side : first.trained_[i++].objective->prediction_shape(data.shape()))
      dims.push_back(side);
  }
  return results;
}

}  // namespace covey
