#include "train/scaling.hpp"

#include "base/error.hpp"
#include "data/scales.hpp"
#include "model/roles.hpp"
#include "runtime/standardization.hpp"

namespace covey {
namespace {

Normalization measured_normalization(const Group& group, const Dataset& train) {
  Normalization measured =
      standardization_of(group, train.inputs, train.size(), std::bind_front(&Dataset::row, &train));
  for (std::vector<double>* numbers : {&measured.mean, &measured.deviation}) {
    for (double& number : *numbers) number /= train.inputs.divisor;
  }
  return measured;
}

}  // namespace

InputScaling::InputScaling(const TrainSettings& settings, const Description& model,
                           std::size_t input, InputDescription known, const Normalization& own)
    : settings_(settings),
      is_side_table_(model.is_side_table(input)),
      has_given_scale_(settings.reading.scale_of(input)),
      has_own_loss_(has_roles(model.model)),
      known_(std::move(known)) {
  const Normalization plain = read_normalization({}, std::ssize(own.mean));
  if (own == plain && known_.normalization != plain) inherited_ = known_.normalization;
}

bool InputScaling::is_given() const {
  return settings_.task.standardize ||
         (!is_side_table_ && !(settings_.mean.empty() && settings_.deviation.empty()));
}

std::optional<Standardize> InputScaling::standardize() const {
  return is_side_table_ && settings_.task.standardize ? Standardize::channel
                                                      : settings_.task.standardize;
}

void InputScaling::inherit(InputDescription& input, Dataset& train) const {
  const double own = train.inputs.divisor;
  if (!has_given_scale_ && !is_side_table_)
    adapt_scale(train, {known_.usual_range(), known_.pixel_scale});
  if (train.inputs.divisor != own) input.pixel_scale = train.inputs.divisor;
  if (is_given()) return;

  if (known_.standardize == Standardize::sample) input.standardize = Standardize::sample;
  if (inherited_ == Normalization{}) return;
  input.standardize = known_.standardize;
  train.notes.emplace_back("the inputs keep the mean and the deviation of the starting weights");
  if (const auto doubt = doubt_of_range(train, known_.usual_range())) {
    train.doubts.push_back(settings_.reading.accepted.confirmed(
        Risk::scales, *doubt + ". --standardize replaces the mean and the deviation of --init"));
  }
}

void InputScaling::settle(InputDescription& input, Dataset& train, bool has_begun) const {
  input.standardize = has_begun ? known_.standardize : standardize();
  if (!has_begun) {
    inherit(input, train);
  } else if (!settings_.init.empty() && !has_given_scale_) {
    input.pixel_scale = known_.pixel_scale;
    train.inputs.divisor = known_.pixel_scale.value_or(train.inputs.divisor);
  }
  input.range = train.seen_range();
  input.bulk = train.seen_bulk();
}

void InputScaling::match(const InputDescription& input, Dataset& validation) const {
  if (is_side_table_) return;
  if (input.pixel_scale) validation.inputs.divisor = *input.pixel_scale;
  if (input.standardize == Standardize::sample || (has_own_loss_ && has_given_scale_)) return;
  if (!has_given_scale_ && settings_.edition != Edition::first)
    adapt_scale(validation, {input.bulk});
  if (const auto doubt = doubt_of_range(validation, input.bulk))
    validation.doubts.push_back(settings_.reading.accepted.confirmed(Risk::scales, *doubt));
}

Normalization InputScaling::given(Index channels) const {
  if (is_side_table_) return {};
  for (const auto& [key, numbers] :
       {std::pair("mean", settings_.mean), {"std", settings_.deviation}}) {
    const std::string misfit = numbers.empty() ? "" : channel_misfit(numbers.size(), channels);
    if (!misfit.empty()) throw AgreedError(Status::usage, fmt::format("--{} {}", key, misfit));
  }
  return {settings_.mean, settings_.deviation};
}

Normalization InputScaling::normalization(const Group& group, const Dataset& train,
                                          bool has_begun) const {
  if (standardize() == Standardize::channel) {
    const bool is_stored = has_begun && known_.normalization != Normalization{};
    return is_stored ? known_.normalization : measured_normalization(group, train);
  }
  return is_given() || settings_.init.empty() ? given(train.inputs.shape.channels()) : inherited_;
}

Task with_inherited_scaling(Task task, const Normalization& known, const TrainSettings& settings) {
  const bool fits = is_of_values(task.loss) && std::ssize(known.mean) == task.outputs() &&
                    std::ssize(known.deviation) == task.outputs();
  if (fits && !settings.task.standardize) task.scaling = known;
  return task;
}

}  // namespace covey
