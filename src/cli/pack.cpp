#include "data/packing/pack.hpp"

#include <fmt/ranges.h>

#include "cli/commands.hpp"
#include "cli/reading_progress.hpp"

namespace covey {
namespace {

void describe(const PackReport& report, Log& log) {
  constexpr std::size_t kShown = 10;
  std::vector<std::string> parts;
  parts.reserve(report.splits.size());
  for (const auto& [name, count] : report.splits) {
    parts.push_back(counted(count, name == "root" ? "image" : name + " image"));
  }
  log.fact("data",
           fmt::format("{} of {}, {} bits", fmt::join(parts, ", "),
                       shape_text(shape_of(report.form.shape)), 8 * size_of(report.form.type)));
  const std::span classes(report.classes);
  log.fact("classes",
           classes.empty()
               ? "none"
               : fmt::format("{}: {}{}", classes.size(),
                             fmt::join(classes.first(std::min(kShown, classes.size())), ", "),
                             classes.size() > kShown ? ", ..." : ""));
}

Status pack_command(Invocation& call) {
  PackSettings settings;
  if (!call.parse(
          {.groups = {{"Packing", options_of(settings)}, {"Arrays", options_of(settings.reading)}},
           .required = {"out"},
           .operand = &settings.source})) {
    return Status::done;
  }
  catch_stop_signals();
  enter_phase(Phase::loading, 0);
  const PackReport report = pack(call.world(), settings, reading_progress_in(call.log()));

  Index samples = 0;
  for (const auto& [name, count] : report.splits) samples += count;
  describe(report, call.log());
  call.log().line("wrote {} to {}{}", counted(samples, "image"), settings.out,
                  skipped_text(report.skipped));
  const auto [height, width, channels, depth] = report.form.shape;
  call.answer(Json::object({{"samples", samples},
                            {"shape", Json::array({height, width, channels})},
                            {"classes", report.classes.size()},
                            {"skipped", report.skipped},
                            {"out", settings.out}}));
  return Status::done;
}

}  // namespace

const Command kPack{"pack", "SOURCE --out FILE.h5 [OPTIONS]",
                    "Turn a folder of images, or arrays in any supported form, into one data file",
                    "mpirun -n 8 covey pack photos --size 64 --out photos.h5", pack_command};

}  // namespace covey
