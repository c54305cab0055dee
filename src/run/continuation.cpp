#include "run/continuation.hpp"

#include "base/error.hpp"
#include "base/text.hpp"
#include "formats/safetensors.hpp"
#include "run/optimizer_file.hpp"
#include "run/optimizer_settings.hpp"

namespace covey {
namespace {

/// After PyTorch's names for the optimisers' state.
const char* slot_suffix(op::Slot slot, op::Optimizer optimizer) {
  using enum op::Optimizer;
  const bool has_mean = op::UpdateRule{optimizer}.has_mean();
  switch (slot) {
    case op::Slot::momentum: return has_mean ? ".exp_avg" : ".momentum_buffer";
    case op::Slot::square:
      return has_mean ? ".exp_avg_sq" : optimizer == adagrad ? ".sum" : ".square_avg";
    case op::Slot::extra:
      return has_mean ? ".max_exp_avg_sq" : optimizer == adadelta ? ".acc_delta" : ".grad_avg";
    case op::Slot::average: break;
  }
  return ".average";
}

/// Of the weights that are trained, where the model's are their average.
constexpr const char* kUnaveraged = ".unaveraged";

TrainSettings settings_in(const Snapshot& snapshot) { return stored_settings(snapshot.provenance); }

/// The options that decide which samples are trained on and scored, and how their targets are held.
auto held_out_by(const TrainSettings& s) {
  const Index seed = s.val_fraction > 0 || s.folds ? s.seed : 0;
  return std::tuple(s.val.empty(), s.val_fraction, s.split, s.folds, s.fold, seed,
                    s.splits_at_random, s.groups, s.task.loss, s.task.losses, s.task.ignored,
                    s.reading.sample_weights.empty());
}

template <class Member>
bool have_same(const Snapshot& one, const Snapshot& other, Member member) {
  return std::ranges::equal(one.description.inputs, other.description.inputs, {}, member, member);
}

/// Makes the options that name files equal exactly when the files' contents are.
void compare_by_contents(const Snapshot& before, const Snapshot& now, TrainSettings& was,
                         TrainSettings& is) {
  const auto compare = [](std::string& old_path, std::string& new_path,
                          const std::string& old_contents, const std::string& new_contents) {
    if (old_contents == new_contents) {
      old_path = new_path;
    } else {
      old_path += fmt::format(" ({})", old_contents);
      new_path += fmt::format(" ({})", new_contents);
    }
  };
  // What changes the inputs' mean and deviation is named by itself.
  const bool has_other_moments =
      was.task.standardize != is.task.standardize || was.mean != is.mean ||
      was.deviation != is.deviation || was.reading.pixel_scale != is.reading.pixel_scale ||
      was.reading.pixel_scales != is.reading.pixel_scales || was.init.empty() != is.init.empty() ||
      (is.task.standardize && !have_same(before, now, &InputDescription::shape));
  const bool same_model =
      same_definition(before.description.model, now.description.model) &&
      (has_other_moments || have_same(before, now, &InputDescription::normalization));
  compare(was.model, is.model, "as it was", same_model ? "as it was" : "with other layers");
  if (held_out_by(was) != held_out_by(is)) {
    was.data = is.data;  // the fingerprints differ for a reason that is named already
    return;
  }
  const Provenance& a = before.provenance;
  const Provenance& b = now.provenance;
  const auto whole = [&](const std::string& fingerprint, const std::string& digest) {
    return a.train_digest.empty() ? fingerprint : fingerprint + digest;
  };
  const auto validation = [&](const Provenance& p) {
    return whole(p.validation_data, p.validation_digest);
  };
  const auto contents = [&](const Provenance& p) {
    const bool has_both = is.val.empty() && !p.validation_data.empty();
    return whole(p.train_data, p.train_digest) + (has_both ? "; " + validation(p) : "");
  };
  compare(was.data, is.data, contents(a), contents(b));
  if (!is.val.empty()) compare(was.val, is.val, validation(a), validation(b));
  // The same samples may now lie under other names or in another layout.
  if (was.data == is.data && was.val == is.val) {
    const ReadOptions old = std::exchange(was.reading, is.reading);
    was.reading.pixel_scale = old.pixel_scale;
    was.reading.pixel_scales = old.pixel_scales;
  }
}

}  // namespace

Snapshot to_snapshot(Snapshot heading, const ParameterLayout& layout, const Progress& progress,
                     FlatState state) {
  heading.progress = progress;
  const op::Optimizer optimizer = settings_in(heading).optimizer;
  // Each vector is released as soon as it is copied, to keep the peak low.
  const auto released = [&](std::vector<float>& flat, const char* suffix) {
    return layout.to_arrays(std::exchange(flat, {}), suffix);
  };
  std::vector<float>& average = state.slots[op::Slot::average];
  if (!average.empty()) heading.optimizer = released(state.parameters, kUnaveraged);
  heading.weights = released(average.empty() ? state.parameters : average, "");
  for (const op::Slot slot : op::kSlots)
    heading.optimizer.merge(released(state.slots[slot], slot_suffix(slot, optimizer)));
  return heading;
}

FlatState from_snapshot(const Snapshot& snapshot, const ParameterLayout& layout,
                        const TrainSettings& settings) {
  const std::vector<op::Slot> slots = optimization_of(settings).slots();
  if (!slots.empty() && snapshot.optimizer.empty()) {
    refuse(
        "the run's checkpoints are gone, and with them the optimiser's state; to go on from its "
        "weights, give it as --init to a new --out");
  }
  const auto flat = [&](const NamedArrays& arrays, Index size, const char* suffix) {
    std::vector<float> values(size);
    layout.from_arrays(arrays, "the checkpoint", values, suffix);
    return values;
  };
  FlatState state{flat(snapshot.weights, layout.size(), "")};
  for (const op::Slot slot : slots) {
    state.slots[slot] =
        slot == op::Slot::average
            ? std::exchange(state.parameters, flat(snapshot.optimizer, layout.size(), kUnaveraged))
            : flat(snapshot.optimizer, layout.trained().size(),
                   slot_suffix(slot, settings.optimizer));
  }
  return state;
}

SlotValues starting_slots(const ParameterLayout& layout, const TrainSettings& settings) {
  SlotValues slots;
  if (!settings.optimizer_file) {
    if (settings.optimizer == op::Optimizer::adagrad && settings.formulas == op::Formulas::keras)
      slots[op::Slot::square].assign(layout.trained().size(), 0.1F);
    return slots;
  }
  NamedArrays given = read_safetensors(settings.optimizer_path).arrays;
  for (const op::Slot slot : optimization_of(settings).slots()) {
    const char* suffix = slot_suffix(slot, settings.optimizer);
    slots[slot].resize(slot == op::Slot::average ? layout.size() : layout.trained().size());
    NamedArrays arrays = layout.to_arrays(slots[slot], suffix);
    for (auto& [name, array] : arrays) {
      if (!given.contains(name)) continue;
      if (given[name].values.size() != array.values.size())
        refuse("the optimiser's {} has another size than its parameter", name);
      array.values = std::move(given[name].values);
    }
    layout.from_arrays(arrays, "the optimiser's state", slots[slot], suffix);
  }
  return slots;
}

void check_optimizer_file(const Snapshot& before, const TrainSettings& settings,
                          const std::string& folder) {
  if (!settings.optimizer_file) return;
  const std::string& was = before.provenance.optimizer_digest;
  const std::string is = settings.optimizer_file->digest(before.progress);
  if (was == is) return;
  const bool has_same_groups = was.starts_with(is.substr(0, is.find(' ')));
  refuse(
      "{} holds a run {}. Restore that to continue it, choose another --out, or discard it with "
      "--overwrite.",
      folder,
      has_same_groups
          ? fmt::format("whose schedule gave other rates in its first {}",
                        counted(before.progress.step, "step"))
          : "whose optimiser had other groups, other settings or another state to start from");
}

void pass_over_what_is_settled(TrainSettings& was, TrainSettings& is) {
  was.reading.accepted = is.reading.accepted;
  was.script_scores = is.script_scores;
  was.task.keeps_head = is.task.keeps_head;
  // These count by their contents.
  if (!was.optimizer_path.empty() && !is.optimizer_path.empty())
    was.optimizer_path = is.optimizer_path;
  // Python used to name the loss that keeps the head.
  if (was.edition == Edition::first && is.task.keeps_head && !is.task.loss)
    is.task.loss = was.task.loss;
}

bool starts_otherwise(const Provenance& before, const std::string& start) {
  return !before.start.empty() && !start.empty() && before.start != start;
}

void refuse_other_start(const TrainSettings& settings, const std::string& folder) {
  refuse(
      "{} started from other weights than {} has now. Choose another --out, start again with "
      "--overwrite, or go on from the run's own weights with --accept-other-start.",
      folder, settings.init.empty() ? "--model " + settings.model : "--init " + settings.init);
}

Index check_continuation(const Snapshot& before, const Snapshot& now, const std::string& folder) {
  TrainSettings was = settings_in(before);
  TrainSettings is = settings_in(now);
  const Index epochs = was.epochs;
  was.epochs = std::max(was.epochs, is.epochs);
  pass_over_what_is_settled(was, is);
  const std::string& start = before.provenance.start;
  if (!start.empty() && start == now.provenance.start && was.init.empty() == is.init.empty())
    was.init = is.init;  // they have only moved
  compare_by_contents(before, now, was, is);

  const Options old_options = options_of(was);
  const Options new_options = options_of(is);
  const auto shown = [](const Option& option) {
    return option.get().empty() ? "not given" : option.get();
  };
  std::string changes;
  for (std::size_t i = 0; i < old_options.size(); ++i) {
    if (old_options[i].get() == new_options[i].get()) continue;
    changes += fmt::format("\n  --{} was {} and is now {}", old_options[i].name,
                           shown(old_options[i]), shown(new_options[i]));
  }
  if (!changes.empty()) {
    refuse(
        "{} holds a run with other settings:{}\nRestore them to continue it, choose another --out, "
        "or "
        "discard it with --overwrite.",
        folder, changes);
  }
  return epochs;
}

bool is_finished(const Progress& progress, const TrainSettings& settings) {
  return progress.is_ended || progress.epoch >= settings.epochs ||
         (settings.patience && progress.epoch - progress.best_epoch >= *settings.patience);
}

}  // namespace covey
