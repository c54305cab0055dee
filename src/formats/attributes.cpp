#include "formats/attributes.hpp"

#include <cmath>

#include "base/error.hpp"

namespace covey {
namespace {

[[noreturn]] void refuse_missing(const std::string& file, const std::string& name) {
  refuse("{} is damaged or not as expected: it has no sound attribute {}", file, name);
}

}  // namespace

bool Attributes::has(const std::string& name) const {
  return lists.strings.contains(name) || lists.integers.contains(name) ||
         lists.numbers.contains(name);
}

std::vector<double> Attributes::numbers(const std::string& name) const {
  const auto whole = lists.integers.find(name);
  std::vector<double> all = whole == lists.integers.end()
                                ? lists.values(name)
                                : std::vector<double>(whole->second.begin(), whole->second.end());
  if (all.empty()) refuse_missing(file, name);
  return all;
}

void Attributes::get(const std::string& name, std::string& text) const {
  if (!lists.strings.contains(name)) refuse_missing(file, name);
  text = lists.strings.at(name).front();
}

void Attributes::get(const std::string& name, double& number) const {
  number = numbers(name).front();
}

void Attributes::get(const std::string& name, Index& count) const {
  const double number = numbers(name).front();
  if (std::isnan(number) || std::abs(number) > 0x1p53) refuse_missing(file, name);
  count = std::llround(number);
}

void Attributes::get(const std::string& name, std::vector<std::uint32_t>& checksums) const {
  if (!lists.integers.contains(name)) refuse_missing(file, name);
  checksums.assign(lists.integers.at(name).begin(), lists.integers.at(name).end());
}

}  // namespace covey
