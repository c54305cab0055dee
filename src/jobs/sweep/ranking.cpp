#include "jobs/sweep/ranking.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/table.hpp"
#include "base/text.hpp"
#include "objective/predictions.hpp"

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

Json value_json(const Toml& value) {
  const bool is_text = value.kind == Toml::Kind::text || value.kind == Toml::Kind::array;
  return is_text ? Json(spelling_of(value)) : Json::parse(value.spelling);
}

}  // namespace

Ranking::Ranking(const std::vector<PlannedRun>& runs, const std::vector<JobRecord>& records) {
  for (std::size_t i = 0; i < runs.size(); ++i) entries_.push_back(entry_of(runs[i], records[i]));
  const auto unscored = std::ranges::stable_partition(
      entries_, [](const Entry& entry) { return !std::isnan(entry.accuracy + entry.loss); });
  std::ranges::stable_sort(entries_.begin(), unscored.begin(), {}, [](const Entry& entry) {
    return std::pair(-entry.accuracy, entry.loss);
  });
  for (Index i = 0; i < unscored.begin() - entries_.begin(); ++i) entries_[i].rank = i + 1;
}

Ranking::Entry Ranking::entry_of(const PlannedRun& run, const JobRecord& record) {
  const std::string prefix = run.command == "train" ? "val_" : "";
  const double samples = record.number(prefix + "samples");
  return {&run, &record, record.number(prefix + "accuracy"), record.number(prefix + "loss"),
          samples > 0 ? samples : NAN};
}

std::string Ranking::text() const {
  std::vector<Row> rows{{"rank", "run", "status", "accuracy", "loss", "train loss",
                         "top eigenvalue", "trace", "time"}};
  for (const auto& [run, record, accuracy, loss, samples, rank] : entries_) {
    const double seconds = record->number("seconds");
    rows.push_back({rank ? std::to_string(*rank) : "", run->name, record->status(),
                    cell("{:.2f}%", 100 * accuracy), cell("{:.4f}", loss),
                    cell("{:.4f}", record->number("train_loss")),
                    cell("{:.5g}", record->top_eigenvalue()),
                    cell("{:.5g}", record->number("trace")),
                    std::isnan(seconds) ? "" : duration_text(seconds)});
  }
  return table_text(without_empty_columns(rows), 3);
}

std::vector<std::string> Ranking::grid_keys() const {
  std::vector<std::string> keys;
  for (const Entry& entry : entries_) {
    for (const Toml& value : entry.run->grid.items) keys.push_back(value.key);
  }
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

std::string Ranking::csv() const {
  const std::vector<std::string> keys = grid_keys();
  std::string text =
      "rank,name,command,status,accuracy,loss,samples,train_accuracy,train_loss,top_eigenvalue,"
      "trace,seconds,error";
  for (const std::string& key : keys) text += ",grid." + key;
  for (const auto& [run, record, accuracy, loss, samples, rank] : entries_) {
    Row row{rank ? std::to_string(*rank) : "", csv_field(run->name), run->command,
            record->status()};
    for (const double value :
         {accuracy, loss, samples, record->number("train_accuracy"), record->number("train_loss"),
          record->top_eigenvalue(), record->number("trace"), record->number("seconds")}) {
      row.push_back(cell("{}", value));
    }
    row.push_back(csv_field(record->error()));
    for (const std::string& key : keys) {
      const Toml* value = run->options.find(key);
      row.push_back(value != nullptr ? csv_field(spelling_of(*value)) : "");
    }
    text += fmt::format("\n{}", fmt::join(row, ","));
  }
  return text + '\n';
}

Json Ranking::json() const {
  std::vector<Json> runs;
  for (const auto& [run, record, accuracy, loss, samples, rank] : entries_) {
    Json options = Json::object({});
    for (const Toml& value : run->options.items) {
      options = options.with(Json::object({{value.key, value_json(value)}}));
    }
    const Json heading = Json::object({{"rank", rank},
                                       {"name", run->name},
                                       {"command", run->command},
                                       {"accuracy", accuracy},
                                       {"loss", loss},
                                       {"options", options}});
    runs.push_back(heading.with(record->json()));
  }
  return Json::array(runs);
}

}  // namespace covey
