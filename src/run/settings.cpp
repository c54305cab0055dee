#include "run/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "formats/model_file.hpp"

namespace covey {

using namespace option;

namespace {

constexpr Index kMostFolds = 1000;
constexpr std::array<std::string_view, 3> kScheduleNames{"constant", "cosine", "step"};
constexpr std::array<std::string_view, 2> kBatchNormNames{"sync", "local"};

/// It is spelled in the order of the alphabet, so that equal choices are stored alike.
Option augment_option(Augmentation& target) {
  constexpr std::array<std::string_view, 4> kNames{"flip", "crop", "erase", "none"};
  constexpr std::array kKinds{&Augmentation::flip, &Augmentation::crop, &Augmentation::erase};
  const auto set = [=, &target](const std::string& text) {
    target = {};
    for (const std::string& word : split_list(text)) {
      const std::size_t kind = choose(word, kNames, "--augment");
      if (kind < kKinds.size()) target.*kKinds[kind] = true;
    }
  };
  const auto get = [=, &target] {
    std::set<std::string_view> chosen;
    for (std::size_t kind = 0; kind < kKinds.size(); ++kind) {
      if (target.*kKinds[kind]) chosen.insert(kNames[kind]);
    }
    return fmt::format("{}", fmt::join(chosen, ","));
  };
  return {"augment", "LIST", "Any of flip,crop,erase", set, get, true};
}

void check_folds(const TrainSettings& s) {
  if (!s.folds) {
    if (s.fold || !s.split.empty()) refuse("--{} needs --folds", s.fold ? "fold" : "split");
    return;
  }
  if (!s.fold) refuse("--folds needs a --fold to hold out; covey crossval trains them all");
  if (s.fold > s.folds) refuse("--fold must be from 1 to {}, not {}", *s.folds, *s.fold);
  if (!s.val.empty() || s.val_fraction > 0) {
    refuse("--folds scores on the held-out fold, so leave out --val and --val-fraction");
  }
}

}  // namespace

Options options_of(TrainSettings& s) {
  constexpr Interval kFraction{0, 1};
  const Options rest{
      reals({"mean", "LIST", "Subtract this from each channel's scaled pixels"}, s.mean,
            {.least = -1e30}),
      reals({"std", "LIST", "Then divide them by this"}, s.deviation, {.least = 1e-30}),
      whole({"epochs", "N", "Epochs to train; may be raised later"}, s.epochs, 1),
      whole({"steps-per-epoch", "N", "Steps in an epoch, instead of one pass over the data"},
            s.steps_per_epoch, 1),
      whole({"batch-size", "N", "Samples in a step, on all ranks together"}, s.batch_size, 1,
            1 << 24),
      whole({"accumulate", "K", "Take each batch in K parts, to save memory"}, s.accumulate, 1),
      choice("optimizer", "The optimiser", s.optimizer, kOptimizerNames),
      real({"lr", "X", "Learning rate (default: 0.01; 0.001 for Adam)"}, s.lr),
      real({"momentum", "X", "Momentum of SGD"}, s.momentum, kFraction),
      toggle("nesterov", "Nesterov momentum", s.nesterov),
      real({"weight-decay", "X", "Decay of conv and dense weights"}, s.weight_decay),
      real({"clip-norm", "X", "Longest gradient allowed; 0 is off"}, s.clip_norm),
      real({"label-smoothing", "X", "Share of each target spread over all classes"},
           s.label_smoothing, kFraction),
      choice("schedule", "How the rate falls", s.schedule, kScheduleNames),
      whole({"warmup-steps", "N", "Steps over which the rate first rises"}, s.warmup_steps, 0),
      augment_option(s.augment),
      whole({"seed", "N", "Decides weights, order, augmentation and dropout"}, s.seed, 0,
            std::numeric_limits<Index>::max()),
      toggle("no-shuffle", "Keep the samples in the file's order", s.no_shuffle),
      text({"val", "PATH", "Score each epoch on this data"}, s.val),
      real({"val-fraction", "X", "Hold this share of the training data out to score on"},
           s.val_fraction, kFraction),
      whole({"patience", "N", "Stop after N epochs without a lower validation loss"}, s.patience,
            1),
      text({"init", "WEIGHTS", "Start from a run, a .safetensors file, or HDF5 with /weights"},
           s.init),
      list({"freeze", "LAYERS", "Layers not to train, with commas"}, s.freeze),
      list({"freeze-except", "LAYERS", "The only layers to train"}, s.freeze_except),
      choice("batch-norm", "Normalise over the whole batch, or each rank's part", s.batch_norm,
             kBatchNormNames),
      whole({"folds", "K", "Divide the data into K stratified folds"}, s.folds, 2, kMostFolds),
      whole({"fold", "I", "Hold out this one of them, from 1, to score on"}, s.fold, 1, kMostFolds),
      choice("split", "Which part of the data to divide (default: train, else root)", s.split,
             {"train", "val", "test", "root"}),
  };
  return Options{text({"model", "M", "A built-in name or a .toml file"}, s.model)} +
         options_of(s.data, s.reading) + rest;
}

Options options_of(LaunchSettings& s) {
  const auto set_interval = [&s](const std::string& text) {
    s.checkpoint_steps.reset();
    if (text.find_first_of("smh") == std::string::npos) {
      s.checkpoint_steps = parse_whole("checkpoint-every", text, 1, kMostWhole);
    } else {
      s.checkpoint_seconds = parse_duration("checkpoint-every", text);
    }
  };
  const auto get_interval = [&s] {
    return s.checkpoint_steps ? std::to_string(*s.checkpoint_steps)
                              : fmt::format("{}m", s.checkpoint_seconds / 60);
  };
  return {
      whole({"log-every", "STEPS", "Steps between log lines and step metrics"}, s.log_every, 1),
      {"checkpoint-every", "STEPS|TIME", "Save this often, besides after each epoch", set_interval,
       get_interval, true},
      whole({"keep", "N", "Checkpoints to keep"}, s.keep, 1),
      whole({"stop-at-step", "N", "Save at this step and exit with 75"}, s.stop_at_step, 1,
            std::numeric_limits<Index>::max()),
      toggle("overwrite", "Discard the run in --out and start again", s.overwrite),
  };
}

void complete(TrainSettings& s) {
  if (s.model.empty()) refuse("--model is missing; try --model small-vgg");
  if (!s.lr) s.lr = s.optimizer == op::Optimizer::sgd ? 0.01 : 0.001;
  if (s.optimizer != op::Optimizer::sgd && (s.momentum > 0 || s.nesterov)) {
    refuse("--momentum and --nesterov are for --optimizer sgd, not {}",
           name_of(s.optimizer, kOptimizerNames));
  }
  if (s.nesterov && s.momentum == 0) refuse("--nesterov needs a --momentum above 0");
  if (!s.val.empty() && s.val_fraction > 0) refuse("give --val or --val-fraction, not both");
  check_folds(s);
  if (s.accumulate > s.batch_size) {
    refuse("--accumulate {} is more parts than the {} samples of a batch", s.accumulate,
           s.batch_size);
  }
}

op::UpdateRule update_rule(const TrainSettings& s) {
  return {s.optimizer, s.momentum, s.nesterov, s.weight_decay, s.clip_norm};
}

// A requeued job runs its script again, --overwrite and all, and must continue nevertheless.
bool starts_afresh(const LaunchSettings& launch) {
  const char* restarts = std::getenv("SLURM_RESTART_COUNT");
  return launch.overwrite && (restarts == nullptr || std::string_view(restarts) == "0");
}

std::string how_to_continue(const LaunchSettings& launch) {
  return fmt::format("the same command{} continues",
                     launch.overwrite ? " without --overwrite" : "");
}

std::string stored_form(TrainSettings s) {
  const auto builtins = builtin_models();
  if (std::ranges::find(builtins, s.model) == builtins.end()) s.model = absolute_path(s.model);
  for (std::string* path : {&s.data, &s.val, &s.init}) {
    if (!path->empty()) *path = absolute_path(*path);
  }
  return to_toml(options_of(s));
}

}  // namespace covey
