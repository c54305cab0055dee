#include "train/callbacks.hpp"

#include <limits>
#include <utility>

#include "base/files.hpp"
#include "formats/safetensors.hpp"

namespace covey {
namespace {

Json array_of(const std::vector<double>& numbers) {
  return Json::array({numbers.begin(), numbers.end()});
}

}  // namespace

void Callbacks::note(const Progress& progress) {
  if (wants_losses_) losses_.emplace_back(progress.current.loss());
}

std::optional<Callbacks::Reply> Callbacks::ask(Question& question, const Stepper& stepper,
                                               Progress& progress,
                                               const std::vector<double>& rates) {
  if (!question.is_wanted()) return Reply{};
  const Group& group = conversation_.group();
  describe(question, progress, rates);
  group.on_chief([&] { add_files(question, stepper); });
  has_asked_ = true;
  const std::optional<Json> answer = question.ask();
  if (!answer) return std::nullopt;

  progress.is_ended = progress.is_ended || answer->integer_at("stop") == 1;
  if (const std::vector<Json> set = answer->at("rates").items(); !set.empty()) {
    progress.set_rates.clear();
    for (const Json& rate : set) progress.set_rates.push_back(rate.number().value_or(0));
  }
  Reply reply{*answer};
  group.on_chief([&] {
    if (const auto file = answer->text_at("state"))
      checkpointer_.keep_script_state(read_file(*file, std::numeric_limits<std::size_t>::max()));
    if (const auto file = answer->text_at("weights"))
      reply.parameters = parameters_with(*file, stepper);
  });
  group.broadcast(reply.parameters);
  return reply;
}

void Callbacks::describe(Question& question, const Progress& progress,
                         const std::vector<double>& rates) {
  const Json place = Json::object({{"epoch", progress.epoch}, {"step", progress.step}});
  const ScoreKind monitored = settings_.monitored();
  question.add("event", place.with(progress.scores_json()).with(Json::object({{"lr", rates[0]}})));
  question.add("fold", settings_.fold);
  question.add("epochs", settings_.epochs);
  question.add("steps_per_epoch", steps_per_epoch_);
  question.add("rates", array_of(rates));
  question.add("has_begun", Json::boolean(progress.current.samples() > 0));
  question.add("is_scheduled", Json::boolean(settings_.schedule != Schedule::constant ||
                                             progress.step < settings_.warmup_steps));
  question.add("is_averaged", Json::boolean(settings_.validates_average()));
  question.add("monitor", monitored.key(problem_.validation ? "val_" : "train_"));
  question.add("monitor_mode", monitored.badness(1) > 0 ? "min" : "max");
  question.add("losses", Json::array(std::exchange(losses_, {})));
}

void Callbacks::add_files(Question& question, const Stepper& stepper) const {
  if (const std::string& state = checkpointer_.script_state(); !has_asked_ && !state.empty()) {
    write_file(question.path_of("state"), state);
    question.add("state", "state");
  }
  if (!wants("weights")) return;
  write_file(question.path_of("weights"),
             encode_safetensors(problem_.layout.to_arrays(stepper.parameters()), {}));
  question.add("weights", "weights");
}

std::vector<float> Callbacks::parameters_with(const std::string& changes,
                                              const Stepper& stepper) const {
  std::vector<float> flat = stepper.parameters();
  NamedArrays all = problem_.layout.to_arrays(flat);
  for (auto& [name, array] : read_safetensors(changes).arrays) {
    const auto own = all.find(name);
    if (own == all.end()) continue;  // the graph does not read it
    if (array.values.size() != own->second.values.size())
      refuse("a callback has changed the size of {}", name);
    own->second.values = std::move(array.values);
  }
  problem_.layout.from_arrays(all, "the callbacks' weights", flat);
  return flat;
}

}  // namespace covey
