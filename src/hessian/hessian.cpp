#include "hessian/hessian.hpp"

#include <algorithm>

#include "base/checksum.hpp"
#include "base/memory_use.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "data/permutation.hpp"
#include "graph/freezing.hpp"
#include "hessian/findings.hpp"
#include "hessian/study_runner.hpp"
#include "kernels/transfer.hpp"

namespace covey {
namespace {

void keep_samples(SampleSet& data, Index count, Index seed) {
  if (count > data.size()) {
    refuse("--samples is {}, but the data has only {}", count, counted(data.size(), "image"));
  }
  if (count == data.size()) return;
  const Permutation order(data.size(), Subject::random(seed, Subject::samples));
  std::vector<Index> rows(count);
  for (Index i = 0; i < count; ++i) rows[i] = data.row(order(i));
  std::ranges::sort(rows);
  data.subset = std::move(rows);
}

/// The chief gathers `count` vectors to save them, and holds three copies while it writes. That
/// must not fail only when hours of products are behind it.
void check_memory(std::string_view option, Index count, Index size) {
  const double needed = 3 * sizeof(float) * static_cast<double>(count) * static_cast<double>(size);
  const double memory = usable_memory();
  if (needed < memory) return;
  refuse(
      "saving the vectors of --{} {} for {} takes {}, but the job may use {}. Ask for fewer, or "
      "choose fewer parameters with --layers.",
      option, count, counted(size, "parameter"), bytes_text(needed), bytes_text(memory));
}

/// Fills in the default question, and refuses those that a matrix of this size cannot answer.
void fit_to_size(HessianSettings& settings, Index size) {
  constexpr Index kDefaultTop = 5;
  constexpr Index kMostForFull = 16384;
  if (!settings.top && !settings.trace && !settings.density && !settings.full) {
    settings.top = std::min(kDefaultTop, size);
  }
  if (settings.top > size) {
    refuse("--top is {}, but the Hessian of {} has no more eigenvalues than that", *settings.top,
           counted(size, "parameter"));
  }
  if (settings.top) check_memory("top", *settings.top, size);
  if (settings.density) check_memory("density-steps", settings.density_steps, size);
  if (settings.full && size > kMostForFull) {
    const auto side = static_cast<double>(size);
    refuse(
        "--full is limited to {} parameters, and these {} would take {}. Choose fewer with "
        "--layers (covey summary lists their sizes), or use --top, --trace or --density.",
        with_commas(kMostForFull), with_commas(size), bytes_text(side * side * sizeof(float)));
  }
}

/// All that shapes the results, in a form that does not depend on paths, ranks or the device.
std::string identity(HessianSettings settings, Backend& backend, const TrainedModel& trained,
                     const SampleSet& data) {
  const Network network = trained.network();
  Checksum model;
  model.add(std::span<const char>(trained.description().model.text()));
  for (const Tensor& values : {network.weights, network.fixed}) {
    model.add(std::span<const float>(download<float>(backend, values)));
  }
  const std::string batch = fmt::format("batch-size = {}\n", settings.batch_size.value_or(0));
  return fmt::format("{}{}model = \"checksum {:08x}\"\ndata = \"{}, divided by {}\"\n",
                     to_toml(result_options(settings)),
                     settings.exactness || network.graph.mixes_samples() ? batch : "",
                     model.value(), fingerprint(data), data.lead().inputs.divisor);
}

/// What the results say about the matrix itself.
Bundle heading_of(const HessianProduct& hessian, const SampleSet& data) {
  Bundle bundle{.counts = {{"parameters", hessian.size()}, {"samples", data.size()}},
                .integers = {{"sample_rows", data.subset}, {"parameter_offsets", {0}}}};
  for (const HessianProduct::Segment& segment : hessian.segments()) {
    bundle.strings["parameter_names"].push_back(segment.name);
    bundle.integers["parameter_offsets"].push_back(segment.range.end);
  }
  return bundle;
}

/// Computes and writes the results, unless it is stopped first.
HessianOutcome compute(const Group& group, StudyRunner& runner, const HessianFiles& files,
                       const Bundle& heading, const LaunchSettings& launch, Log& log) {
  Bundle results = heading;
  const bool finished = runner.run(results);
  const std::optional<double> each = runner.seconds_per_product();
  if (!finished) {
    const std::string reason = stop_reason(group);
    log.line("stopped after {}{}; {} from {}", counted(runner.steps(), "product"),
             reason.empty() ? "" : " (" + reason + ")", how_to_continue(launch),
             files.checkpoint_path());
    return outcome_of(Status::stopped, heading, files.results_path(), each);
  }
  enter_phase(Phase::saving, runner.steps());
  results.counts["products"] = runner.steps();
  files.save_results(results);
  log.line("wrote {}{} after {}{}", files.results_path(),
           results.numbers.contains("density") ? " and " + files.plot_path() : "",
           counted(runner.steps(), "product"), each ? fmt::format(" of {:.3g} s", *each) : "");
  log_findings(results, log);
  return outcome_of(Status::done, results, files.results_path(), each);
}

}  // namespace

void check_hessian(HessianSettings settings, Graph graph, SampleSet data) {
  keep_samples(data, settings.samples.value_or(data.size()), settings.seed);
  train_only(graph, settings.layers);
  fit_to_size(settings, ParameterLayout(graph).trained_count());
}

HessianOutcome hessian(const Device& device, HessianSettings settings, Log& log) {
  const Group& group = device.group;
  enter_phase(Phase::loading, 0);
  HessianFiles files(group, settings);
  const TrainedModel model(device,
                           {.run = settings.run,
                            .data = settings.data,
                            .best = settings.best,
                            .exactness = settings.exactness},
                           Wanted::inputs_and_targets, log);
  settings.exactness = model.exactness();
  const Index batch = settings.batch_size.value_or(model.usual_batch(HessianSettings::kUsualBatch));
  settings.batch_size = batch;
  SampleSet data = model.load(settings.data, Wanted::inputs_and_targets, log);
  group.agree([&] { keep_samples(data, settings.samples.value_or(data.size()), settings.seed); });

  HessianProduct product(device, model.network(), model.outputs(),
                         model.description().as_taken(data),
                         {settings.layers, batch, settings.exactness});
  group.agree([&] { fit_to_size(settings, product.size()); });
  const std::string contents = digest(group, data);
  group.on_chief(
      [&] { files.identify(identity(settings, *device.backend, model, data), contents); });
  files.claim(settings, data);
  log.fact("hessian", fmt::format("{}, over {}", counted(product.size(), "parameter"),
                                  counted(data.size(), "sample")));
  product.tell_of_parts(log);

  if (const std::optional<Bundle> earlier = files.earlier_results()) {
    log.line("{} is already finished; use --overwrite to compute it again", files.results_path());
    log_findings(*earlier, log);
    return outcome_of(Status::done, *earlier, files.results_path(), std::nullopt);
  }
  StudyRunner runner(group, product, settings, files, log);
  return compute(group, runner, files, heading_of(product, data), settings.launch, log);
}

}  // namespace covey
