#include <deque>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/pictures/loading.hpp"
#include "jobs/crossval/crossval.hpp"
#include "objective/predictions.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

struct PredictArguments : InferenceArguments {
  std::vector<std::string> paths;  ///< in the end, with --data as the first
  std::vector<std::string> runs;   ///< RUN, or its folds
  std::string out;
  bool skip_bad = false;

  Interface predict_interface() {
    Interface whole = interface();
    Options& options = whole.groups.front().options;
    options.front().help = "Arrays as in training, an image file, or a folder of them";
    options.push_back(
        option::toggle("skip-bad", "Leave out image files that cannot be read", skip_bad));
    options.push_back(option::text(
        {"out", "FILE",
         "A .csv of classes or values, or an .h5 of all probabilities, values or masks"},
        out));
    whole.required = {"out"};
    whole.more_operands = &paths;
    return whole;
  }
};

void complete(PredictArguments& arguments, const Group& world) {
  std::vector<std::string>& paths = arguments.paths;
  if (!arguments.data.path.empty()) paths.insert(paths.begin(), arguments.data.path);
  world.on_chief([&] {
    if (paths.empty()) refuse("--data is missing; the usage is covey predict {}", kPredict.usage);
    std::vector<std::string> inputs = paths;
    arguments.runs = runs_in(arguments.run);
    for (const std::string& run : arguments.runs)
      inputs.push_back(weights_file(run, arguments.best));
    check_predictions_path(arguments.out, inputs);
  });
  world.broadcast(arguments.runs);
  arguments.data.path = paths.front();
}

std::deque<TrainedModel> load_models(const PredictArguments& arguments, const Device& device,
                                     Log& log) {
  std::deque<TrainedModel> models;
  for (const std::string& run : arguments.runs) {
    const Inference use{.run = run, .data = arguments.data, .best = arguments.best};
    const Description& is = models.emplace_back(device, use, Wanted::inputs, log).description();
    const Description& first = models.front().description();
    device.group.on_chief([&] {
      check_predictions_kind(arguments.out, *is.objective);
      if (is.task().reads_as(first.task()) && is.input == first.input &&
          is.pixel_scale == first.pixel_scale)
        return;
      refuse("{} was trained on other data than {}, so they cannot be averaged", run,
             arguments.runs.front());
    });
  }
  return models;
}

LoadedPictures load(const PredictArguments& arguments, const TrainedModel& model,
                    Invocation& call) {
  const DataChoice& choice = arguments.data;
  const Description& description = model.description();
  auto pictures = load_pictures(call.world(),
                                {arguments.paths, choice.splits(), choice.reading_for(description),
                                 arguments.out, arguments.skip_bad, description.patch.has_value()},
                                description.input, reading_progress_in(call.log()));
  if (!pictures) return {model.load(choice, Wanted::inputs, call.log())};
  const Dataset& data = pictures->data;
  call.log().fact("data", fmt::format("{}{}, as {}", counted(data.size(), "image file"),
                                      data.name == "root" ? "" : " in the split " + data.name,
                                      shape_text(data.inputs.shape)));
  return std::move(*pictures);
}

Status predict_command(Invocation& call) {
  PredictArguments arguments;
  if (!call.parse(arguments.predict_interface())) return Status::done;
  complete(arguments, call.world());

  enter_phase(Phase::loading, 0);
  const Device device = open_device(call.world(), arguments.device, call.log());
  const std::deque<TrainedModel> models = load_models(arguments, device, call.log());
  const TrainedModel& model = models.front();
  const LoadedPictures input = load(arguments, model, call);
  const Dataset& data = input.data;
  if (models.size() > 1 && !data.subset.empty()) {
    throw AgreedError(
        Status::usage,
        fmt::format("what one fold held out, the others trained on; {}/predictions.h5 has "
                    "each sample as predicted by the fold that never saw it",
                    arguments.run));
  }
  enter_phase(Phase::evaluating, 0);
  std::vector<Evaluator> evaluators;
  evaluators.reserve(models.size());
  for (const TrainedModel& each : models)
    evaluators.push_back(each.evaluator(data, arguments.batch_size));
  const Predictions predictions{
      .values = Evaluator::joint_predictions(evaluators), .files = data.files, .rows = data.subset};
  enter_phase(Phase::saving, 0);
  const std::string& out = arguments.out;
  call.world().on_chief([&] { write_predictions(out, model.objective(), predictions); });

  call.log().line("wrote {} to {}{}", counted(data.size(), "prediction"), out,
                  skipped_text(input.skipped));
  call.answer(Json::object({{"samples", data.size()}, {"out", out}, {"skipped", input.skipped}}));
  return Status::done;
}

}  // namespace

const Command kPredict{
    "predict", "RUN --data PATH [IMAGE...] --out FILE [OPTIONS]",
    "Write the predictions of a trained model, or of the folds of a crossval together",
    "covey predict runs/first --data photos --out predictions.csv", predict_command};

}  // namespace covey
