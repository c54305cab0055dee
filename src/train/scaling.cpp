#include "train/scaling.hpp"

#include "runtime/standardization.hpp"

namespace covey {
namespace {

bool gives_normalization(const TrainSettings& settings) {
  return settings.task.standardize || !settings.mean.empty() || !settings.deviation.empty();
}

/// The origin's, unless it has none or the model has its own.
Normalization inherited_normalization(const Description& description, const Origin& origin) {
  const Index channels = description.input.channels();
  const Normalization plain = read_normalization({}, channels);
  const Normalization theirs = normalization_in(origin.model, channels).value_or(plain);
  const bool is_wanted = normalization_in(description.model.text, channels) == plain;
  return is_wanted && theirs != plain ? theirs : Normalization{};
}

Normalization measured_normalization(const Group& group, const Dataset& train) {
  Normalization measured =
      standardization_of(group, train.inputs, train.size(), std::bind_front(&Dataset::row, &train));
  for (std::vector<double>* numbers : {&measured.mean, &measured.deviation}) {
    for (double& number : *numbers) number /= train.inputs.divisor;
  }
  return measured;
}

}  // namespace

void inherit_scale(Description& description, Dataset& train, const Origin& origin,
                   const TrainSettings& settings) {
  const double own = train.inputs.divisor;
  if (!settings.reading.pixel_scale) adapt_scale(train, origin.scale);
  if (train.inputs.divisor != own) description.pixel_scale = train.inputs.divisor;
  if (gives_normalization(settings)) return;
  if (origin.standardize == Standardize::sample) description.standardize = Standardize::sample;
  if (inherited_normalization(description, origin) == Normalization{}) return;
  description.standardize = origin.standardize;
  train.notes.emplace_back("the inputs keep the mean and the deviation of the starting weights");
  if (const auto doubt = doubt_of_range(train, origin.scale.range)) {
    train.doubts.push_back(settings.reading.accepted.confirmed(
        Risk::scales, *doubt + ". --standardize replaces the mean and the deviation of --init"));
  }
}

void match_scale(Dataset& validation, const Description& description,
                 const TrainSettings& settings) {
  if (description.pixel_scale) validation.inputs.divisor = *description.pixel_scale;
  if (description.standardize == Standardize::sample) return;
  if (!settings.reading.pixel_scale && settings.edition != Edition::first)
    adapt_scale(validation, {description.bulk});
  if (const auto doubt = doubt_of_range(validation, description.bulk))
    validation.doubts.push_back(settings.reading.accepted.confirmed(Risk::scales, *doubt));
}

Normalization input_normalization(const Group& group, const Description& description,
                                  const Dataset& train, const Origin& origin,
                                  const TrainSettings& settings, bool has_begun) {
  if (settings.task.standardize == Standardize::channel) {
    const auto stored = normalization_in(origin.model, description.input.channels());
    return has_begun && stored ? *stored : measured_normalization(group, train);
  }
  if (gives_normalization(settings) || settings.init.empty())
    return {settings.mean, settings.deviation};
  return inherited_normalization(description, origin);
}

Task with_inherited_scaling(Task task, const Origin& origin, const TrainSettings& settings) {
  const bool fits = is_of_values(task.loss) &&
                    std::ssize(origin.target_scaling.mean) == task.outputs() &&
                    std::ssize(origin.target_scaling.deviation) == task.outputs();
  if (fits && !settings.task.standardize) task.scaling = origin.target_scaling;
  return task;
}

}  // namespace covey
