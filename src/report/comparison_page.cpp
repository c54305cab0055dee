#include "report/comparison_page.hpp"

#include <algorithm>
#include <cctype>
#include <functional>
#include <map>
#include <span>

#include "base/spread.hpp"
#include "base/text.hpp"
#include "page/page.hpp"
#include "page/style.hpp"
#include "report/score_display.hpp"

namespace covey {
namespace {

using Epoch = History::Epoch;
using Runs = std::span<const ComparedRun>;

constexpr std::size_t kMostRows = 1000;

bool is_finished(const ComparedRun& run) { return run.status == RunStatus::finished; }
bool is_ranked(const ComparedRun& run) {
  return is_finished(run) && run.scores.exist() && run.may_rank;
}

ScoreOrder order_of(Runs runs) {
  std::vector<Scores> all;
  std::optional<ScoreKind> monitor;
  for (const ComparedRun& run : runs) {
    all.push_back(run.scores);
    if (!monitor) monitor = run.training.monitor;
  }
  return {all, monitor};
}

RunStatus status_of(Runs runs) {
  const auto has_ended = [](const ComparedRun& run) {
    return is_finished(run) || run.status == RunStatus::diverged;
  };
  if (std::ranges::count(runs, RunStatus::failed, &ComparedRun::status) > 0)
    return RunStatus::failed;
  if (!std::ranges::all_of(runs, has_ended)) return RunStatus::unfinished;
  return std::ranges::any_of(runs, is_finished) ? RunStatus::finished : RunStatus::diverged;
}

/// "3 finished, 1 diverged"
std::string census(Runs runs) {
  std::map<std::string, Index> counts;
  for (const ComparedRun& run : runs) ++counts[status_text(run.status)];
  std::string text;
  for (const auto& [status, count] : counts) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", with_commas(count), status);
  }
  return text;
}

std::string value_of(const ComparedRun& run, const std::string& option) {
  const auto found = std::ranges::find(run.training.settings, option, &page::Setting::name);
  return found == run.training.settings.end() ? "" : found->value;
}

/// The settings of the runs that train, by whether all of them agree.
struct Options {
  std::vector<page::Setting> shared;
  std::vector<std::string> varied;

  explicit Options(Runs runs) {
    std::vector<std::string> seen;
    for (const ComparedRun& run : runs) {
      for (const page::Setting& setting : run.training.settings) {
        if (std::ranges::count(seen, setting.name) > 0) continue;
        seen.push_back(setting.name);
        const auto agrees = [&](const ComparedRun& other) {
          return other.training.settings.empty() || value_of(other, setting.name) == setting.value;
        };
        if (std::ranges::all_of(runs, agrees)) {
          shared.push_back(setting);
        } else {
          varied.push_back(setting.name);
        }
      }
    }
  }
};

/// The first runs that have curves. A run's place among them is its colour.
std::vector<const ComparedRun*> drawn_of(Runs runs) {
  std::vector<const ComparedRun*> drawn;
  for (const ComparedRun& run : runs) {
    if (drawn.size() < kColours && !run.training.history.epochs.empty()) drawn.push_back(&run);
  }
  return drawn;
}

Markup link_to(const ComparedRun& run) {
  if (!run.training.has_report) return page::name(run.name);
  std::string address;
  for (const unsigned char c : run.name) {
    const bool is_plain = std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    address += is_plain ? std::string(1, static_cast<char>(c)) : fmt::format("%{:02X}", c);
  }
  return markup("<a href='{}/report.html'>{}</a>", address, page::name(run.name));
}

struct Column {
  std::string title;
  std::function<std::string(const ComparedRun&)> cell;  ///< empty for a run without that value
};

Column column(const std::string& title, double ComparedRun::* value,
              const std::function<std::string(double)>& text) {
  return {title,
          [=](const ComparedRun& run) { return std::isnan(run.*value) ? "" : text(run.*value); }};
}

/// Those that some run has a value for.
std::vector<Column> columns_of(Runs runs, const ScoreOrder& order,
                               const std::vector<std::string>& options) {
  const auto curvature = [](double value) { return fmt::format("{:.5g}", value); };
  const auto train_loss = [](const ComparedRun& run) {
    const auto& epochs = run.training.history.epochs;
    return epochs.empty() ? "" : shown(kLoss, epochs.back().train[kLoss]);
  };
  std::vector<Column> columns;
  for (const ScoreKind& kind : order.shown()) {
    columns.push_back({kind.full_title(), [kind](const ComparedRun& run) {
                         return std::isnan(run.scores[kind]) ? "" : shown(kind, run.scores[kind]);
                       }});
  }
  columns.insert(columns.end(), {{"training loss", train_loss},
                                 column("top eigenvalue", &ComparedRun::top_eigenvalue, curvature),
                                 column("trace", &ComparedRun::trace, curvature),
                                 column("time", &ComparedRun::seconds, duration_text)});
  for (const std::string& option : options) {
    columns.push_back({option, [option](const ComparedRun& run) {
                         const std::string value = value_of(run, option);
                         return value.substr(value.rfind('/') + 1);
                       }});
  }
  std::erase_if(columns, [&](const Column& one) {
    return std::ranges::all_of(runs, [&](const ComparedRun& run) { return one.cell(run).empty(); });
  });
  return columns;
}

Markup run_table(Runs runs, const ScoreOrder& order, const std::vector<std::string>& options) {
  const std::vector<Column> columns = columns_of(runs, order, options);
  const std::vector<const ComparedRun*> drawn = drawn_of(runs);
  Markup head = markup("<th class='left'>run");
  for (const Column& one : columns) head += markup("<th>{}", one.title);
  Markup rows;
  for (const ComparedRun& run : runs.first(std::min(runs.size(), kMostRows))) {
    const std::size_t colour = std::ranges::find(drawn, &run) - drawn.begin();
    rows +=
        markup("<tr><th>{}{} {}",
               colour < drawn.size() ? page::swatch(colour) : markup("<i class='swatch none'></i>"),
               link_to(run), is_finished(run) ? Markup() : page::badge(status_text(run.status)));
    for (const Column& one : columns) rows += markup("<td>{}", page::name(one.cell(run)));
    rows += markup("</tr>\n");
  }
  return markup("<div class='card'>{}</div>\n", page::table("runs", head, rows));
}

Markup errors(Runs runs) {
  constexpr Index kMostErrors = 5;
  Markup all;
  for (Index count = 0; const ComparedRun& run : runs) {
    const bool needs_words = !run.error.empty() && run.status != RunStatus::diverged;
    if (needs_words && count++ < kMostErrors) all += page::notice(run.name + ": " + run.error);
  }
  return all;
}

Markup curves(Runs runs, const ScoreOrder& order) {
  const std::vector<const ComparedRun*> drawn = drawn_of(runs);
  const auto series = [&](Scores Epoch::* split, const ScoreKind& kind) {
    std::vector<Chart::Series> all;
    all.reserve(drawn.size());
    for (const ComparedRun* run : drawn) {
      all.push_back({run->name, run->training.history.curve(split, kind), all.size()});
    }
    return all;
  };
  std::vector<Markup> cards;
  const auto add = [&](const std::string& title, Scores Epoch::* split, const ScoreKind& kind) {
    const Chart::Axis x{"epoch", Chart::Scale::whole};
    cards.push_back(page::card(score_chart(kind, title_of(kind, title), x, series(split, kind)),
                               page::Legend::hidden));
  };
  const auto is_tested = [](const ComparedRun* run) {
    return run->training.history.scored_on == "test";
  };
  const char* split = std::ranges::all_of(drawn, is_tested) ? "Test" : "Validation";
  for (const ScoreKind& kind : order.shown()) add(split, &Epoch::validation, kind);
  add("Training", &Epoch::train, kLoss);
  const Markup charts = page::cards(cards);
  if (charts.empty()) return {};
  return markup("{}{}", page::legend(series(&Epoch::train, kLoss)), charts);
}

Markup table_and_curves(Runs runs, const ScoreOrder& order, const std::string& title,
                        const std::string& note, const std::vector<std::string>& options) {
  const std::string cut = runs.size() > kMostRows
                              ? fmt::format(" These are the first {}.", with_commas(kMostRows))
                              : "";
  Markup all = page::section(
      "table", title,
      markup("<p>{}{}</p>{}{}", note, cut, run_table(runs, order, options), errors(runs)));
  return all += page::section("curves", "Curves", curves(runs, order));
}

enum class Extreme : bool { lowest, highest };

Markup extreme_tile(Runs runs, const ScoreKind& kind, Extreme extreme) {
  const ComparedRun& run = *std::ranges::min_element(runs, {}, [&](const ComparedRun& each) {
    return (extreme == Extreme::highest ? -1 : 1) * each.scores[kind];
  });
  return page::tile(title_of(kind, extreme == Extreme::highest ? "Highest" : "Lowest"),
                    shown(kind, run.scores[kind]), run.name);
}

Markup spread_tiles(Runs folds) {
  const std::vector<ScoreKind> kinds = order_of(folds).shown();
  Markup tiles;
  for (const ScoreKind& kind : kinds) {
    std::vector<double> values;
    for (const ComparedRun& fold : folds) values.push_back(fold.scores[kind]);
    const Spread spread = spread_of(values);
    tiles += page::tile(title_of(kind, "Mean"), shown(kind, spread.mean),
                        "standard deviation " + shown(kind, spread.deviation));
  }
  tiles += extreme_tile(folds, kinds.front(), Extreme::lowest);
  return tiles += extreme_tile(folds, kinds.front(), Extreme::highest);
}

}  // namespace

std::string sweep_page(const std::string& name, std::vector<ComparedRun> runs) {
  const ScoreOrder order = order_of(runs);
  std::ranges::stable_sort(runs, {}, [&](const ComparedRun& run) {
    return order(is_ranked(run) ? run.scores : Scores());
  });
  const Runs ranked = Runs(runs).first(std::ranges::count_if(runs, is_ranked));
  Markup tiles;
  for (const ScoreKind& kind : order.shown()) {
    if (ranked.empty() || !ranked.front().scores.has(kind)) continue;
    tiles += extreme_tile(
        ranked, kind, kind.scale == ScoreKind::Scale::error ? Extreme::lowest : Extreme::highest);
  }
  tiles += page::tile("Runs", with_commas(std::ssize(runs)), census(runs));
  const Options options(runs);
  Markup body = markup("<dl class='tiles'>{}</dl>\n", tiles);
  body += table_and_curves(
      runs, order, "Runs",
      fmt::format(
          "The finished ones by {}, on the data that they were scored on after the last epoch or "
          "in an eval, with the settings in which they differ.",
          order.first().full_title()),
      options.varied);
  body += page::section("settings", "Shared settings", page::settings(options.shared));
  return page::document({"Comparison of runs", name, status_text(status_of(runs)), ""}, body);
}

std::string folds_page(const std::string& name, const std::vector<ComparedRun>& folds,
                       const Scorecard* pooled) {
  const bool complete = std::ranges::all_of(folds, is_ranked);
  Markup body = complete ? markup("<dl class='tiles'>{}</dl>\n", spread_tiles(folds))
                         : page::notice(
                               "Means and detailed scores are left out until every fold "
                               "is finished, since those of the rest might flatter.");
  body += table_and_curves(folds, order_of(folds), "Folds",
                           "Each is scored on the samples that it held out.", {});
  if (complete && pooled != nullptr) body += pooled->sections("the fold that never saw each");
  body += page::section("settings", "Settings", page::settings(Options(folds).shared));
  const RunStatus status = status_of(folds);
  return page::document(
      {"Cross-validation", name,
       status_text(complete || status != RunStatus::finished ? status : RunStatus::failed),
       fmt::format("{}: {}", counted(std::ssize(folds), "fold"), census(folds))},
      body);
}

}  // namespace covey
