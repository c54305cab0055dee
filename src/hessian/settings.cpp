#include "hessian/settings.hpp"

#include "run/run_folder.hpp"

#include <algorithm>

namespace covey {

using namespace option;

Options result_options(HessianSettings& s) {
  constexpr Index kMostVectors = 1000;
  const Options own{
      whole({"top", "K", "The K largest eigenvalues (default: 5, if nothing else is asked for)"},
            s.top, 1, kMostVectors),
      real({"tolerance", "X", "Of an eigenvector's residual, relative to its eigenvalue"},
           s.tolerance, {0, 1}),
      whole({"max-steps", "N", "Lanczos steps after which --top gives up"}, s.max_steps, 1),
      toggle("trace", "Estimate the trace, in total and for each layer", s.trace),
      whole({"trace-probes", "N", "Random vectors for that"}, s.trace_probes, 2),
      toggle("density", "Estimate the density of eigenvalues, and plot it", s.density),
      whole({"density-probes", "N", "Random vectors for that"}, s.density_probes, 1),
      whole({"density-steps", "N", "Lanczos steps from each"}, s.density_steps, 1, kMostVectors),
      toggle("full", "The whole matrix, for up to 16,384 parameters", s.full),
      list({"layers", "LAYERS", "Only these layers' parameters (default: all that are trainable)"},
           s.layers),
      whole({"samples", "N", "Only a random N of the samples"}, s.samples, 1),
      whole({"seed", "N", "For that choice and the random vectors"}, s.seed, 0,
            std::numeric_limits<Index>::max()),
  };
  return own + options_of(s.exactness);
}

Options launch_options(HessianSettings& s) {
  const Options training = options_of(s.launch);
  const auto as_in_training = [&](const std::string& name, const std::string& help) {
    Option option = *std::ranges::find(training, name, &Option::name);
    option.help = help;
    return option;
  };
  return {
      whole(
          {"batch-size", "N",
           "Samples at a time, on each rank (default: 256, or the run's if the model mixes them)"},
          s.batch_size, 1),
      best_option(s.best),
      as_in_training("checkpoint-every", "Save this often; a step is one product"),
      as_in_training("stop-at-step", "Save after this many products and exit with 75"),
      as_in_training("overwrite", "Discard earlier work for --out and start again"),
  };
}

Options options_of(HessianSettings& settings) {
  return options_of(settings.data) + result_options(settings) + launch_options(settings);
}

}  // namespace covey
