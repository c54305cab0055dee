#pragma once

#include "base/write_guard.hpp"
#include "inference/trained_model.hpp"
#include "run/settings.hpp"

namespace covey {

/// What `covey hessian` is asked for.
struct HessianSettings {
  std::string run;  ///< a run folder, a model or a checkpoint
  bool best = false;
  DataChoice data{.preferred = {"train", "root", "val", "test"}, .takes_trained = true};
  std::string out;

  std::optional<Index> samples;
  std::vector<std::string> layers;
  Index seed = 0;

  std::optional<Index> top;
  double tolerance = 1e-4;
  Index max_steps = 1000;
  bool trace = false;
  Index trace_probes = 100;
  bool density = false;
  Index density_probes = 4;
  Index density_steps = 64;
  bool full = false;
  Exactness exactness;

  static constexpr Index kUsualBatch = 256;
  std::optional<Index> batch_size;  ///< on each rank
  LaunchSettings launch;            ///< a step is one product
  WriteGuard guard;                 ///< with the inputs that the settings do not name
  bool replaces_results = false;    ///< of another job, as a sweep does whose plan has changed
};

/// The options that shape the result, and must stay the same for a stopped job to continue.
Options result_options(HessianSettings& settings);
/// Those of one launch, except --out.
Options launch_options(HessianSettings& settings);
/// Both lists, and the data's. The run and the output file are left to the caller.
Options options_of(HessianSettings& settings);

}  // namespace covey
