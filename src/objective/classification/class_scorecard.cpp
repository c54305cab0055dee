#include "objective/classification/class_scorecard.hpp"

#include <algorithm>

namespace covey {
namespace {

Json json_of(const ClassScorecard::Mistake& mistake) {
  return Json::object({{"index", mistake.index},
                       {"label", mistake.label},
                       {"prediction", mistake.prediction},
                       {"probability", mistake.probability},
                       {"loss", mistake.loss},
                       {"png", mistake.png},
                       {"file", mistake.file}});
}

ClassScorecard::Mistake mistake_in(const Json& json) {
  return {.index = count_in(json.at("index")),
          .label = count_in(json.at("label")),
          .prediction = count_in(json.at("prediction")),
          .probability = json.at("probability").number().value_or(0),
          .loss = json.at("loss").number().value_or(0),
          .png = json.text_at("png").value_or(""),
          .file = json.text_at("file").value_or("")};
}

bool is_sound(const ClassScorecard& card) {
  const auto is_class = [&](Index i) { return i >= 0 && i < std::ssize(card.classes); };
  for (const auto& [cell, count] : card.confusion) {
    if (!is_class(cell.first) || !is_class(cell.second) || count <= 0) return false;
  }
  return !card.confusion.empty() && std::ranges::all_of(card.mistakes, [&](const auto& mistake) {
    return is_class(mistake.label) && is_class(mistake.prediction);
  });
}

}  // namespace

ClassCounts ClassScorecard::counts() const {
  ClassCounts all(classes.size());
  for (const auto& [cell, count] : confusion) {
    const auto [label, prediction] = cell;
    all[label].actual += static_cast<double>(count);
    all[prediction].predicted += static_cast<double>(count);
    if (label == prediction) all[label].correct = static_cast<double>(count);
  }
  return all;
}

void ClassScorecard::keep_worst_mistakes() {
  std::ranges::sort(mistakes, {}, [](const Mistake& m) { return std::pair(-m.loss, m.index); });
  mistakes.resize(std::min(mistakes.size(), kMostMistakes));
}

bool ClassScorecard::add(const Scorecard& other) {
  const auto* more = dynamic_cast<const ClassScorecard*>(&other);
  if (more == nullptr || more->classes != classes) return false;
  for (const auto& [cell, count] : more->confusion) confusion[cell] += count;
  mistakes.insert(mistakes.end(), more->mistakes.begin(), more->mistakes.end());
  keep_worst_mistakes();
  roc.add(more->roc);
  return true;
}

void ClassScorecard::name_samples(const std::vector<std::string>& files) {
  for (Mistake& mistake : mistakes) mistake.file = files[mistake.index];
}

Json ClassScorecard::details() const {
  std::vector<Json> cells, worst;
  cells.reserve(confusion.size());
  for (const auto& [cell, count] : confusion) {
    cells.push_back(Json::array({cell.first, cell.second, count}));
  }
  std::ranges::transform(mistakes, std::back_inserter(worst), json_of);
  return Json::object({{"kind", kKind},
                       {"classes", json_of_all(classes)},
                       {"confusion", Json::array(cells)},
                       {"mistakes", Json::array(worst)},
                       {"roc", roc.json()}});
}

std::unique_ptr<ClassScorecard> ClassScorecard::from(const Json& json) {
  ClassScorecard card;
  card.classes = texts_in(json.at("classes"));
  card.roc = RocCurves::from(json.at("roc"), std::ssize(card.classes));
  for (const Json& cell : json.at("confusion").items()) {
    card.confusion[{count_in(cell.at(0)), count_in(cell.at(1))}] = count_in(cell.at(2));
  }
  for (const Json& item : json.at("mistakes").items()) card.mistakes.push_back(mistake_in(item));
  return is_sound(card) ? std::make_unique<ClassScorecard>(std::move(card)) : nullptr;
}

}  // namespace covey
