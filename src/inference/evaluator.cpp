#include "inference/evaluator.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "compile/compile.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

bool never() { return false; }

}  // namespace

Evaluator::Evaluator(const Device& device, const Network& network, const Objective& objective,
                     const Dataset& data, Index batch)
    : group_(device.group),
      objective_(objective),
      data_(data),
      outputs_(network.graph.output().size()),
      share_(Range{0, data.size()}.part(group_.rank(), group_.size())),
      batch_(std::max<Index>(1, std::min(batch, share_.size()))) {
  group_.agree([&] {
    Backend& backend = *device.backend;
    const CompileOptions options = CompileOptions::of(backend);
    const std::size_t arena_bytes = compile_forward(network, {batch_}, options).arena_bytes;
    feeder_.emplace(backend, data.inputs, Field{}, batch_, arena_bytes);
    inbox_.emplace(backend, batch_ * outputs_, options.activations);
    const auto program =
        std::make_shared<Program>(compile_forward(network, feeder_->batch_of(batch_), options));
    output_ = program->output;
    executable_ = Executable(device, {{program}});
  });
}

void Evaluator::for_each_sample(const Visit& visit, const std::function<bool()>& interrupted) {
  // A short last batch is filled up with repeats, which are computed and then ignored.
  const auto queue = [&](Index first) {
    if (first >= share_.end || interrupted()) return false;
    feeder_->feed({first, first + batch_}, [this](Index sample) {
      return Draw{.row = data_.row(std::min(sample, share_.end - 1))};
    });
    executable_.run(0);
    inbox_->add(output_);
    inbox_->seal();
    return true;
  };
  std::vector<double> values(outputs_);
  bool queued = queue(share_.begin);
  for (Index first = share_.begin; queued; first += batch_) {
    queued = queue(first + batch_);
    const Tensor outputs = inbox_->receive();
    for (Index n = 0; n < std::min(batch_, share_.end - first); ++n) {
      for (Index i = 0; i < outputs_; ++i) values[i] = element(outputs, n * outputs_ + i);
      visit(data_.row(first + n), values);
    }
  }
}

std::optional<Evaluation> Evaluator::try_to_score(const std::function<bool()>& interrupted) {
  const std::shared_ptr<Scorer> scorer = objective_.scorer(data_);
  for_each_sample(std::bind_front(&Scorer::add, scorer), interrupted);
  const Tally tally = scorer->total(group_);
  if (tally.samples < static_cast<double>(data_.size())) return std::nullopt;
  return Evaluation{tally, scorer};
}

std::optional<Evaluation> Evaluator::score(const std::function<bool()>& interrupted) {
  std::optional<Evaluation> result = try_to_score(interrupted);
  if (result && !std::isfinite(result->tally.total(kLoss))) predictions();  // to find the sample
  return result;
}

Evaluation Evaluator::score() { return *score(never); }

Array Evaluator::predictions() {
  std::vector<float> mine;
  mine.reserve(share_.size() * outputs_);
  for_each_sample(
      [&](Index /*row*/, std::span<double> outputs) {
        objective_.predict(outputs);
        for (const double value : outputs) mine.push_back(static_cast<float>(value));
      },
      never);
  Array all{{static_cast<std::size_t>(data_.size()), static_cast<std::size_t>(outputs_)},
            group_.gather(mine)};
  group_.on_chief([&] {
    const auto bad = std::ranges::find_if(all.values, [](float p) { return std::isnan(p); });
    if (bad == all.values.end()) return;
    fail("the model's output for sample {} is NaN; look for NaN or huge pixels in it",
         data_.row((bad - all.values.begin()) / outputs_));
  });
  return all;
}

}  // namespace covey
