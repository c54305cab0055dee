#include "run/optimizer_settings.hpp"

#include "base/error.hpp"
#include "run/optimizer_file.hpp"

namespace covey {
namespace {

using namespace option;
using op::Optimizer;

constexpr Interval kFraction{0, 1};
constexpr std::array<std::string_view, 5> kScheduleNames{"constant", "cosine", "step", "poly",
                                                         "plateau"};
constexpr std::array<std::string_view, 3> kClipScopeNames{"all", "tensor", "value"};
constexpr std::array<std::string_view, 2> kEmaScopeNames{"all", "final"};

struct Defaults {
  double rate = 0.001, beta2 = 0.999, epsilon = 1e-8;
};

Defaults defaults_for(const TrainSettings& s) {
  const bool is_keras = s.formulas == op::Formulas::keras;
  const auto either = [&](Defaults pytorch, Defaults keras) { return is_keras ? keras : pytorch; };
  switch (s.optimizer) {
    case Optimizer::sgd: return {.rate = 0.01};
    case Optimizer::lamb: return {.epsilon = 1e-6};
    case Optimizer::rmsprop: return either({.beta2 = 0.99}, {.beta2 = 0.9, .epsilon = 1e-7});
    case Optimizer::nadam: return either({.rate = 0.002}, {.epsilon = 1e-7});
    case Optimizer::adagrad: return either({.rate = 0.01, .epsilon = 1e-10}, {.epsilon = 1e-7});
    case Optimizer::adadelta: return either({1, 0.9, 1e-6}, {.beta2 = 0.95, .epsilon = 1e-7});
    case Optimizer::adam:
    case Optimizer::adamw: break;
  }
  return either({}, {.epsilon = 1e-7});
}

void check_betas(const TrainSettings& s, std::string_view name) {
  if (s.optimizer == Optimizer::sgd && (s.eps || !s.betas.empty()))
    refuse("--betas and --eps are not for --optimizer sgd");
  if (s.betas.empty()) return;
  if (s.optimizer == Optimizer::adagrad) refuse("--betas is not for --optimizer adagrad");
  const bool takes_two = op::UpdateRule{s.optimizer}.has_mean();
  if (s.betas.size() == (takes_two ? 2 : 1)) return;
  refuse("--betas takes {} for {}",
         takes_two ? "two numbers, such as 0.9,0.999," : "one number, such as 0.99,", name);
}

void check_optimizer(const TrainSettings& s) {
  const std::string_view name = name_of(s.optimizer, kOptimizerNames);
  if (s.momentum > 0 && !op::UpdateRule{s.optimizer}.takes_momentum())
    refuse("--momentum is for --optimizer sgd and rmsprop, not {}", name);
  if (s.nesterov && s.optimizer != Optimizer::sgd)
    refuse("--nesterov is for --optimizer sgd, not {}", name);
  if (s.nesterov && s.momentum == 0) refuse("--nesterov needs a --momentum above 0");
  if (s.amsgrad && s.optimizer != Optimizer::adam && s.optimizer != Optimizer::adamw)
    refuse("--amsgrad is for --optimizer adam and adamw, not {}", name);
  if (s.centered && s.optimizer != Optimizer::rmsprop)
    refuse("--centered is for --optimizer rmsprop, not {}", name);
  if (s.ema_scope && !s.ema) refuse("--ema-scope needs --ema");
  check_betas(s, name);
}

void check_schedule(const TrainSettings& s) {
  if (s.plateau_epochs != TrainSettings().plateau_epochs && s.schedule != Schedule::plateau)
    refuse("--plateau-epochs needs --schedule plateau");
  if (s.step_size && !s.milestones.empty()) refuse("give --milestones or --step-size, not both");
  if ((s.step_size || !s.milestones.empty()) && s.schedule != Schedule::step)
    refuse("--{} is for --schedule step", s.step_size ? "step-size" : "milestones");
  if (s.gamma && s.schedule != Schedule::step && s.schedule != Schedule::plateau)
    refuse("--gamma needs --milestones, --step-size, or --schedule step or plateau");
  if (s.min_lr && s.schedule == Schedule::constant) refuse("--min-lr needs a --schedule");
  if (s.min_lr && s.lr && *s.min_lr > *s.lr)
    refuse("--min-lr {} is above the rate, which is {}", *s.min_lr, *s.lr);
}

/// Has the settings show the file's optimiser and its first rate.
void adopt(const OptimizerFile& file, TrainSettings& s) {
  const Optimizer optimizer = file.groups.front().rule.optimizer;
  const double rate = file.rate(0, 0);
  const std::pair<const char*, bool> clashes[]{
      {"optimizer", s.given.contains("optimizer") && s.optimizer != optimizer},
      {"lr", s.lr && s.lr != rate},
      {"momentum", s.momentum > 0},
      {"nesterov", s.nesterov},
      {"betas", !s.betas.empty()},
      {"eps", s.eps.has_value()},
      {"amsgrad", s.amsgrad},
      {"centered", s.centered},
      {"weight-decay", s.weight_decay > 0},
      {"decay-all", s.decays_all}};
  for (const auto& [option, does_clash] : clashes) {
    if (does_clash)
      refuse("--{} cannot go with an optimiser that brings its own; set it there", option);
  }
  s.optimizer = optimizer;
  s.lr = rate;
}

UpdateGroup group_of_all(const TrainSettings& s) {
  const Defaults defaults = defaults_for(s);
  op::UpdateRule rule{s.optimizer, s.momentum, s.nesterov, s.weight_decay};
  if (rule.has_mean()) rule.momentum = s.betas.empty() ? 0.9 : s.betas.front();
  rule.beta2 = s.betas.empty() ? defaults.beta2 : s.betas.back();
  rule.epsilon = s.eps.value_or(defaults.epsilon);
  if (s.optimizer != Optimizer::lamb) rule.formulas = s.formulas;  // which has only one
  rule.amsgrad = s.amsgrad;
  rule.centered = s.centered;
  UpdateGroup group{.rule = rule, .decays_all = s.decays_all || rule.is_keras()};
  if (rule.is_keras()) group.momentum_decay = 1;
  return group;
}

}  // namespace

Options optimizer_options(TrainSettings& s) {
  return {
      choice("optimizer", "The optimiser", s.optimizer, kOptimizerNames),
      real({"lr", "X",
            "Learning rate (default: 0.001; 0.01 for SGD and Adagrad, 0.002 for NAdam, 1 for "
            "Adadelta)"},
           s.lr),
      real({"momentum", "X", "Momentum of SGD and RMSprop"}, s.momentum, kFraction),
      toggle("nesterov", "Nesterov momentum", s.nesterov),
      reals({"betas", "LIST",
             "Decay of the running means (default: 0.9,0.999; 0.99 for RMSprop, 0.9 for Adadelta)"},
            s.betas, kFraction),
      real({"eps", "X",
            "Added to their root (default: 1e-8; 1e-6 for LAMB and Adadelta, 1e-10 for Adagrad)"},
           s.eps, {.least = 1e-30}),
      toggle("amsgrad", "Adam divides by the largest mean square so far", s.amsgrad),
      toggle("centered", "RMSprop divides by the gradients' deviation", s.centered),
      real({"weight-decay", "X", "Decay of conv and dense weights"}, s.weight_decay),
      toggle("decay-all", "Decay norms and biases too", s.decays_all),
      real({"clip-norm", "X", "Longest gradient allowed; 0 is off"}, s.clip_norm),
      choice("clip-scope", "What that limits", s.clip_scope, kClipScopeNames),
      choice("formulas", "Whose optimisers to follow; a Keras model takes keras", s.formulas,
             kFormulaNames),
      text({"optimizer-file", "FILE",
            "Groups, rates and state of a script's optimiser, as Python writes them"},
           s.optimizer_path),
      real({"ema", "DECAY", "The model is a moving average of the weights, as with 0.999"}, s.ema,
           kFraction),
      choice("ema-scope",
             "With final, as in Keras, only the trained weights of model.h5 are that average",
             s.ema_scope, kEmaScopeNames)};
}

Options schedule_options(TrainSettings& s) {
  return {
      choice("schedule", "How the rate falls", s.schedule, kScheduleNames),
      reals({"milestones", "LIST", "Cut the rate after so many epochs, as in 30,60"}, s.milestones,
            {}),
      whole({"step-size", "N", "Cut the rate every N epochs"}, s.step_size, 1),
      whole({"plateau-epochs", "N", "Epochs without progress that plateau waits"}, s.plateau_epochs,
            0),
      real({"gamma", "X", "What a cut multiplies the rate by (default: 0.1)"}, s.gamma, {1e-30, 1}),
      real({"min-lr", "X", "The floor that the rate falls to (default: 0)"}, s.min_lr),
      whole({"warmup-steps", "N", "Steps over which the rate first rises"}, s.warmup_steps, 0)};
}

void complete_optimizer(TrainSettings& s) {
  if (s.optimizer_file) adopt(*s.optimizer_file, s);
  if (!s.lr) s.lr = defaults_for(s).rate;
  if ((s.step_size || !s.milestones.empty()) && !s.given.contains("schedule"))
    s.schedule = Schedule::step;
  check_optimizer(s);
  check_schedule(s);
}

Optimization optimization_of(const TrainSettings& s) {
  const OptimizerFile* file = s.optimizer_file.get();
  Optimization all{file != nullptr ? file->groups : std::vector{group_of_all(s)}};
  for (UpdateGroup& group : all.groups) {
    group.rule.clip_norm = s.clip_norm;
    group.rule.clip_scope = s.clip_scope;
  }
  if (!s.ema) return all;
  Averaging averaging{*s.ema, s.validates_average()};
  if (file != nullptr && !averaging.covers_statistics) {
    averaging.has_begun = file->has_average;
    averaging.overwrite_every = file->overwrite_every;
  }
  all.averaging = averaging;
  return all;
}

}  // namespace covey
