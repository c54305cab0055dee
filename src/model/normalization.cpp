#include "model/normalization.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// Makes one number stand for all channels, and returns what is wrong if that is not enough.
std::string spread(std::vector<double>& numbers, Index channels) {
  if (numbers.size() == 1) numbers.resize(channels, double{numbers.front()});
  if (std::ssize(numbers) == channels) return "";
  return fmt::format("has {}, but the images have {}", counted(std::ssize(numbers), "value"),
                     counted(channels, "channel"));
}

std::vector<double> per_channel(const Toml* value, Index channels, double fallback) {
  std::vector<double> numbers;
  if (value == nullptr) numbers.push_back(fallback);
  for (const Toml& item : value != nullptr ? value->list() : std::vector<Toml>()) {
    numbers.push_back(item.real());
  }
  const std::string problem = spread(numbers, channels);
  if (!problem.empty()) value->reject(fmt::format("{} {}", value->key, problem));
  return numbers;
}

}  // namespace

Normalization read_normalization(const Toml& input, Index channels) {
  Normalization result{per_channel(input.find("mean"), channels, 0),
                       per_channel(input.find("std"), channels, 1)};
  if (std::ranges::min(result.deviation) <= 0) input.find("std")->reject("std must be above 0");
  return result;
}

std::optional<Normalization> normalization_in(const std::string& text, Index channels) {
  try {
    const Toml root = Toml::parse(text, "");
    if (root.find("layers") == nullptr) return std::nullopt;
    const Toml* input = root.find("input");
    return read_normalization(input != nullptr ? *input : Toml{}, channels);
  } catch (const Error&) {
    return std::nullopt;
  }
}

void normalize_with(Model& model, const Normalization& given) {
  const auto set = [&](std::string_view key, const std::vector<double>& numbers,
                       std::vector<double>& target) {
    if (numbers.empty()) return;
    target = numbers;
    const std::string problem = spread(target, model.input().channels);
    if (!problem.empty()) refuse("--{} {}", key, problem);
    model.file.text = Toml::with_numbers(model.file.text, "input", key, numbers);
  };
  set("mean", given.mean, model.normalization.mean);
  set("std", given.deviation, model.normalization.deviation);
}

}  // namespace covey
