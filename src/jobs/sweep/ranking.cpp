#include "jobs/sweep/ranking.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/csv.hpp"
#include "base/table.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// Nothing for NaN.
std::string cell(fmt::format_string<double&> format, double value) {
  return std::isnan(value) ? "" : fmt::format(format, value);
}

/// The columns that have something below their heading.
std::vector<Row> without_empty_columns(const std::vector<Row>& rows) {
  std::vector<Row> kept(rows.size());
  for (std::size_t column = 0; column < rows.front().size(); ++column) {
    const auto is_empty = [&](const Row& row) { return row[column].empty(); };
    if (column > 0 && std::all_of(rows.begin() + 1, rows.end(), is_empty)) continue;
    for (std::size_t i = 0; i < rows.size(); ++i) kept[i].push_back(rows[i][column]);
  }
  return kept;
}

Json value_json(const Property& value) {
  const bool is_text = value.kind == Property::Kind::text || value.kind == Property::Kind::array;
  return is_text ? Json(spelling_of(value)) : Json::parse(value.spelling);
}

std::optional<ScoreKind> monitor_among(const std::vector<PlannedRun>& runs) {
  for (const PlannedRun& run : runs) {
    if (const Property* name = run.options.find("monitor"))
      return score_called(spelling_of(*name), "monitor");
  }
  return std::nullopt;
}

/// The accuracy, if some run has one, and the loss. The columns of further scores come last.
std::vector<ScoreKind> first_columns(const std::vector<Scores>& all) {
  const std::vector<ScoreKind> basic = basic_kinds_in(all);
  return {basic.rbegin(), basic.rend()};
}

}  // namespace

Ranking::Ranking(const std::vector<PlannedRun>& runs, const std::vector<JobRecord>& records,
                 bool ranks_all) {
  for (std::size_t i = 0; i < runs.size(); ++i) entries_.push_back(entry_of(runs[i], records[i]));
  const ScoreOrder order(all_scores(), monitor_among(runs));
  shown_ = order.shown();
  const auto ranked_scores = [&](const Entry& entry) {
    return ranks_all || !entry.record->is_of_test_split() ? entry.scores : Scores();
  };
  std::ranges::stable_sort(entries_, {},
                           [&](const Entry& entry) { return order(ranked_scores(entry)); });
  for (Index rank = 1; Entry& entry : entries_) {
    if (ranked_scores(entry).exist()) entry.rank = rank++;
  }
}

std::vector<Scores> Ranking::all_scores() const {
  std::vector<Scores> all(entries_.size());
  std::ranges::transform(entries_, all.begin(), &Entry::scores);
  return all;
}

Ranking::Entry Ranking::entry_of(const PlannedRun& run, const JobRecord& record) {
  const std::string prefix = run.command == JobCommand::train ? "val_" : "";
  const double samples = record.number(prefix + "samples");
  return {&run, &record, Scores(record.json(), prefix), samples > 0 ? samples : NAN};
}

std::string Ranking::text() const {
  std::vector<Row> rows{{"rank", "run", "status"}};
  for (const ScoreKind& kind : shown_) rows[0].push_back(kind.key());
  rows[0].insert(rows[0].end(), {"train loss", "top eigenvalue", "trace", "time"});
  for (const auto& [run, record, scores, samples, rank] : entries_) {
    Row& row =
        rows.emplace_back(Row{rank ? std::to_string(*rank) : "", run->name, record->status()});
    for (const ScoreKind& kind : shown_) {
      row.push_back(std::isnan(scores[kind]) ? "" : kind.text(scores[kind]));
    }
    const double seconds = record->number("seconds");
    row.insert(row.end(),
               {cell("{:.4f}", record->number("train_loss")),
                cell("{:.5g}", record->top_eigenvalue()), cell("{:.5g}", record->number("trace")),
                std::isnan(seconds) ? "" : duration_text(seconds)});
  }
  return table_text(without_empty_columns(rows), 3);
}

std::vector<std::string> Ranking::grid_keys() const {
  std::vector<std::string> keys;
  for (const Entry& entry : entries_) {
    for (const Property& value : entry.run->grid.items) keys.push_back(value.key);
  }
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

std::string Ranking::csv() const {
  const std::vector<std::string> keys = grid_keys();
  std::vector<Scores> all = all_scores();
  for (const Entry& entry : entries_) all.emplace_back(entry.record->json(), "train_");
  const std::vector<ScoreKind> first = first_columns(all);
  std::string text = "rank,name,command,status";
  for (const ScoreKind& kind : first) text += ',' + kind.key();
  text += ",samples";
  for (const ScoreKind& kind : first) text += ',' + kind.key("train_");
  text += ",top_eigenvalue,trace,seconds,error";
  for (const std::string& key : keys) text += ",grid." + key;
  const std::vector<ScoreKind> further = further_kinds_in(all_scores());
  for (const ScoreKind& kind : further) text += ',' + csv_field(kind.key());
  for (const auto& [run, record, scores, samples, rank] : entries_) {
    Row row{rank ? std::to_string(*rank) : "", csv_field(run->name), command_text(run->command),
            record->status()};
    const auto add = [&](double value) { row.push_back(cell("{}", value)); };
    for (const ScoreKind& kind : first) add(scores[kind]);
    add(samples);
    for (const ScoreKind& kind : first) add(record->number(kind.key("train_")));
    add(record->top_eigenvalue());
    add(record->number("trace"));
    add(record->number("seconds"));
    row.push_back(csv_field(record->error()));
    for (const std::string& key : keys) {
      const Property* value = run->options.find(key);
      row.push_back(value != nullptr ? csv_field(spelling_of(*value)) : "");
    }
    for (const ScoreKind& kind : further) add(scores[kind]);
    text += fmt::format("\n{}", fmt::join(row, ","));
  }
  return text + '\n';
}

Json Ranking::json() const {
  std::vector<Json> runs;
  for (const auto& [run, record, scores, samples, rank] : entries_) {
    Json options = Json::object({});
    for (const Property& value : run->options.items) {
      options = options.with(Json::object({{value.key, value_json(value)}}));
    }
    const Json heading = Json::object(
        {{"rank", rank}, {"name", run->name}, {"command", command_text(run->command)}});
    runs.push_back(heading.with(scores.json())
                       .with(Json::object({{"options", options}}))
                       .with(record->json()));
  }
  return Json::array(runs);
}

}  // namespace covey
