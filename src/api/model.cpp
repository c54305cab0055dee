#include <fmt/ranges.h>

#include <algorithm>

#include "api/samples.hpp"
#include "base/seal.hpp"
#include "data/name_lists.hpp"
#include "hessian/product.hpp"
#include "hessian/settings.hpp"
#include "inference/predictor.hpp"
#include "inference/trained_model.hpp"
#include "run/settings.hpp"

namespace covey::v1 {

using detail::Access;

struct Model::State {
  State(const covey::Group& ranks, const RankResources& resources, const Inference& wanted,
        Log& log)
      : device(open_device(ranks, resources, log)),
        trained(device, wanted.run, wanted.best, log, wanted.exactness) {}

  Device device;
  TrainedModel trained;
};

struct Data::State {
  Description model;  ///< that it was loaded for
  SampleSet samples;
};

struct Hessian::State {
  Model model;  ///< these two are only kept alive
  Data data;
  std::optional<HessianProduct> product;
};

namespace {

/// Those of `options` that have one of these names.
covey::Options only(covey::Options options, const std::vector<std::string_view>& names) {
  std::erase_if(options, [&](const Option& o) { return std::ranges::count(names, o.name) == 0; });
  return options;
}

/// The samples of `data`, if they suit the model.
const SampleSet& samples_for(const Model& model, const Data& data, Wanted needed) {
  const Description& is = Access::state(model).trained.description();
  const Description& was = Access::state(data).model;
  Access::state(model).device.group.agree([&] {
    const auto takes = [](const InputDescription& input, const Dataset& given) {
      const Shape& shape = given.inputs.shape;
      const bool may_differ = input.takes_crops || input.space.has_spacing();
      return input.takes(may_differ && shape.rank() == input.shape.rank()
                             ? input.shape.spatial().with(shape.channels())
                             : shape);
    };
    if (!is.reads_as(was) ||
        !std::ranges::equal(is.inputs, Access::state(data).samples.inputs, takes)) {
      refuse("this covey::Data was loaded for a model with other images or classes");
    }
    if (needed != Wanted::inputs && !is.outputs.can_score(Access::state(data).samples))
      refuse("this covey::Data has no targets, so it serves only to predict");
  });
  return Access::state(data).samples;
}

Evaluator evaluator_of(const Model& model, const Data& data, const std::string& function,
                       const Options& options, Wanted needed = Wanted::inputs_and_targets) {
  const auto& [device, trained] = Access::state(model);
  Inference wanted;
  set_options(device.group, function, options, only(options_of(wanted), {"batch-size"}));
  const SampleSet& samples = samples_for(model, data, needed);
  return needed == Wanted::inputs ? trained.predictor(samples, wanted.batch_size)
                                  : trained.evaluator(samples, wanted.batch_size);
}

/// The place of the one that the option `output` names, which is taken out of the options.
std::size_t take_output(const std::vector<Outputs::Trained>& outputs, Options& options) {
  const auto given = options.extract("output");
  if (given.empty() && outputs.size() == 1) return 0;
  const auto names = std::views::transform(outputs, &Outputs::Trained::name);
  const auto found = std::ranges::find(names, given.empty() ? "" : given.mapped());
  if (found != names.end()) return found - names.begin();
  if (outputs.front().name.empty())
    refuse("covey::Model::predict: the option output is for models with several");
  refuse("covey::Model::predict: the option output must be one of {}", fmt::join(names, ", "));
}

void replace(NamedArrays& arrays, const std::string& name, const Tensor& tensor) {
  const auto found = arrays.find(name);
  if (found == arrays.end()) {
    const auto names = std::views::keys(arrays);
    refuse("covey::Model::set_weights: the model has no '{}'{}", name,
           suggestion(name, std::vector<std::string_view>(names.begin(), names.end())));
  }
  Array& array = found->second;
  if (tensor.shape != array.dims || tensor.values.size() != array.values.size()) {
    refuse("covey::Model::set_weights: {} is {}, but was given {} in the shape {}", name,
           array.dims, counted(std::ssize(tensor.values), "value"), tensor.shape);
  }
  array.values = tensor.values;
}

}  // namespace

Model::Model(const Group& group, const std::string& run, const Options& options)
    : state_(serve(Phase::loading, [&] {
        const auto& state = Access::state(group);
        Inference wanted{run};
        set_options(state.ranks, "Model", options,
                    only(options_of(wanted), {"best", "exact", "instruction-set"}));
        Log log = warnings_of(state.ranks);
        return std::make_shared<State>(state.ranks, state.process->resources, wanted, log);
      })) {}

Scores Model::evaluate(const Data& data, const Options& options) const {
  return serve(Phase::evaluating, [&] {
    return by_name(evaluator_of(*this, data, "Model::evaluate", options).score().scores);
  });
}

std::vector<double> Model::predict(const Data& data, const Options& options) const {
  return serve(Phase::evaluating, [&] {
    const std::vector<Outputs::Trained> outputs = state_->trained.predicted().trained();
    Options rest = options;
    std::size_t which = 0;
    state_->device.group.agree([&] { which = take_output(outputs, rest); });
    std::vector<float> values;
    Predictor(evaluator_of(*this, data, "Model::predict", rest, Wanted::inputs))
        .gather([&](Index /*sample*/, const Prediction& prediction) {
          values.insert(values.end(), prediction[which].begin(), prediction[which].end());
        });
    state_->device.group.broadcast(values);
    std::vector<double> meanings(values.size());
    std::ranges::transform(values, meanings.begin(),
                           std::bind_front(&Objective::meaning_of, outputs[which].objective));
    return meanings;
  });
}

Weights Model::weights() const {
  return serve(Phase::evaluating, [&] {
    Weights weights;
    for (auto& [name, array] : state_->trained.weights()) {
      weights[name] = {std::move(array.dims), std::move(array.values)};
    }
    return weights;
  });
}

void Model::set_weights(const Weights& weights) {
  serve(Phase::loading, [&] {
    NamedArrays arrays = state_->trained.weights();
    state_->device.group.on_chief([&] {
      for (const auto& [name, tensor] : weights) replace(arrays, name, tensor);
    });
    state_->trained.set_weights(arrays, "what covey::Model::set_weights was given");
  });
}

void Model::save(const std::string& path, const Options& options) const {
  constexpr std::string_view kKind = "model";
  serve(Phase::saving, [&] {
    bool overwrite = false;
    set_options(state_->device.group, "Model::save", options, {overwrite_option(overwrite)});
    state_->device.group.on_chief([&] {
      WriteGuard(overwrite).claim(path, is_sealed(path, kKind));
      write_sealed(path, kKind, encode_snapshot(state_->trained.snapshot()));
    });
  });
}

Data::Data(const Model& model, const Samples& samples, const Options& options)
    : state_(serve(Phase::loading, [&] {
        const covey::Group& ranks = Access::state(model).device.group;
        const Description& description = Access::state(model).trained.description();
        DataChoice choice{kInMemory};
        set_options(ranks, "Data", options,
                    only(options_of(choice), {"images", "labels", "sample-weights", "layout",
                                              "pixel-scale", "accept-scales"}));
        ranks.agree([&] {
          add_split(choice.reading, samples);
          if (samples.more.empty()) return;
          const ReadOptions trained =
              stored_settings(Access::state(model).trained.heading().provenance).reading;
          choice.reading.as_trained = {trained.images, without_files(trained.labels)};
        });
        const Wanted wanted = samples.targets ? Wanted::inputs_and_targets : Wanted::inputs;
        const SampleSet data = load_data(ranks, description, choice, wanted);
        Log log = warnings_of(ranks);
        tell_how_it_was_read(data, log);
        return std::make_shared<State>(State{description, data});
      })) {}

Data::Data(const Model& model, const std::string& path, const Options& options)
    : state_(serve(Phase::loading, [&] {
        const covey::Group& ranks = Access::state(model).device.group;
        const TrainedModel& trained = Access::state(model).trained;
        DataChoice wanted;
        set_options(ranks, "Data", options, options_of(wanted));
        wanted.path = path;
        Log log = warnings_of(ranks);
        return std::make_shared<State>(
            State{trained.description(), trained.load(wanted, Wanted::inputs_and_targets, log)});
      })) {}

Hessian::Hessian(const Model& model, const Data& data, const Options& options)
    : state_(new State{model, data}) {
  serve(Phase::loading, [&] {
    const auto& [device, trained] = Access::state(model);
    HessianSettings wanted;
    set_options(device.group, "Hessian", options,
                only(options_of(wanted), {"layers", "batch-size"}));
    state_->product.emplace(
        device, trained.network(), trained.outputs(),
        trained.description().as_taken(samples_for(model, data, Wanted::inputs_and_targets)),
        HessianProduct::Scope{
            wanted.layers,
            wanted.batch_size.value_or(trained.usual_batch(HessianSettings::kUsualBatch)),
            trained.exactness()});
  });
}

std::size_t Hessian::size() const { return state_->product->size(); }

std::vector<double> Hessian::multiply(std::span<const double> vector) const {
  return serve(Phase::evaluating, [&] { return state_->product->multiply(vector); });
}

}  // namespace covey::v1
