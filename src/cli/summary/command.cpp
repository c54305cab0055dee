#include "cli/summary/summary.hpp"

#include "cli/commands.hpp"
#include "cli/model_ends.hpp"
#include "train/problem.hpp"

namespace covey {
namespace {

Status summary_command(Invocation& call) {
  TrainSettings settings;
  ModelEnds ends;
  if (!call.parse({.groups = {{"Shape", options_of(ends)}, {"Training", options_of(settings)}},
                   .required = {"model"}})) {
    return Status::done;
  }
  call.world().agree([&] { complete(settings); });
  if (!settings.data.empty()) ends = ends_for_data(call.world(), settings);
  const auto [text, json] = summarize(load_graph(call.world(), settings, ends), settings);
  call.log().line("{}", text);
  call.answer(json);
  return Status::done;
}

}  // namespace

const Command kSummary{"summary", "--model M [OPTIONS]",
                       "List a model's layers, shapes, parameters, operations and memory",
                       "covey summary --model resnet20 --batch-size 256", summary_command};

}  // namespace covey
