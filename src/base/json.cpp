#include "base/json.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace covey {

using Value = nlohmann::ordered_json;

void check_json_limits(std::string_view text, std::string_view what) {
  constexpr int kMostDepth = 128;  // values are copied by recursion
  constexpr int kMostKeys = 1024;  // an ordered table is searched from its start
  std::array<int, kMostDepth + 1> keys{};
  const auto count_and_discard = [&](int depth, Value::parse_event_t event, const Value&) {
    if (depth >= kMostDepth) refuse("{} is nested too deeply", what);
    if (event == Value::parse_event_t::object_start) keys.at(depth + 1) = 0;
    if (event == Value::parse_event_t::key && ++keys.at(depth) > kMostKeys)
      refuse("{} has a table of more than {} keys", what, kMostKeys);
    return false;
  };
  std::ignore = Value::parse(text, count_and_discard, /*allow_exceptions=*/false);
}

Json::Json(Value&& value) : value_(std::make_shared<const Value>(std::move(value))) {}
Json::Json() : Json(Value()) {}
Json::Json(double number) : Json(Value(number)) {}
Json::Json(const std::string& text) : Json(Value(text)) {}
Json Json::integer(Index number) { return Json(Value(number)); }
Json Json::boolean(bool value) { return Json(Value(value)); }

Json Json::array(const std::vector<Json>& items) {
  Value all = Value::array();
  for (const Json& item : items) all.push_back(*item.value_);
  return Json(std::move(all));
}

Json Json::object(std::initializer_list<std::pair<std::string, Json>> members) {
  Value all = Value::object();
  for (const auto& [key, member] : members) all[key] = *member.value_;
  return Json(std::move(all));
}

Json Json::parse(std::string_view text) {
  Value value = Value::parse(text, nullptr, /*allow_exceptions=*/false);
  return value.is_discarded() ? Json() : Json(std::move(value));
}

Json Json::parse_foreign(std::string_view text, std::string_view what) {
  check_json_limits(text, what);
  return parse(text);
}

std::optional<Index> Json::integer_at(const std::string& key) const {
  const auto found = value_->find(key);
  if (found == value_->end() || !found->is_number_integer()) return std::nullopt;
  return found->get<Index>();
}

std::optional<std::string> Json::text_at(const std::string& key) const {
  const auto found = value_->find(key);
  if (found == value_->end() || !found->is_string()) return std::nullopt;
  return found->get<std::string>();
}

Json Json::at(const std::string& key) const {
  const auto found = value_->find(key);
  return found == value_->end() ? Json() : Json(Value(*found));
}

Json Json::at(std::size_t index) const {
  return value_->is_array() && index < value_->size() ? Json(Value((*value_)[index])) : Json();
}

std::optional<double> Json::number() const {
  return value_->is_number() ? std::optional(value_->get<double>()) : std::nullopt;
}

std::optional<std::string> Json::string() const {
  return value_->is_string() ? std::optional(value_->get<std::string>()) : std::nullopt;
}

std::vector<Json> Json::items() const {
  std::vector<Json> all(value_->is_array() ? value_->size() : 0);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = at(i);
  return all;
}

Json Json::with(const Json& more) const {
  Value all = *value_;
  all.update(*more.value_);
  return Json(std::move(all));
}

std::string Json::text() const {
  return value_->dump(-1, ' ', false, Value::error_handler_t::replace);
}

}  // namespace covey
