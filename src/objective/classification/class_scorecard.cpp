#include "objective/classification/class_scorecard.hpp"

#include <algorithm>

namespace covey {
namespace {

/// -1 for anything else.
Index whole(const Json& json) {
  const double value = json.number().value_or(-1);
  return value >= 0 && value < 0x1p40 ? static_cast<Index>(value) : -1;
}

Json json_of(const ClassScorecard::Mistake& mistake) {
  return Json::object({{"index", mistake.index},
                       {"label", mistake.label},
                       {"prediction", mistake.prediction},
                       {"probability", mistake.probability},
                       {"loss", mistake.loss},
                       {"png", mistake.png}});
}

ClassScorecard::Mistake mistake_in(const Json& json) {
  return {.index = whole(json.at("index")),
          .label = whole(json.at("label")),
          .prediction = whole(json.at("prediction")),
          .probability = json.at("probability").number().value_or(0),
          .loss = json.at("loss").number().value_or(0),
          .png = json.text_at("png").value_or("")};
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

Index ClassScorecard::samples() const {
  Index samples = 0;
  for (const auto& [cell, count] : confusion) samples += count;
  return samples;
}

double ClassScorecard::accuracy() const {
  Index correct = 0;
  for (const auto& [cell, count] : confusion) correct += cell.first == cell.second ? count : 0;
  return static_cast<double>(correct) / static_cast<double>(samples());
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
  return true;
}

Json ClassScorecard::json() const {
  std::vector<Json> cells, worst;
  cells.reserve(confusion.size());
  for (const auto& [cell, count] : confusion) {
    cells.push_back(Json::array({cell.first, cell.second, count}));
  }
  std::ranges::transform(mistakes, std::back_inserter(worst), json_of);
  return Json::object({{"format_version", kFormatVersion},
                       {"step", step},
                       {"data", data},
                       {"classes", Json::array({classes.begin(), classes.end()})},
                       {"confusion", Json::array(cells)},
                       {"mistakes", Json::array(worst)}});
}

std::unique_ptr<ClassScorecard> ClassScorecard::from(const Json& json) {
  if (json.integer_at("format_version") != kFormatVersion) return nullptr;
  ClassScorecard card;
  card.step = whole(json.at("step"));
  card.data = json.text_at("data").value_or("");
  for (const Json& name : json.at("classes").items()) {
    card.classes.push_back(name.string().value_or(""));
  }
  for (const Json& cell : json.at("confusion").items()) {
    card.confusion[{whole(cell.at(0)), whole(cell.at(1))}] = whole(cell.at(2));
  }
  for (const Json& item : json.at("mistakes").items()) card.mistakes.push_back(mistake_in(item));
  return is_sound(card) ? std::make_unique<ClassScorecard>(std::move(card)) : nullptr;
}

}  // namespace covey
