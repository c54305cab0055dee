#include "inference/evaluator.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/error.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

void log_softmax(std::span<double> logits) {
  const double largest = std::ranges::max(logits);
  double total = 0;
  for (const double logit : logits) total += std::exp(logit - largest);
  const double log_total = std::log(total);
  for (double& logit : logits) logit = logit - largest - log_total;
}

}  // namespace

Evaluator::Evaluator(const Device& device, const Network& network, const Dataset& data, Index batch)
    : group_(device.group),
      data_(data),
      classes_(network.model.classes()),
      share_(Range{0, data.size()}.part(group_.rank(), group_.size())),
      batch_(std::max<Index>(1, std::min(batch, share_.size()))) {
  group_.agree([&] {
    Backend& backend = *device.backend;
    const PlanOptions options{.samples = batch_, .activations = backend.traits().activations};
    arena_ = backend.allocate(
        static_cast<Index>(scratch_bytes(network.model, network.layout, options)), Type::u8);
    feeder_.emplace(backend, data.images, batch_, 0);
    logits_.emplace(backend, batch_ * classes_, options.activations);
    program_ = plan_pass(network, feeder_->ports(), options);
    program_.bind(arena_.tensor());
    for (const auto& [action, activity] : program_.instructions()) {
      sequence_.add(backend.compile(std::get<op::Op>(action)), activity);
    }
    if (device.records) sequence_.record(backend);
  });
}

void Evaluator::for_each_sample(const Visit& visit, const std::function<bool()>& interrupted) {
  // A short last batch is filled up with repeats, which are computed and then ignored.
  const auto queue = [&](Index first) {
    if (first >= share_.end || interrupted()) return false;
    feeder_->feed({first, first + batch_}, [this](Index sample) {
      return Draw{.row = data_.row(std::min(sample, share_.end - 1))};
    });
    sequence_.run();
    logits_->add(program_.logits);
    logits_->seal();
    return true;
  };
  std::vector<double> values(classes_);
  bool queued = queue(share_.begin);
  for (Index first = share_.begin; queued; first += batch_) {
    queued = queue(first + batch_);
    const Tensor logits = logits_->receive();
    for (Index n = 0; n < std::min(batch_, share_.end - first); ++n) {
      for (Index c = 0; c < classes_; ++c) values[c] = element(logits, n * classes_ + c);
      log_softmax(values);
      visit(first + n, values);
    }
  }
}

std::optional<Tally> Evaluator::score(const std::function<bool()>& interrupted) {
  Tally mine;
  std::vector<Guess> guesses;
  guesses.reserve(share_.size());
  for_each_sample(
      [&](Index sample, std::span<const double> log_p) {
        const Index label = data_.labels[data_.row(sample)];
        const auto prediction = std::ranges::max_element(log_p) - log_p.begin();
        mine += {-log_p[label], prediction == label ? 1.0 : 0.0, 1};
        guesses.push_back({static_cast<std::int32_t>(prediction),
                           static_cast<float>(std::exp(log_p[prediction])),
                           static_cast<float>(-log_p[label])});
      },
      interrupted);
  std::array sums{mine.loss, mine.correct, mine.samples};
  group_.sum(sums);
  if (sums[2] < static_cast<double>(data_.size())) return std::nullopt;
  if (std::isfinite(sums[0])) guesses_ = std::move(guesses);
  return Tally{sums[0], sums[1], sums[2]};
}

std::vector<Guess> Evaluator::guesses() const {
  const auto* mine = reinterpret_cast<const char*>(guesses_.data());
  const std::string bytes =
      group_.gather(std::string(mine, mine + guesses_.size() * sizeof(Guess)));
  std::vector<Guess> all(bytes.size() / sizeof(Guess));
  std::ranges::copy(bytes, reinterpret_cast<char*>(all.data()));
  return all;
}

Tally Evaluator::score() {
  const Tally tally = *score([] { return false; });
  if (!std::isfinite(tally.loss)) probabilities();  // which finds the sample to blame
  return tally;
}

Array Evaluator::probabilities() {
  std::vector<float> mine;
  mine.reserve(share_.size() * classes_);
  for_each_sample(
      [&](Index /*sample*/, std::span<const double> log_p) {
        for (const double value : log_p) mine.push_back(static_cast<float>(std::exp(value)));
      },
      [] { return false; });
  Array all{{static_cast<std::size_t>(data_.size()), static_cast<std::size_t>(classes_)},
            group_.gather(mine)};
  group_.on_chief([&] {
    const auto bad = std::ranges::find_if(all.values, [](float p) { return std::isnan(p); });
    if (bad == all.values.end()) return;
    fail("the model's output for sample {} is NaN; look for NaN or huge pixels in it",
         data_.row((bad - all.values.begin()) / classes_));
  });
  return all;
}

}  // namespace covey
