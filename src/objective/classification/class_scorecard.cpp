#include "objective/classification/class_scorecard.hpp"

#include <algorithm>

namespace covey {
namespace {

/// -1 for anything else.
Index whole(const Json& json) {
  const double value = json.number().value_or(-1);
  return value >= 0 && value < 0x1p40 ? static_cast<Index>(value) : -1;
}

Json json_of(const Scorecard::Mistake& mistake) {
  return Json::object({{"index", mistake.index},
                       {"label", mistake.label},
                       {"prediction", mistake.prediction},
                       {"probability", mistake.probability},
                       {"loss", mistake.loss},
                       {"png", mistake.png}});
}

Scorecard::Mistake mistake_in(const Json& json) {
  return {.index = whole(json.at("index")),
          .label = whole(json.at("label")),
          .prediction = whole(json.at("prediction")),
          .probability = json.at("probability").number().value_or(0),
          .loss = json.at("loss").number().value_or(0),
          .png = json.text_at("png").value_or("")};
}

bool is_sound(const Scorecard& card) {
  const auto is_class = [&](Index i) { return i >= 0 && i < std::ssize(card.classes); };
  for (const auto& [cell, count] : card.confusion) {
    if (!is_class(cell.first) || !is_class(cell.second) || count <= 0) return false;
  }
  return !card.confusion.empty() && std::ranges::all_of(card.mistakes, [&](const auto& mistake) {
    return is_class(mistake.label) && is_class(mistake.prediction);
  });
}

}  // namespace

Index Scorecard::samples() const {
  Index samples = 0;
  for (const auto& [cell, count] : confusion) samples += count;
  return samples;
}

double Scorecard::accuracy() const {
  Index correct = 0;
  for (const auto& [cell, count] : confusion) correct += cell.first == cell.second ? count : 0;
  return static_cast<double>(correct) / static_cast<double>(samples());
}

void Scorecard::keep_worst_mistakes() {
  std::ranges::sort(mistakes, {}, [](const Mistake& m) { return std::pair(-m.loss, m.index); });
  mistakes.resize(std::min(mistakes.size(), kMostMistakes));
}

void Scorecard::add(const Scorecard& other) {
  for (const auto& [cell, count] : other.confusion) confusion[cell] += count;
  mistakes.insert(mistakes.end(), other.mistakes.begin(), other.mistakes.end());
  keep_worst_mistakes();
}

Json Scorecard::json() const {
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

std::optional<Scorecard> Scorecard::from(const Json& json) {
  if (json.integer_at("format_version") != kFormatVersion) return std::nullopt;
  Scorecard card{.step = whole(json.at("step")), .data = json.text_at("data").value_or("")};
  for (const Json& name : json.at("classes").items()) {
    card.classes.push_back(name.string().value_or(""));
  }
  for (const Json& cell : json.at("confusion").items()) {
    card.confusion[{whole(cell.at(0)), whole(cell.at(1))}] = whole(cell.at(2));
  }
  for (const Json& item : json.at("mistakes").items()) card.mistakes.push_back(mistake_in(item));
  return is_sound(card) ? std::optional(card) : std::nullopt;
}

}  // namespace covey
