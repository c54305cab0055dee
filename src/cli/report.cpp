#include "cli/commands.hpp"
#include "cli/inference.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "jobs/comparison.hpp"
#include "page/page.hpp"
#include "report/report_writing.hpp"
#include "report/run_record.hpp"
#include "run/guarding.hpp"
#include "run/run_files.hpp"
#include "run/run_folder.hpp"

namespace covey {
namespace {

Status report_command(Invocation& call) {
  InferenceArguments arguments;
  std::string out;
  bool overwrite = false;
  Interface interface = arguments.interface();
  interface.groups.front().options.front().help =
      "Score this, instead of the run's validation data";
  interface.groups.insert(
      interface.groups.begin(),
      {"Report",
       {option::text({"out", "FILE", "Where to write (default: RUN/report.html)"}, out),
        overwrite_option(overwrite)}});
  interface.required.clear();
  if (!call.parse(interface)) return Status::done;
  std::string& folder = arguments.run;
  while (folder.size() > 1 && folder.ends_with('/')) folder.pop_back();
  if (out.empty()) out = folder + run_file::kReport;

  enter_phase(Phase::loading, 0);
  const Group& world = call.world();
  std::vector<JobRecord> runs;
  world.on_chief([&] {
    DataChoice& data = arguments.data;
    if (!is_run_folder(folder)) runs = records_in(folder);
    if (!runs.empty() && !data.path.empty())
      refuse("--data is for one run, but {} holds several", folder);
    for (const Option& option : options_of(data)) {
      if (data.path.empty() && !option.get().empty()) refuse("--{} needs --data", option.name);
    }
    if (arguments.best) weights_file(folder, true);  // refuses a folder without one
    WriteGuard guard = call.guard(overwrite);
    add_run(guard, folder);
    add_data(guard, data.path, data.reading);
    guard.add_input(folder + kResultsJson);
    for (const JobRecord& run : runs) add_run(guard, folder + '/' + run.name());
    guard.claim(out, page::is_report(out));
  });
  if (world.broadcast_value(runs.empty())) {
    write_report(open_device(world, arguments.device, call.log()), arguments, out, call.log());
  } else {
    world.on_chief([&] { write_comparison(folder, runs, out); });
  }
  call.log().line("the report is {}", out);
  call.answer(Json::object({{"out", out}}));
  return Status::done;
}

}  // namespace

const Command kReport{"report", "RUN [OPTIONS]",
                      "Write the HTML report of a run, or one that compares a folder of runs",
                      "covey report runs/first", report_command};

}  // namespace covey
