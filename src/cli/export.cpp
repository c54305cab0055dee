#include "formats/export.hpp"

#include <fmt/ranges.h>

#include "base/seal.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "run/guarding.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

Status export_command(Invocation& call) {
  std::string run;
  std::string out;
  bool best = false;
  bool overwrite = false;
  ExportSettings settings;
  const Options options{
      option::text({"out", "FILE",
                    "An .onnx or .keras of the whole network, or a .safetensors of its weights"},
                   out),
      best_option(best), overwrite_option(overwrite)};
  if (!call.parse({{{"Export", options + options_of(settings)}}, {"out"}, &run}))
    return Status::done;

  enter_phase(Phase::saving, 0);
  call.world().on_chief([&] {
    const ExportFormat format = export_format_of(out);
    const std::string source = weights_file(run, best);
    WriteGuard guard = call.guard(overwrite);
    add_run(guard, run);
    guard.claim(out, is_sealed(out, kExportKind));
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
