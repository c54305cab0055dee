#include <fmt/ranges.h>
#include <deque>

#include "base/files.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/collections/picture_arrays.hpp"
#include "data/collections/picture_choice.hpp"
#include "inference/mask_files.hpp"
#include "jobs/crossval/crossval.hpp"
#include "objective/predictions.hpp"
#include "run/guarding.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

struct PredictArguments : InferenceArguments {
  std::vector<std::string> paths;  ///< in the end, with --data as the first
  std::vector<std::string> runs;   ///< RUN, or its folds
  std::string out;
  bool overwrite = false;
  WriteGuard guard;  ///< on the chief

  bool writes_masks() const { return out.ends_with('/'); }

  Interface predict_interface() {
    Interface whole = interface();
    Options& options = whole.groups.front().options;
    options.front().help = "Arrays as in training, an image file, or a folder of them";
    options.push_back(skipping_option(data.reading));
    options.push_back(option::text({"out", "PATH",
                                    "A .csv of classes or values, an .h5 or .npy of all, or a "
                                    "FOLDER/ for masks (default: print them)"},
                                   out));
    options.push_back(overwrite_option(overwrite));
    whole.required.clear();
    whole.more_operands = &paths;
    return whole;
  }
};

/// Once before the data is read, so that a mistake costs no time, and once with its `sources`.
void claim_file(const PredictArguments& arguments, const std::vector<std::string>& sources) {
  if (arguments.out.empty() || arguments.writes_masks()) return;
  WriteGuard guard = arguments.guard;
  guard.add_inputs(sources);
  claim_predictions(guard, arguments.out);
}

void complete(PredictArguments& arguments, const Group& world) {
  std::vector<std::string>& paths = arguments.paths;
  if (!arguments.data.path.empty()) paths.insert(paths.begin(), arguments.data.path);
  if (world.broadcast_value(is_folder(arguments.out)) && !arguments.writes_masks())
    arguments.out += '/';
  world.on_chief([&] {
    if (paths.empty()) refuse("--data is missing; the usage is covey predict {}", kPredict.usage);
    arguments.runs = runs_in(arguments.run);
    for (const std::string& path : paths) add_data(arguments.guard, path, arguments.data.reading);
    for (const std::string& run : arguments.runs) add_run(arguments.guard, run);
    claim_file(arguments, {});
  });
  world.broadcast(arguments.runs);
  arguments.data.path = paths.front();
  arguments.data.reading.output = arguments.out;
}

void check_out(const PredictArguments& arguments, const Outputs& outputs) {
  if (arguments.writes_masks() && outputs.trained().size() > 1)
    refuse(
        "--out {} is a folder, which is for the masks of one output; the predictions of several go "
        "into an .h5 file",
        arguments.out);
  if (arguments.writes_masks() && outputs.first().task().kind != TaskKind::segmentation) {
    refuse(
        "--out {} is a folder, which is for masks; this model's predictions go into a .csv or .h5 "
        "file",
        arguments.out);
  }
  if (arguments.out.empty() && outputs.has_maps()) {
    refuse(
        "--out is missing; predictions for each pixel go into a FILE.h5, and masks also into a "
        "FOLDER/");
  }
  check_predictions_kind(arguments.out, outputs);
}

std::deque<TrainedModel> load_models(const PredictArguments& arguments, const Device& device,
                                     Log& log) {
  std::deque<TrainedModel> models;
  for (const std::string& run : arguments.runs) {
    Inference use = arguments;
    use.run = run;
    const Description& is = models.emplace_back(device, use, Wanted::inputs, log).description();
    const Outputs predicted = models.back().predicted();
    const Description& first = models.front().description();
    device.group.on_chief([&] {
      check_out(arguments, predicted);
      if (is.reads_as(first) && is.inputs_text() == first.inputs_text()) return;
      refuse("{} was trained on other data than {}, so they cannot be averaged", run,
             arguments.runs.front());
    });
  }
  return models;
}

std::optional<Collection> pictures_of(const PredictArguments& arguments, const Description& model,
                                      const Group& world) {
  std::optional<Collection> pictures =
      choose_pictures(world, arguments.paths, arguments.data.splits(), arguments.data.reading);
  if (!pictures || model.inputs.size() == 1) return pictures;
  throw AgreedError(Status::usage,
                    fmt::format("the model has {} inputs, so it needs arrays, not image files",
                                model.inputs.size()));
}

/// And how many files were skipped.
std::pair<SampleSet, Index> load(const PredictArguments& arguments, const TrainedModel& model,
                                 Invocation& call) {
  const std::optional<Collection> pictures =
      pictures_of(arguments, model.description(), call.world());
  if (!pictures) return {model.load(arguments.data, Wanted::inputs, call.log()), 0};
  const Description& description = model.description();
  const DataFile file(
      call.world(), arguments.data.path,
      open_pictures(call.world(), *pictures, arguments.data.reading_for(description.lead()),
                    description.inputs_to_read().front().clues),
      {});
  require_fit(description, {file.shape("root")}, arguments.data.path);
  Dataset data = file.load("root", {});
  match_scale(call.world(), description.lead(), arguments.data.reading, data);
  call.log().fact("data", fmt::format("{}, as {}, {}", counted(data.size(), "image file"),
                                      shape_text(data.inputs.shape), range_text(data)));
  tell_how_it_was_read(data, call.log());
  return {SampleSet::of(data), file.opened().skipped};
}

std::vector<Predictions> predict(const PredictArguments& arguments,
                                 const std::deque<TrainedModel>& models, const SampleSet& data) {
  constexpr Index kMostPrinted = 1000;
  if (models.size() > 1 && !data.subset.empty()) {
    throw AgreedError(
        Status::usage,
        fmt::format("what one fold held out, the others trained on; {}/predictions.h5 has "
                    "each sample as predicted by the fold that never saw it",
                    arguments.run));
  }
  if (arguments.out.empty() && data.size() > kMostPrinted) {
    throw AgreedError(Status::usage, fmt::format("--out is missing, and {} are too many to print",
                                                 counted(data.size(), "prediction")));
  }
  enter_phase(Phase::evaluating, 0);
  std::vector<Evaluator> evaluators;
  evaluators.reserve(models.size());
  for (const TrainedModel& each : models)
    evaluators.push_back(each.predictor(data, arguments.batch_size));
  std::vector<Predictions> all;
  for (Array& values : Evaluator::joint_predictions(evaluators))
    all.push_back({.values = std::move(values), .rows = data.subset});
  const std::vector<std::string>& files = data.lead().files;
  for (Index i = 0; !files.empty() && i < data.size(); ++i)
    all.front().files.push_back(files[data.row(i)]);
  return all;
}

/// Returns them for the JSON too.
Json print_answers(const std::vector<Predictions>& all, const SampleSet& data,
                   const Outputs& outputs, Log& log) {
  const auto& [first, files, targets, folds, rows] = all.front();
  std::vector<Json> answers;
  for (Index n = 0; !first.values.empty() && n < data.size(); ++n) {
    const std::string name = files.empty() ? fmt::format("#{}", data.row(n)) : files[n];
    Json answer = Json::object({{"sample", name}});
    std::vector<std::string> words;
    for (std::size_t i = 0; const Outputs::Trained& output : outputs.trained()) {
      const Array& array = all[i++].values;
      const std::span values = std::span(array.values).subspan(n * array.dims[1], array.dims[1]);
      const std::string text = output.objective->answer(values);
      words.push_back(output.prefix(" ") + text);
      answer = answer.with(Json::object(
          {{output.prefix("_") + "answer", text},
           {output.prefix("_") + "values", Json::array({values.begin(), values.end()})}}));
    }
    log.line("{}: {}", name, fmt::join(words, "; "));
    answers.push_back(answer);
  }
  return Json::array(answers);
}

void conclude(Invocation& call, const std::string& out, std::string_view noun, Index samples,
              Index skipped) {
  call.log().line("wrote {} to {}{}", counted(samples, noun), out, skipped_text(skipped));
  call.answer(Json::object({{"samples", samples}, {"out", out}, {"skipped", skipped}}));
}

/// Files of all sizes are shared out best if each rank works alone.
void predict_masks(const PredictArguments& arguments, Invocation& call) {
  const Group& world = call.world();
  const RankResources resources = claim_resources(world, arguments.device, call.log());
  std::optional<Device> device;
  std::deque<TrainedModel> models;
  world.agree([&] {
    models =
        load_models(arguments, device.emplace(open_device({}, resources, call.log())), call.log());
  });
  std::optional<Collection> images = pictures_of(arguments, models.front().description(), world);
  if (!images) {
    throw AgreedError(
        Status::usage,
        fmt::format("{} has no image files to write masks for; give an --out that ends in .h5",
                    arguments.data.path));
  }
  write_mask_files(
      world, *images,
      {arguments.out, models, arguments.data,
       divide_up(arguments.batch_size.value_or(models.front().usual_batch()), world.size()),
       arguments.guard},
      call.log());
  conclude(call, arguments.out, "mask", images->size(), images->skipped);
}

void predict_all(const PredictArguments& arguments, Invocation& call) {
  const Device device = open_device(call.world(), arguments.device, call.log());
  const std::deque<TrainedModel> models = load_models(arguments, device, call.log());
  const Outputs outputs = models.front().predicted();
  const auto [data, skipped] = load(arguments, models.front(), call);
  call.world().on_chief([&, &sources = data.lead().sources] { claim_file(arguments, sources); });
  const std::vector<Predictions> predictions = predict(arguments, models, data);
  if (arguments.out.empty()) {
    const Json answers = print_answers(predictions, data, outputs, call.log());
    return call.answer(Json::object({{"samples", data.size()},
                                     {"out", Json()},
                                     {"skipped", skipped},
                                     {"predictions", answers}}));
  }
  enter_phase(Phase::saving, 0);
  call.world().on_chief([&] { write_predictions(arguments.out, outputs, predictions); });
  conclude(call, arguments.out, "prediction", data.size(), skipped);
}

Status predict_command(Invocation& call) {
  PredictArguments arguments;
  if (!call.parse(arguments.predict_interface())) return Status::done;
  arguments.guard = call.guard(arguments.overwrite);
  complete(arguments, call.world());
  enter_phase(Phase::loading, 0);
  arguments.data.reading.progress = reading_progress_in(call.log());
  arguments.writes_masks() ? predict_masks(arguments, call) : predict_all(arguments, call);
  return Status::done;
}

}  // namespace

const Command kPredict{
    "predict", "RUN --data PATH [IMAGE...] [--out PATH] [OPTIONS]",
    "Write the predictions of a trained model, or of the folds of a crossval together",
    "covey predict runs/first --data photos --out predictions.csv", predict_command};

}  // namespace covey
