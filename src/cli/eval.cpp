#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cluster/watchdog.hpp"

namespace covey {
namespace {

Status eval_command(Invocation& call) {
  InferenceArguments arguments;
  if (!call.parse(arguments.interface())) return Status::done;

  enter_phase(Phase::loading, 0);
  const Device device = open_device(call.world(), arguments.device, call.log());
  const TrainedModel model(device, arguments.run, call.log());
  const Dataset data = model.load(arguments.data, true, call.log());
  enter_phase(Phase::evaluating, 0);
  const Tally score = model.evaluator(data, arguments.batch_size).score();

  call.log().line("loss {:.4f}, accuracy {:.2f}% on {}", score.mean_loss(), 100 * score.accuracy(),
                  counted(data.size(), "sample"));
  call.answer(Json::object({{"loss", score.mean_loss()},
                            {"accuracy", score.accuracy()},
                            {"samples", static_cast<Index>(score.samples)}}));
  return Status::done;
}

}  // namespace

const Command kEval{"eval", "RUN --data PATH [OPTIONS]",
                    "Give the loss and accuracy of a run folder, model or checkpoint",
                    "covey eval runs/first --data images.h5 --split test", eval_command};

}  // namespace covey
