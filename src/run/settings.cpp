#include "run/settings.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/toml.hpp"
#include "data/name_lists.hpp"
#include "formats/description.hpp"
#include "model/roles.hpp"
#include "run/model_of_run.hpp"
#include "run/optimizer_file.hpp"
#include "run/optimizer_settings.hpp"
#include "run/run_folder.hpp"

namespace covey {

using namespace option;

namespace {

constexpr Index kMostFolds = 1000;
constexpr std::string_view kNoWeights = "none";
constexpr std::array<std::string_view, 2> kHoldoutNames{"random", "stratified"};
constexpr std::array<std::string_view, 2> kBatchNormNames{"sync", "local"};

Option monitor_option(std::optional<ScoreKind>& target) {
  return {"monitor",
          "SCORE",
          "What best.h5, --patience and sweeps go by (default: loss)",
          [&target](const std::string& text) { target = score_called(text, "--monitor"); },
          [&target] { return target ? target->spelling() : ""; },
          true};
}

/// It has no help, and so no flag: only stored settings have it. Those of the first edition mean
/// "random" if they lack it.
Option holdout_key(TrainSettings& s) {
  const auto set = [&s](const std::string& text) {
    s.splits_at_random = choose(text, kHoldoutNames, "holdout") == 0;
  };
  const auto get = [&s] {
    const bool is_needed =
        s.val_fraction > 0 && (s.splits_at_random || s.edition == Edition::first);
    return std::string(is_needed ? kHoldoutNames[s.splits_at_random ? 0 : 1] : "");
  };
  return {"holdout", "KIND", "", set, get, true};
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

Options noting_use(Options options, std::set<std::string>& given) {
  for (Option& option : options) {
    option.set = [&given, name = option.name, set = option.set](const std::string& text) {
      set(text);
      given.insert(name);
    };
  }
  return options;
}

void adopt_defaults(TrainSettings& s, Conventions conventions) {
  auto& [ending, defaults, optimizer, needs] = conventions;
  if (s.optimizer_file) {
    optimizer.clear();
    needs.erase("optimizer");
    needs.erase("lr");
  }
  for (const auto& [option, reason] : needs) {
    if (!s.given.contains(option))
      refuse("{} {}; give --{} to train it otherwise", s.model, reason, option);
  }
  const bool has_other_optimizer =
      s.given.contains("optimizer") &&
      !(optimizer.contains("optimizer") &&
        optimizer["optimizer"] == name_of(s.optimizer, kOptimizerNames));
  if (!has_other_optimizer) defaults.merge(optimizer);
  for (const Option& option : options_of(s)) {
    if (defaults.contains(option.name) && !s.given.contains(option.name))
      option.set(defaults[option.name]);
  }
}

void check_combination(const TrainSettings& s) {
  const TrainSettings usual;
  if (s.foreground != usual.foreground && s.patch.empty()) refuse("--foreground needs --patch");
  if (s.task.standardize && !(s.mean.empty() && s.deviation.empty())) {
    refuse("give --standardize, or --mean and --std, not both");
  }
  if (!s.val.empty() && s.val_fraction > 0) refuse("give --val or --val-fraction, not both");
  check_folds(s);
  if (s.val_every > 1 && s.folds) refuse("--folds scores every epoch, so leave out --val-every");
  if (s.patience && *s.patience % s.val_every != 0)
    refuse("--patience {} must be a multiple of --val-every {}", *s.patience, s.val_every);
  if (s.accumulate > s.batch_size) {
    refuse("--accumulate {} is more than the {} samples of a batch", s.accumulate, s.batch_size);
  }
  if (s.exactness && s.batch_norm == BatchNormMode::local)
    refuse("--batch-norm local depends on the ranks, so it cannot go with --exact");
  if (s.exactness.parts > s.batch_size) {
    refuse("--exact={} is more parts than the {} samples of a batch", *s.exactness.parts,
           s.batch_size);
  }
}

}  // namespace

Options options_of(TrainSettings& s) {
  constexpr Interval kFraction{0, 1};
  const Options batches{
      reals({"mean", "LIST", "Subtract this from each channel's scaled pixels"}, s.mean,
            {.least = -1e30}),
      reals({"std", "LIST", "Then divide them by this"}, s.deviation, {.least = 1e-30}),
      whole({"epochs", "N", "Epochs to train; may be raised later"}, s.epochs, 1),
      whole({"steps-per-epoch", "N", "Steps in an epoch, instead of one pass over the data"},
            s.steps_per_epoch, 1),
      whole({"batch-size", "N", "Samples in a step, on all ranks together"}, s.batch_size, 1,
            1 << 24),
      whole({"accumulate", "K", "Take each batch in K portions, to save memory"}, s.accumulate, 1),
  };
  const Options smoothing{
      real({"label-smoothing", "X", "Share of each target spread over all classes"},
           s.label_smoothing, kFraction),
  };
  const Options rest{
      option_of(s.augment),
      sides({"patch", "SIZE", "Train on random patches, such as 64 or 32x64x64"}, s.patch,
            kMaxLength),
      real({"foreground", "X",
            "Share of the patches that are centred on foreground (default: a third)"},
           s.foreground, {0, 1 + 1e-9}),
      whole({"seed", "N", "Decides weights, order, augmentation and dropout"}, s.seed, 0,
            std::numeric_limits<Index>::max()),
      toggle("no-shuffle", "Keep the samples in the file's order", s.no_shuffle),
      text({"val", "PATH", "Score each epoch on this data"}, s.val),
      real({"val-fraction", "X", "Hold this share of the training data out to score on"},
           s.val_fraction, kFraction),
      holdout_key(s),
      text({"groups", "NAME",
            "The array whose equal values stay in one split, or none (default: groups)"},
           s.groups),
      monitor_option(s.monitor),
      whole({"patience", "N", "Stop after N epochs without a better validation score"}, s.patience,
            1),
      toggle("restore-best", "End with the weights of the best epoch in model.h5", s.restore_best),
      whole({"val-every", "N", "Score only every Nth epoch"}, s.val_every, 1),
      whole({"val-batch-size", "N", "Samples to score at a time (default: those of a step)"},
            s.val_batch_size, 1, 1 << 24),
      toggle("steered", "The script's callbacks choose by the validation scores", s.steered),
      list({"script-scores", "NAMES", "The scores that the script computes"}, s.script_scores),
      text({"init", "WEIGHTS", "Start from a run, a model or a file of weights, or from none"},
           s.init),
      list({"freeze", "LAYERS", "Layers not to train, with commas"}, s.freeze),
      list({"freeze-except", "LAYERS", "The only layers to train"}, s.freeze_except),
      choice("batch-norm", "Normalise over the whole batch, or each rank's share", s.batch_norm,
             kBatchNormNames),
      whole({"folds", "K", "Divide the data into K stratified folds"}, s.folds, 2, kMostFolds),
      whole({"fold", "I", "Hold out this one of them, from 1, to score on"}, s.fold, 1, kMostFolds),
      choice("split", "Which split of the data to divide (default: train, else root)", s.split,
             {"train", "val", "test", "root"}),
  };
  const Options model{
      text({"model", "M", "A built-in name, or a TOML, ONNX or Keras file"}, s.model)};
  return noting_use(model + options_of(s.data, s.reading) + options_of(s.task) + batches +
                        optimizer_options(s) + smoothing + schedule_options(s) + rest +
                        options_of(s.exactness) +
                        s.reading.accepted.options_for(
                            {Risk::seen, Risk::test, Risk::fixed_targets, Risk::untrained}),
                    s.given);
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
      toggle("accept-other-start",
             "Continue a run although the weights that it started from have changed",
             s.accept_other_start),
      toggle("accept-other-bits", "Continue an exact run where it would round otherwise",
             s.accept_other_bits),
      text({"script", "DIR", "Where covey.fit's callbacks answer after each epoch"}, s.script),
  };
}

void complete(const Group& group, TrainSettings& s, const std::string& folder) {
  if (s.model_file.name.empty()) {
    // One rank reads the file, so that an edit during start-up cannot give ranks different models.
    group.on_chief([&] { s.model_file = model_of_run(s.model, folder); });
    broadcast(group, s.model_file);
  }
  if (!s.optimizer_path.empty() && !s.optimizer_file)
    s.optimizer_file = OptimizerFile::read(group, s.optimizer_path);
  if (s.model_file.name == lowercase(s.model)) s.model = s.model_file.name;
  group.agree([&] {
    if (s.task.loss == LossKind::own) s.model_file = with_own_loss(s.model_file);
    if (const auto conventions = conventions_of(s.model_file)) adopt_defaults(s, *conventions);
    complete_optimizer(s);
    if (s.exactness && !s.exactness.parts) s.exactness.parts = default_parts(s.batch_size);
    check_combination(s);
  });
}

std::optional<std::string> initial_weights_of(const TrainSettings& s) {
  if (s.init == kNoWeights || (s.init.empty() && !s.model_file.has_weights)) return std::nullopt;
  return s.init.empty() ? s.model : initial_weights_file(s.init);
}

// A requeued job runs its script again, --overwrite and all, and must continue nevertheless.
std::string how_to_continue(const LaunchSettings& launch) {
  return fmt::format("the same command{} continues",
                     launch.overwrite ? " without --overwrite" : "");
}

Json with_training_noted(const Json& answer, const LaunchSettings& launch, bool has_trained) {
  return launch.accept_other_start
             ? answer.with(Json::object({{"trained", Json::boolean(has_trained)}}))
             : answer;
}

TrainSettings stored_settings(const Provenance& run) {
  TrainSettings settings{.edition = run.edition};
  settings.reading.accepted.add_all();
  configure(parse_toml(run.settings, "the stored settings"), options_of(settings));
  if (run.edition == Edition::first && !settings.given.contains("holdout"))
    settings.splits_at_random = settings.val_fraction > 0;
  return settings;
}

std::string stored_form(TrainSettings s) {
  const auto builtins = builtin_models();
  if (std::ranges::find(builtins, s.model) == builtins.end()) s.model = absolute_path(s.model);
  for (std::string* path : {&s.data, &s.val, &s.init, &s.optimizer_path}) {
    if (!path->empty() && (path != &s.init || s.init != kNoWeights)) *path = absolute_path(*path);
  }
  for (std::string* list : {&s.reading.labels, &s.reading.sample_weights})
    *list = with_absolute_paths(*list);
  if (!s.reading.masks.empty()) s.reading.masks = absolute_path(s.reading.masks);
  return to_toml(options_of(s));
}

}  // namespace covey
