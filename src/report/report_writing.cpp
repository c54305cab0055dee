#include "report/report_writing.hpp"

#include "base/files.hpp"
#include "cluster/watchdog/watchdog.hpp"
#include "page/page.hpp"
#include "report/run_record.hpp"
#include "report/scoring.hpp"
#include "run/run_files.hpp"

namespace covey {
namespace {

void store(const Scorecard& card, const std::string& folder) {
  write_atomically(folder + run_file::kScorecard, card.json().text() + '\n');
}

/// With `keep`, the scores are stored too, so that the next report needs no data.
void write_page(const Group& group, const std::string& folder, const CardOrExcuse& scores,
                const std::string& out, bool keep) {
  enter_phase(Phase::saving, 0);
  group.on_chief([&] {
    RunRecord record = read_run_record(folder);
    // Without a journal, the last checkpoint may be past the last logged step.
    if (scores.card) record.history.step = std::max(record.history.step, scores.card->step);
    write_atomically(out, run_page(title_of(folder), record, scores));
    if (keep && scores.card) store(*scores.card, folder);
  });
}

}  // namespace

void write_report(const Device& device, const Inference& request, const std::string& out,
                  Log& log) {
  const std::string& folder = request.run;
  const bool own_data = request.data.path.empty();
  const CardOrExcuse scores =
      own_data ? latest_card(device, request, nullptr, log) : card_on(device, request, log);
  // With another `out` the folder is only read.
  write_page(device.group, folder, scores, out,
             own_data && !request.best && out == folder + run_file::kReport);
}

void supply_missing_report(const Device& device, const Problem& problem, const std::string& folder,
                           Index batch_size, Log& log) {
  const std::string out = folder + run_file::kReport;
  if (device.group.broadcast_value(exists(out))) return;
  try_report(device.group, folder, log, [&] {
    const CardOrExcuse scores =
        latest_card(device, {.run = folder, .batch_size = batch_size}, &problem, log);
    write_page(device.group, folder, scores, out, true);
  });
}

void ClosingReport::validated(const Progress& progress, const Evaluation* evaluation) {
  if (evaluation == nullptr) return;
  scorer_ = evaluation->scorer;
  scored_step_ = progress.step;
}

void ClosingReport::write(const Progress& progress) {
  enter_phase(Phase::saving, progress.step);
  try_report(group_, folder_, log_, [&] {
    const std::unique_ptr<Scorecard> card = scorer_ ? scorer_->card(group_) : nullptr;
    checkpointer_.with_folder([&](const RunFolder& run) {
      const std::string& folder = run.held_path();
      if (card) {
        card->step = scored_step_;
        store(*card, folder);
      }
      CardOrExcuse scores{read_scorecard(folder)};
      if (!scores.card && !problem_.outputs().have_roles())
        scores.excuse = problem_.validation ? kNotScored : kNoValidation;
      write_atomically(folder + run_file::kReport,
                       run_page(title_of(folder), read_run_record(folder), scores));
    });
  });
}

void try_report(const Group& group, const std::string& folder, Log& log,
                const std::function<void()>& write) {
  const std::string path = folder + run_file::kReport;
  try {
    group.on_chief([&] { WriteGuard().claim(path, page::is_report(path)); });
    write();
    log.line("the report is {}", path);
  } catch (const AgreedError& error) {
    log.warn(fmt::format("no report was written: {}; covey report tries again", error.what()));
  }
}

}  // namespace covey
