#include "formats/keras/config.hpp"

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace covey::keras {
namespace {

using Value = nlohmann::ordered_json;

/// Keras wraps tuples and arrays in a table that names their kind.
const Value* unwrapped(const Value& value) {
  const auto kind = value.find("class_name");
  if (kind == value.end() ||
      (*kind != "__tuple__" && *kind != "__numpy__" && *kind != "__tensor__"))
    return &value;
  const auto contents = value.find(value.contains("items") ? "items" : "config");
  if (contents == value.end()) return &value;
  return contents->contains("value") ? &contents->at("value") : &*contents;
}

}  // namespace

Config::Config() {
  static const auto null = std::make_shared<const Value>();
  value_ = null;
}

Config Config::parse(std::string_view text) {
  if (text.size() > kMostConfigBytes)
    refuse("its configuration is over {}", bytes_text(kMostConfigBytes));
  check_json_limits(text, "its configuration");
  Config config;
  config.value_ = std::make_shared<const Value>(Value::parse(text, nullptr, false));
  if (config.value_->is_discarded()) refuse("its configuration is not JSON");
  return config;
}

Config Config::part(const Value& value, const std::string& key) const {
  Config config;
  config.value_ = {value_, unwrapped(value)};
  config.key_ = key;
  return config;
}

Config Config::operator[](const std::string& key) const {
  const auto found = value_->find(key);
  return part(found != value_->end() ? *found : Config().json(), key);
}

bool Config::is_null() const { return value_->is_null(); }
bool Config::is_number() const { return value_->is_number(); }
bool Config::is_text() const { return value_->is_string(); }
bool Config::is_list() const { return value_->is_array(); }
bool Config::is_table() const { return value_->is_object(); }
bool Config::has(const std::string& key) const { return value_->contains(key); }

bool Config::is_set() const {
  if (value_->is_boolean()) return value_->get<bool>();
  if (is_text()) return !text().empty();
  return is_number() ? value_->get<double>() != 0 : !value_->empty();
}

std::vector<Config> Config::items() const {
  std::vector<Config> all;
  for (auto item = value_->begin(); item != value_->end(); ++item) {
    all.push_back(part(*item, is_table() ? item.key() : key_));
  }
  return all;
}

std::vector<Config> Config::leaves() const {
  if (!is_list()) return {*this};
  std::vector<Config> all;
  for (const Config& item : items()) std::ranges::move(item.leaves(), std::back_inserter(all));
  return all;
}

std::string Config::text() const {
  if (!is_text()) reject("text");
  return value_->get<std::string>();
}

double Config::number() const {
  if (!is_number() || !(std::abs(value_->get<double>()) <= std::numeric_limits<float>::max()))
    reject("a number");
  return value_->get<double>();
}

Index Config::integer() const {
  const double value = is_number() ? number() : 0.5;
  if (value != std::trunc(value) || std::abs(value) > std::numeric_limits<std::int32_t>::max())
    reject("a whole number");
  return static_cast<Index>(value);
}

std::vector<double> Config::numbers() const {
  std::vector<double> all;
  for (const Config& leaf : leaves()) all.push_back(leaf.number());
  return all;
}

std::vector<Index> Config::integers() const {
  std::vector<Index> all;
  for (const Config& leaf : leaves()) all.push_back(leaf.integer());
  return all;
}

Shape Config::shape() const {
  Shape sides;
  for (const Value* at = value_.get(); at->is_array() && !at->empty(); at = &at->front()) {
    if (sides.rank() == Shape::kMostAxes) reject("an array of fewer axes");
    sides.append(std::ssize(*at));
  }
  return sides;
}

void Config::reject(std::string_view wanted) const {
  refuse("{} must be {}, not {:.40}", key_, wanted, value_->dump(-1, ' ', true));
}

}  // namespace covey::keras
