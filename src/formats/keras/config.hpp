#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace covey::keras {

inline constexpr std::size_t kMostConfigBytes = std::size_t{32} << 20;

/// A value in the JSON that Keras writes. What is missing is null, as None is. Its accessors refuse
/// a wrong type by the value's key alone, so callers add the file and the layer.
class Config {
 public:
  Config();
  /// Refuses text that is not JSON, or is too long or too deep.
  static Config parse(std::string_view text);

  Config operator[](const std::string& key) const;
  /// This value, or the other if this is null. Keras has renamed several keys.
  Config otherwise(const Config& other) const { return is_null() ? other : *this; }

  bool is_null() const;
  bool is_number() const;
  bool is_text() const;
  bool is_list() const;
  bool is_table() const;
  bool has(const std::string& key) const;
  /// As Python's `if` sees it.
  bool is_set() const;

  /// Those of a list or a tuple, the values of a table, none of null, or else this value alone.
  std::vector<Config> items() const;
  const std::string& key() const { return key_; }

  std::string text() const;
  std::string text(const std::string& if_null) const { return is_null() ? if_null : text(); }
  bool flag(bool if_null) const { return is_null() ? if_null : is_set(); }
  double number() const;
  double number(double if_null) const { return is_null() ? if_null : number(); }
  Index integer() const;
  Index integer(Index if_null) const { return is_null() ? if_null : integer(); }
  /// All that are in it, however its lists and arrays nest.
  std::vector<double> numbers() const;
  std::vector<Index> integers() const;
  /// Of the array that it is.
  Shape shape() const;

  const nlohmann::ordered_json& json() const { return *value_; }

 private:
  Config part(const nlohmann::ordered_json& value, const std::string& key) const;
  std::vector<Config> leaves() const;
  [[noreturn]] void reject(std::string_view wanted) const;

  std::shared_ptr<const nlohmann::ordered_json> value_;
  std::string key_;
};

}  // namespace covey::keras
