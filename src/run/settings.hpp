#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/options.hpp"
#include "data/read_options.hpp"
#include "data/stream.hpp"
#include "formats/snapshot.hpp"
#include "kernels/update_rule.hpp"
#include "objective/task_choice.hpp"
#include "runtime/exactness.hpp"

namespace covey {

struct OptimizerFile;

inline constexpr std::array<std::string_view, 8> kOptimizerNames{
    "sgd", "adam", "adamw", "rmsprop", "lamb", "nadam", "adagrad", "adadelta"};

/// Whether the moving average covers the statistics and is the model throughout, or is only the
/// trained weights of the final model, as in Keras.
enum class EmaScope : std::uint8_t { all, final };
enum class Schedule : std::uint8_t { constant, cosine, step, poly, plateau };
enum class BatchNormMode : std::uint8_t { sync, local };

/// The options that shape a run's result. They are stored with it and must not change.
struct TrainSettings {
  std::string model;
  std::string data;
  ReadOptions reading;
  std::vector<double> mean, deviation;  ///< empty for those of the model file
  Index epochs = 10;
  std::optional<Index> steps_per_epoch;
  Index batch_size = 128;
  Index accumulate = 1;
  op::Optimizer optimizer = op::Optimizer::sgd;
  std::optional<double> lr;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double clip_norm = 0;
  double label_smoothing = 0;
  Schedule schedule = Schedule::constant;
  Index warmup_steps = 0;
  Augmentation augment;
  Index seed = 0;
  bool no_shuffle = false;
  std::string val;
  double val_fraction = 0;
  std::optional<Index> patience;
  std::string init;
  std::vector<std::string> freeze, freeze_except;
  BatchNormMode batch_norm = BatchNormMode::sync;
  std::optional<Index> folds, fold;  ///< the fold to hold out is counted from 1
  std::string split;                 ///< the one to divide into folds; empty for the training data
  TaskSettings task;
  std::vector<Index> patch;  ///< a length for each spatial axis, or one for all
  double foreground = 1.0 / 3;
  std::string groups;
  bool splits_at_random = false;  ///< as runs of format 1 drew their `val_fraction`
  std::optional<ScoreKind> monitor;
  std::vector<double> betas;
  std::optional<double> eps;
  Index plateau_epochs = 10;
  op::Formulas formulas = op::Formulas::pytorch;
  op::ClipScope clip_scope = op::ClipScope::all;
  Exactness exactness;
  bool amsgrad = false, centered = false, decays_all = false;
  std::vector<double> milestones;  ///< in epochs
  std::optional<Index> step_size;  ///< likewise
  std::optional<double> gamma, min_lr;
  std::optional<double> ema;
  std::optional<EmaScope> ema_scope;
  std::string optimizer_path;
  Index val_every = 1;
  std::optional<Index> val_batch_size;
  bool restore_best = false;
  bool steered = false;                    ///< by a script, which goes by the validation scores
  std::vector<std::string> script_scores;  ///< the names of those that the script computes

  // These are no options, and are not stored.
  std::set<std::string> given;                          ///< the options that were set
  ModelFile model_file;                                 ///< what `model` names; `complete` reads it
  std::shared_ptr<const OptimizerFile> optimizer_file;  ///< likewise for `optimizer_path`
  Edition edition = Edition::third;
  bool is_ranked = false;  ///< against other runs, by its validation scores

  ScoreKind monitored() const { return monitor.value_or(kLoss); }
  /// Whether the moving average of the weights is what is validated.
  bool validates_average() const { return ema && ema_scope != EmaScope::final; }
  /// Whether the validation scores change how it goes on.
  bool is_steered() const {
    return patience || schedule == Schedule::plateau || restore_best || steered;
  }
  /// Whether anything is to be chosen by them.
  bool chooses() const { return is_steered() || monitor || is_ranked; }
};

/// How one launch of a run logs, saves and stops. It is free to change from launch to launch.
struct LaunchSettings {
  Index log_every = 50;
  std::optional<Index> checkpoint_steps;
  double checkpoint_seconds = 600;  ///< unless there are steps
  Index keep = 3;
  std::optional<Index> stop_at_step;
  bool overwrite = false;
  bool accept_other_start = false;
  bool accept_other_bits = false;
  std::string script;  ///< the folder in which a script answers after each epoch
};

Options options_of(TrainSettings& settings);
Options options_of(LaunchSettings& settings);

/// Reads the model, unless the settings have it. Then fills in the defaults that depend on it and
/// on other options, and refuses options that do not go together. The run in `folder` may keep an
/// imported model that it has stored. Collective.
void complete(const Group& group, TrainSettings& settings, const std::string& folder = "");

/// The file of the weights that a new run starts from. Nothing if they are to be drawn.
std::optional<std::string> initial_weights_of(const TrainSettings& settings);

/// What to tell the user after an early stop.
std::string how_to_continue(const LaunchSettings& launch);

/// With --accept-other-start, a command's answer says whether anything was left to train.
Json with_training_noted(const Json& answer, const LaunchSettings& launch, bool has_trained);

/// Those that a model or a checkpoint has stored.
TrainSettings stored_settings(const Provenance& run);

/// The text of run.toml, with paths that work from any directory.
std::string stored_form(TrainSettings settings);

}  // namespace covey
