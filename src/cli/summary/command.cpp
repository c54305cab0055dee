#include "cli/summary/summary.hpp"

#include "cli/commands.hpp"
#include "cli/task.hpp"
#include "train/problem.hpp"

namespace covey {
namespace {

Status summary_command(Invocation& call) {
  TrainSettings settings;
  Task task;
  if (!call.parse({.groups = {{"Shape", options_of(task)}, {"Training", options_of(settings)}},
                   .required = {"model"}})) {
    return Status::done;
  }
  call.world().agree([&] { complete(settings); });
  if (!settings.data.empty()) task = task_of(call.world(), settings);
  const auto [text, json] = summarize(load_model(call.world(), settings, task), settings);
  call.log().line("{}", text);
  call.answer(json);
  return Status::done;
}

}  // namespace

const Command kSummary{"summary", "--model M [OPTIONS]",
                       "List a model's layers, shapes, parameters, operations and memory",
                       "covey summary --model resnet20 --batch-size 256", summary_command};

}  // namespace covey
