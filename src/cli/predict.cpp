#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cluster/watchdog.hpp"
#include "store/predictions.hpp"
#include "store/run_folder.hpp"

namespace covey {
namespace {

Status predict_command(Invocation& call) {
  InferenceArguments arguments;
  std::string out;
  Interface interface = arguments.interface();
  interface.groups.front().options.push_back(option::text(
      {"out", "FILE", "A .csv of likeliest classes, or an .h5 of all probabilities"}, out));
  interface.required.emplace_back("out");
  if (!call.parse(interface)) return Status::done;
  call.world().on_chief(
      [&] { check_predictions_path(out, {arguments.data.path, weights_file(arguments.run)}); });

  enter_phase(Phase::loading, 0);
  const Device device = open_device(call.world(), arguments.device, call.log());
  LoadedInference loaded(device, arguments, false, call.log());
  const Array probabilities = loaded.evaluator.probabilities();
  enter_phase(Phase::saving, 0);
  call.world().on_chief([&] { write_predictions(out, probabilities, loaded.model.classes()); });

  call.log().line("wrote {} to {}", counted(loaded.data.size(), "prediction"), out);
  call.answer(Json::object({{"samples", loaded.data.size()}, {"out", out}}));
  return Status::done;
}

}  // namespace

const Command kPredict{
    "predict", "RUN --data PATH --out FILE [OPTIONS]", "Write a trained model's predictions",
    "covey predict runs/first --data new.h5 --out predictions.csv", predict_command};

}  // namespace covey
