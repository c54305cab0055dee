#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cluster/watchdog/watchdog.hpp"

namespace covey {
namespace {

Status eval_command(Invocation& call) {
  InferenceArguments arguments;
  if (!call.parse(arguments.interface())) return Status::done;

  enter_phase(Phase::loading, 0);
  const Device device = open_device(call.world(), arguments.device, call.log());
  LoadedInference loaded(device, arguments, true, call.log());
  const Tally score = loaded.evaluator.score();

  call.log().line("loss {:.4f}, accuracy {:.2f}% on {}", score.mean_loss(), 100 * score.accuracy(),
                  counted(loaded.data.size(), "sample"));
  call.answer(score_json(score));
  return Status::done;
}

}  // namespace

const Command kEval{"eval", "RUN --data PATH [OPTIONS]",
                    "Give the loss and accuracy of a run folder, model or checkpoint",
                    "covey eval runs/first --data images.h5 --split test", eval_command};

}  // namespace covey
