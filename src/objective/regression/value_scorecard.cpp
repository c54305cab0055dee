#include "objective/regression/value_scorecard.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "page/page.hpp"

namespace covey {
namespace {

Chart scatter_of(const ValueScorecard::Value& value, bool is_alone) {
  std::vector<Point> shown;  // folds bring more than there is room for
  const Index stride = divide_up(std::ssize(value.points) + 1, 2 * ValueScorecard::kMostPoints);
  double least = INFINITY, most = -INFINITY;
  for (Index i = 0; i < std::ssize(value.points); i += stride) {
    const Point& point = shown.emplace_back(value.points[i]);
    least = std::min({least, point.x, point.y});
    most = std::max({most, point.x, point.y});
  }
  return {is_alone ? "Predicted against true" : "Value " + value.name,
          {.title = "true"},
          {.title = "predicted"},
          {{"", {{least, least}, {most, most}}, 1, Chart::Style::faint},
           {"", shown, 0, Chart::Style::dots}},
          {300, 340}};
}

}  // namespace

bool ValueScorecard::add(const Scorecard& other) {
  const auto* more = dynamic_cast<const ValueScorecard*>(&other);
  if (more == nullptr || !std::ranges::equal(values, more->values, {}, &Value::name, &Value::name))
    return false;
  samples += more->samples;
  for (std::size_t i = 0; const auto& [name, points] : more->values) {
    std::ranges::copy(points, std::back_inserter(values[i++].points));
  }
  gallery.add(more->gallery);
  return true;
}

Json ValueScorecard::details() const {
  std::vector<Json> all;
  for (const auto& [name, points] : values) {
    std::vector<Json> pairs;
    pairs.reserve(points.size());
    for (const auto& [x, y] : points) pairs.push_back(Json::array({x, y}));
    all.push_back(Json::object({{"name", name}, {"points", Json::array(pairs)}}));
  }
  return Json::object({{"kind", kKind},
                       {"samples", samples},
                       {"outputs", outputs},
                       {"values", Json::array(all)},
                       {"examples", gallery.json()}});
}

std::unique_ptr<ValueScorecard> ValueScorecard::from(const Json& json) {
  auto card = std::make_unique<ValueScorecard>();
  card->samples = count_in(json.at("samples"));
  card->outputs = count_in(json.at("outputs"));
  for (const Json& item : json.at("values").items()) {
    Value& value = card->values.emplace_back(Value{item.text_at("name").value_or("")});
    for (const Json& pair : item.at("points").items()) {
      value.points.push_back(
          {pair.at(0).number().value_or(NAN), pair.at(1).number().value_or(NAN)});
    }
  }
  card->gallery = Gallery::from(json.at("examples"));
  return card;
}

Markup ValueScorecard::sections(const std::string& scorer) const {
  std::vector<Markup> charts;
  charts.reserve(values.size());
  for (const Value& value : values)
    charts.push_back(page::card(scatter_of(value, outputs == 1), page::Legend::hidden));
  const std::string cut = outputs > std::ssize(values)
                              ? fmt::format(" These are the first {} of {} values.", values.size(),
                                            with_commas(outputs))
                              : "";
  Markup all = page::section("values", "Values",
                             markup("<p>{}. A right prediction lies on the line, and of "
                                    "many points a choice is shown.{}</p>{}",
                                    scored(samples, scorer), cut, page::cards(charts)));
  return all += gallery.section(
             "Samples from all over the data. A prediction has the same scale as its target, and "
             "an error is the prediction less the target.");
}

}  // namespace covey
