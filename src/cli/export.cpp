#include "formats/export.hpp"

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/seal.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "formats/safetensors.hpp"
#include "run/guarding.hpp"
#include "run/run_folder.hpp"
#include "run/settings.hpp"

namespace covey {
namespace {

/// That of the last checkpoint, with any moving average. A run whose checkpoints are gone has none.
Json export_optimizer_state(const std::string& run, const std::string& out) {
  if (export_format_of(out) != ExportFormat::safetensors)
    refuse("--optimizer-state writes a .safetensors, not {}", out);
  const std::vector<std::string> checkpoints = checkpoints_in(run);
  Snapshot last =
      read_snapshot(checkpoints.empty() ? weights_file(run) : checkpoints.front(), Check::arrays);
  if (stored_settings(last.provenance).ema && !last.optimizer.empty()) {
    for (auto& [name, array] : last.weights) last.optimizer[name + ".average"] = std::move(array);
  }
  write_sealed(out, kExportKind, encode_safetensors(last.optimizer, {}));
  const std::vector<double>& rates = last.progress.set_rates;
  return Json::object({{"out", out},
                       {"step", last.progress.step},
                       {"epoch", last.progress.epoch},
                       {"set_rates", Json::array({rates.begin(), rates.end()})}});
}

Status export_command(Invocation& call) {
  std::string run;
  std::string out;
  bool best = false;
  bool overwrite = false;
  bool wants_state = false;
  ExportSettings settings;
  const Options options{
      option::text({"out", "FILE",
                    "An .onnx or .keras of the whole network, or a .safetensors of its weights"},
                   out),
      best_option(best),
      option::toggle("optimizer-state", "Write the last checkpoint's momenta and the like instead",
                     wants_state),
      overwrite_option(overwrite)};
  if (!call.parse({{{"Export", options + options_of(settings)}}, {"out"}, &run}))
    return Status::done;

  enter_phase(Phase::saving, 0);
  call.world().on_chief([&] {
    const ExportFormat format = export_format_of(out);
    const std::string source = weights_file(run, best);
    WriteGuard guard = call.guard(overwrite);
    add_run(guard, run);
    guard.claim(out, is_sealed(out, kExportKind));
    if (wants_state) return call.answer(export_optimizer_state(run, out));
    const auto [inputs, outputs, step, bytes, duties] = export_model(source, format, out, settings);
    call.log().fact("model", fmt::format("{}, at step {}", source, step));
    call.log().line("wrote {} ({}): {} in, {} out", out, bytes_text(static_cast<double>(bytes)),
                    inputs, outputs);
    if (!duties.empty()) call.log().line("as the run did, your code must {}", duties);
    call.answer(Json::object({{"out", out},
                              {"format", std::string(name_of(format, kExportFormatNames))},
                              {"step", step},
                              {"bytes", bytes}}));
  });
  return Status::done;
}

}  // namespace

const Command kExport{"export", "RUN --out FILE [OPTIONS]",
                      "Write a trained model as ONNX, safetensors or Keras",
                      "covey export runs/first --out first.onnx", export_command};

}  // namespace covey
