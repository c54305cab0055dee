#include "hessian/files.hpp"

#include <unistd.h>

#include <cerrno>
#include <sstream>

#include "base/checksum.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"
#include "cluster/launch/signals.hpp"
#include "hdf5/reading.hpp"
#include "hessian/density_plot.hpp"
#include "run/guarding.hpp"
#include "run/overwriting.hpp"

namespace covey {
namespace {

constexpr Index kFormatVersion = 1;
constexpr std::string_view kPlotKind = "plot";
constexpr std::string_view kDigestKey = "digest = ";
constexpr const char* kChecksum = "attributes_checksum";

std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::string checked_output(const HessianSettings& settings) {
  const std::string& run = settings.run;
  if (!exists(run)) refuse("cannot read {}: {}", run, system_message(errno));
  std::string out = settings.out;
  if (out.empty()) {
    out = folder_of(is_folder(run) && !run.ends_with('/') ? run + '/' : run) + "hessian.h5";
  }
  if (!lowercase(out).ends_with(".h5")) refuse("--out must end in .h5, not '{}'", out);
  return out;
}

/// The lines of `text` that `other` lacks, each after a line break and `mark`.
std::string lines_only_in(const std::string& text, const std::string& other, const char* mark) {
  std::istringstream lines(text);
  std::string only;
  for (std::string line; std::getline(lines, line);) {
    if (('\n' + other).find('\n' + line + '\n') != std::string::npos) continue;
    only += fmt::format("\n  {} {}", mark, line);
  }
  return only;
}

std::string differences(const std::string& saved, const std::string& job) {
  return lines_only_in(saved, job, "there:") + lines_only_in(job, saved, "here: ");
}

/// One that is damaged says nothing of itself, and counts as Covey's unless it is sound HDF5.
bool is_checkpoint(const std::string& path) {
  try {
    return reading_hdf5(path, [&] { return open_hdf5(path).hasAttribute("job"); });
  } catch (const Error&) {
    return true;
  }
}

Index checksum_of_counts(const Bundle& checkpoint) {
  Checksum checksum;
  for (const auto& [name, count] : checkpoint.counts) {
    if (name != "format_version") checksum.add(std::span(&count, 1));
  }
  return checksum.value();
}

/// Takes the checksum out. Earlier releases stored none.
void require_sound_counts(Bundle& checkpoint, const std::string& path) {
  const auto stored = checkpoint.counts.extract(kChecksum);
  if (stored && stored.mapped() != checksum_of_counts(checkpoint))
    refuse("{} is damaged: its attributes do not match their checksum", path);
}

/// Broadcasts a map whose values `share_value` broadcasts.
template <class Value, class Share>
void broadcast(const Group& group, std::map<std::string, Value>& map, Share share_value) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& entry : map) names.push_back(entry.first);
  group.broadcast(names);
  for (const std::string& name : names) share_value(map[name]);
}

}  // namespace

HessianFiles::HessianFiles(const Group& group, const HessianSettings& settings) : group_(group) {
  group.on_chief([&] { results_ = checked_output(settings); });
  group.broadcast(results_);
  stem_ = results_.substr(0, results_.rfind('.'));
  overwrite_ = is_still_to_overwrite(group, settings.launch.overwrite, stem_);
}

void HessianFiles::identify(const std::string& job, const std::string& digest) {
  job_ = fmt::format("{}{}\"{}\"\n", job, kDigestKey, digest);
}

// Earlier releases stored no digest.
bool HessianFiles::is_this_job(const std::string& saved) const {
  return saved == job_ || saved == job_.substr(0, job_.rfind(kDigestKey));
}

void HessianFiles::claim(const HessianSettings& settings, const SampleSet& data) const {
  group_.on_chief([&] {
    WriteGuard guard = settings.guard;
    add_run(guard, settings.run);
    add_data(guard, settings.data.path, settings.data.reading);
    guard.add_inputs(data.lead().sources);
    const std::string saved = peek_text(results_, "job");
    guard.claim(results_, !saved.empty());
    if (is_this_job(saved) && !overwrite_) return;
    if (!saved.empty() && !settings.launch.overwrite && !settings.replaces_results) {
      refuse("{} holds the results of another job. Choose another --out, or --overwrite them.{}",
             results_, differences(saved, job_));
    }
    guard.claim(checkpoint_path(), is_checkpoint(checkpoint_path()));
    if (settings.density) guard.claim(plot_path(), is_sealed(plot_path(), kPlotKind));
  });
}

std::optional<Bundle> HessianFiles::earlier_results() const {
  std::optional<Bundle> results;
  group_.on_chief([&] {
    if (!overwrite_ && is_this_job(peek_text(results_, "job"))) results = read_bundle(results_);
  });
  return share(std::move(results));
}

std::optional<Bundle> HessianFiles::checkpoint(Log& log) const {
  const std::string path = checkpoint_path();
  std::optional<Bundle> state;
  if (overwrite_) leave_if_interrupted(group_);
  group_.on_chief([&] {
    if (overwrite_) {
      unlink(path.c_str());
      // After a requeue, these would pass for the new results.
      if (is_this_job(peek_text(results_, "job"))) unlink(results_.c_str());
      mark_overwritten(stem_);
    }
    if (!exists(path)) return;
    try {
      Bundle stored = read_bundle(path);
      require_sound_counts(stored, path);
      state = std::move(stored);
    } catch (const Error& error) {
      log.warn(fmt::format("{}; starting again", error.what()));
      return;
    }
    if (state->counts["format_version"] > kFormatVersion) {
      refuse("{} is from a later release of Covey; upgrade, or use --overwrite", path);
    }
    const std::string& saved = state->texts["job"];
    if (is_this_job(saved)) return;
    refuse("{} holds unfinished work on another job. Choose another --out, or --overwrite it.{}",
           path, differences(saved, job_));
  });
  return share(std::move(state));
}

std::optional<Bundle> HessianFiles::share(std::optional<Bundle> bundle) const {
  if (!group_.broadcast_value(bundle.has_value())) return std::nullopt;
  if (!bundle) bundle.emplace();
  broadcast(group_, bundle->counts, [&](Index& count) { count = group_.broadcast_value(count); });
  broadcast(group_, bundle->integers, [&](auto& values) { group_.broadcast(values); });
  broadcast(group_, bundle->strings, [&](auto& texts) { group_.broadcast(texts); });
  broadcast(group_, bundle->numbers, [&](Numbers& numbers) {
    group_.broadcast(numbers.dims);
    group_.broadcast(numbers.values);
  });
  return bundle;
}

void HessianFiles::write(const std::string& path, Bundle& bundle) const {
  bundle.counts["format_version"] = kFormatVersion;
  bundle.texts["job"] = job_;
  write_bundle(path, bundle);
}

void HessianFiles::save_checkpoint(Bundle& state) const {
  group_.on_chief([&] {
    state.counts[kChecksum] = checksum_of_counts(state);
    write(checkpoint_path(), state);
    state.counts.erase(kChecksum);
  });
}

// The plot goes first, since the results vouch for the whole job.
void HessianFiles::save_results(Bundle& results) const {
  group_.on_chief([&] {
    if (results.numbers.contains("density")) {
      const std::string title = fmt::format("Eigenvalues of the Hessian: {}, {}",
                                            counted(results.counts.at("parameters"), "parameter"),
                                            counted(results.counts.at("samples"), "sample"));
      write_sealed(plot_path(), kPlotKind,
                   density_plot(title, results.values("density_grid"), results.values("density")));
    }
    write(results_, results);
    unlink(checkpoint_path().c_str());
  });
}

}  // namespace covey
