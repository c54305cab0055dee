#include "jobs/crossval/fold_table.hpp"

#include <algorithm>
#include <cmath>

#include "base/table.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

Row scores_row(const std::string& title, double loss, double accuracy) {
  return {title, fmt::format("{:.4f}", loss), fmt::format("{:.2f}%", 100 * accuracy)};
}

}  // namespace

FoldTable::FoldTable(std::vector<JobRecord> records, Index first_fold)
    : records_(std::move(records)),
      first_fold_(first_fold),
      loss_(spread_of("val_loss")),
      accuracy_(spread_of("val_accuracy")) {}

Spread FoldTable::spread_of(const std::string& key) const {
  std::vector<double> values;
  values.reserve(records_.size());
  for (const JobRecord& record : records_) {
    values.push_back(record.state() == JobState::done ? record.number(key) : NAN);
  }
  return covey::spread_of(values);
}

std::string FoldTable::text() const {
  std::vector<Row> rows{{"fold", "loss", "accuracy", "samples"}};
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    const std::string title = std::to_string(fold++);
    if (record.state() != JobState::done) {
      rows.push_back({title, record.status()});
      continue;
    }
    rows.push_back(scores_row(title, record.number("val_loss"), record.number("val_accuracy")));
    rows.back().push_back(with_commas(std::llround(record.number("val_samples"))));
  }
  if (!std::isnan(loss_.deviation)) {
    rows.push_back(scores_row("mean", loss_.mean, accuracy_.mean));
    rows.push_back(scores_row("std", loss_.deviation, accuracy_.deviation));
  }
  return table_text(rows, 1);
}

std::string FoldTable::csv() const {
  std::string text = "fold,val_loss,val_accuracy,val_samples\n";
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    text += fmt::format("{},{},{},{:.0f}\n", fold++, record.number("val_loss"),
                        record.number("val_accuracy"), record.number("val_samples"));
  }
  return text + fmt::format("mean,{},{},\nstd,{},{},\n", loss_.mean, accuracy_.mean,
                            loss_.deviation, accuracy_.deviation);
}

Json FoldTable::json() const {
  std::vector<Json> folds;
  for (Index fold = first_fold_; const JobRecord& record : records_) {
    const Json scores = record.state() == JobState::done ? record.json() : Json();
    folds.push_back(Json::object({{"fold", fold++},
                                  {"status", record.status()},
                                  {"val_loss", scores.at("val_loss")},
                                  {"val_accuracy", scores.at("val_accuracy")},
                                  {"val_samples", scores.at("val_samples")}}));
  }
  return Json::object({{"finished", Json::boolean(!std::isnan(loss_.mean))},
                       {"folds", Json::array(folds)},
                       {"mean_accuracy", accuracy_.mean},
                       {"std_accuracy", accuracy_.deviation},
                       {"mean_loss", loss_.mean},
                       {"std_loss", loss_.deviation}});
}

}  // namespace covey
