#include "data/packing/pack.hpp"

#include <fmt/ranges.h>

#include <map>

#include "base/error.hpp"
#include "cli/commands.hpp"
#include "cli/reading_progress.hpp"
#include "cluster/launch/signals.hpp"

namespace covey {
namespace {

/// Each class with its samples, in the order of the classes.
std::vector<std::pair<std::string, Index>> counts_of(const Labels& labels) {
  std::map<Index, Index> counts;
  for (Index i = 0; i < std::ssize(labels.class_names); ++i) counts[i] = 0;
  for (Index i = 0; i < std::ssize(labels.values); ++i)
    ++counts[labels.class_names.empty() ? labels.values[i] : labels.place_of(i)];
  std::vector<std::pair<std::string, Index>> named;
  named.reserve(counts.size());
  for (const auto& [label, count] : counts) {
    named.emplace_back(
        labels.class_names.empty() ? std::to_string(label) : labels.class_names[label], count);
  }
  return named;
}

std::vector<std::string> classes_of(const PackedOutline& outline) {
  std::vector<std::string> all;
  for (const PackedSplit& split : outline.splits) {
    if (!split.labels) continue;
    if (!split.labels->class_names.empty()) return split.labels->class_names;
    for (const auto& [name, count] : counts_of(*split.labels)) all.push_back(name);
  }
  return class_names_among(all);
}

std::string targets_text(const PackedSplit& split, const ValueRange& range) {
  if (range) return fmt::format("{} from {}", split.arrays.back().name, range.text());
  if (!split.labels) return "no labels";
  std::vector<std::string> counts;
  for (const auto& [name, count] : counts_of(*split.labels))
    counts.push_back(fmt::format("{}: {}", name, with_commas(count)));
  return some_of(counts);
}

void describe(const PackReport& report, const std::vector<std::string>& classes, Log& log) {
  const PackedArray& first = report.outline.splits.front().arrays.front();
  const std::string noun = sample_noun(first.sample);
  std::vector<std::string> parts;
  parts.reserve(report.outline.splits.size());
  for (const PackedSplit& split : report.outline.splits) {
    parts.push_back(counted(split.count, split.name == "root" ? noun : split.name + ' ' + noun));
  }
  log.fact("data", fmt::format("{} of {}, {} bits", fmt::join(parts, ", "),
                               shapes_text({.shape = first.sample, .sizes = first.sizes}),
                               8 * size_of(first.type)));
  if (!classes.empty())
    log.fact("classes", fmt::format("{}: {}", classes.size(), some_of(classes)));
  for (std::size_t i = 0; const PackedSplit& split : report.outline.splits) {
    log.fact(split.name == "root" ? "all" : split.name,
             fmt::format("{}; {}", range_text(report.inputs[i]),
                         targets_text(split, report.targets[i])));
    tell_how_it_was_read(report.inputs[i], log, i > 0 ? report.inputs.front() : Dataset{});
    ++i;
  }
  if (const auto padding = report.outline.padding) {
    log.fact("note",
             fmt::format("the masks are padded with {}, which counts in no loss and no score",
                         *padding));
  }
  for (const std::string& warning : report.warnings) log.warn(warning);
}

Status pack_command(Invocation& call) {
  PackSettings settings;
  if (!call.parse(
          {.groups = {{"Packing", options_of(settings)}, {"Reading", options_of(settings.reading)}},
           .required = {"out"},
           .operand = &settings.source})) {
    return Status::done;
  }
  catch_stop_signals();
  enter_phase(Phase::loading, 0);
  settings.reading.output = settings.out;
  settings.reading.progress = until_stopped(reading_progress_in(call.log()));
  const PackReport report = pack(call.world(), settings, call.guard(settings.overwrite));

  Index samples = 0;
  for (const PackedSplit& split : report.outline.splits) samples += split.count;
  const Shape shape = report.outline.splits.front().arrays.front().sample;
  const std::vector<std::string> classes = classes_of(report.outline);
  describe(report, classes, call.log());
  call.log().line("wrote {} to {}{}", counted(samples, sample_noun(shape)), settings.out,
                  skipped_text(report.skipped));
  call.answer(Json::object({{"samples", samples},
                            {"shape", Json::array({shape.begin(), shape.end()})},
                            {"classes", classes.size()},
                            {"skipped", report.skipped},
                            {"out", settings.out}}));
  return Status::done;
}

}  // namespace

const Command kPack{
    "pack", "SOURCE --out FILE.h5 [OPTIONS]",
    "Turn images, a table that names them, or any other data into one file that loads at once",
    "mpirun -n 8 covey pack photos --size 64 --out photos.h5", pack_command};

}  // namespace covey
