#include "objective/survey.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace covey {
namespace {

constexpr std::array kFindings{&Survey::are_whole,       &Survey::are_bits,
                               &Survey::are_fractions,   &Survey::are_one_hot,
                               &Survey::are_one_or_none, &Survey::are_shares};

void add_row(std::span<const double> row, double ignored, Survey& survey) {
  if (std::ranges::all_of(row, [](double value) { return std::isnan(value); })) return;
  double sum = 0;
  bool are_bits = true, are_positive = true;
  for (const double value : row) {
    sum += value;
    are_bits = are_bits && (value == 0 || value == 1);
    are_positive = are_positive && value >= 0;
  }
  survey.are_one_hot &= are_bits && sum == 1;
  survey.are_one_or_none &= are_bits && sum <= 1;
  const bool is_ignored = row.size() > 1 && std::ranges::count(row, ignored) == std::ssize(row);
  survey.are_shares &= is_ignored || (are_positive && is_about_one(sum));
}

void add_values(std::span<const double> values, double ignored, std::size_t most, Survey& survey) {
  double last = ignored;  // masks have long runs
  for (const double value : values) {
    if (std::isnan(value) || value == ignored || value == std::exchange(last, value)) continue;
    survey.are_bits &= value == 0 || value == 1;
    survey.are_fractions &= value >= 0 && value <= 1;
    survey.are_whole &= value == std::floor(value) && std::abs(value) < 0x1p53;
    if (survey.are_whole && survey.distinct.size() <= most)
      survey.distinct.insert(std::llround(value));
  }
}

}  // namespace

void Survey::add(const Group& group, const Field& targets, std::optional<Index> ignored,
                 std::size_t most_distinct, std::optional<Index> padding) {
  const Range share = Range{0, targets.count}.part(group.rank(), group.size());
  const double left_out = ignored ? static_cast<double>(*ignored) : NAN;
  const std::size_t width = targets.shape.channels();
  for (Index row = share.begin; row < share.end && (are_whole || are_shares); ++row) {
    std::vector<double> values = targets.numbers(row);
    if (padding) std::erase(values, *padding);
    add_values(values, left_out, most_distinct, *this);
    for (std::size_t i = 0; i < values.size() && (are_one_or_none || are_shares); i += width) {
      add_row(std::span(values).subspan(i, width), left_out, *this);
    }
  }

  std::array<double, kFindings.size()> doubters{};
  for (std::size_t i = 0; i < kFindings.size(); ++i) doubters[i] = this->*kFindings[i] ? 0 : 1;
  group.sum(doubters);
  for (std::size_t i = 0; i < kFindings.size(); ++i) this->*kFindings[i] = doubters[i] == 0;
  for (const std::string& list : group.gather_all(fmt::format("{}", fmt::join(distinct, ",")))) {
    for (const std::string& number : split_list(list))
      distinct.insert(*parse_number<Index>(number));
  }
}

}  // namespace covey
