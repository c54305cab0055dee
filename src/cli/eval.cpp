#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "inference/script_scores.hpp"

namespace covey {
namespace {

Status eval_command(Invocation& call) {
  InferenceArguments arguments;
  std::string script;
  Interface interface = arguments.interface();
  interface.groups.front().options.push_back(
      option::text({"script", "DIR", "Where a script adds the scores of its metrics"}, script));
  if (!call.parse(interface)) return Status::done;

  enter_phase(Phase::loading, 0);
  arguments.data.reading.progress = reading_progress_in(call.log());
  const Device device = open_device(call.world(), arguments.device, call.log());
  const std::optional<JointAssessment> result =
      script.empty() ? evaluate(
                           device, arguments, [] { return false; }, call.log())
                     : evaluate_with_script(device, arguments, script, call.log());
  if (!result) return Status::stopped;
  call.log().line("{} on {}", result->scores.text(), counted(result->scores.samples, "sample"));
  call.answer(result->json());
  return Status::done;
}

}  // namespace

const Command kEval{"eval", "RUN --data PATH [OPTIONS]",
                    "Give the loss and the scores of a run folder, model or checkpoint",
                    "covey eval runs/first --data images.h5 --split test", eval_command};

}  // namespace covey
