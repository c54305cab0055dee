#include "data/stored_labels.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"
#include "data/classes.hpp"

namespace covey {
namespace {

bool is_list(const StoredArray& array) {
  return !array.dims.empty() && !array.sizes &&
         static_cast<double>(std::ranges::max(array.dims)) >= array.size();
}

void check_list(const StoredArray& array, Index count) {
  if (!is_list(array)) {
    refuse("{} is {}, which is neither a label nor a one-hot row for each of the {} images",
           array.origin, array.form(), count);
  }
  if (array.size() != static_cast<double>(count)) {
    refuse("{} has {} labels for {} images", array.origin, array.size(), count);
  }
}

std::vector<std::string> read_names(const StoredArray& array) {
  std::vector<std::string> names = array.read_texts();
  std::ranges::transform(names, names.begin(), composed);
  return names;
}

std::vector<Index> read_list(const StoredArray& array) {
  std::vector<Index> labels;
  read_numbers(array, [&](std::span<const double> numbers) {
    for (const double number : numbers) {
      if (std::isnan(number)) {
        labels.push_back(Labels::kMissing);
        continue;
      }
      if (number != std::floor(number) || std::abs(number) >= 0x1p53) {
        refuse("{}: sample {} has the label {}, which is not a whole number below 2^53",
               array.origin, labels.size(), number);
      }
      labels.push_back(static_cast<Index>(number));
    }
  });
  return labels;
}

std::vector<Index> read_one_hot(const StoredArray& array, Index count) {
  constexpr Index kNone = -1;
  const bool in_rows = static_cast<Index>(array.dims[0]) == count;
  const bool samples_vary_fastest = in_rows == array.column_major;
  const auto classes = static_cast<Index>(array.dims[in_rows ? 1 : 0]);
  const auto reject = [&](Index sample) {
    refuse("{} is {} but not one-hot: sample {} must have a single 1 among zeros", array.origin,
           array.form(), sample);
  };
  std::vector<Index> labels(count, kNone);
  Index at = 0;
  read_numbers(array, [&](std::span<const double> numbers) {
    for (const double number : numbers) {
      const Index i = at++;
      if (number == 0) continue;
      const Index sample = samples_vary_fastest ? i % count : i / classes;
      if (std::isnan(number) && labels[sample] < 0) {
        labels[sample] = Labels::kMissing;
        continue;
      }
      if (number != 1 || labels[sample] != kNone) reject(sample);
      labels[sample] = samples_vary_fastest ? i / count : i % classes;
    }
  });
  if (const auto gap = std::ranges::find(labels, kNone); gap != labels.end()) {
    reject(gap - labels.begin());
  }
  return labels;
}

bool may_be_one_hot(const StoredArray& array, Index count) {
  const double classes = array.size() / static_cast<double>(count);
  return array.dims.size() == 2 && !array.sizes && std::ranges::count(array.dims, count) > 0 &&
         classes > 1 && classes <= Classes::kMost;
}

}  // namespace

bool are_plain_labels(const StoredArray& array) {
  const bool is_column = array.dims.size() == 1 || (is_list(array) && array.dims.front() > 1);
  return array.element.kind == Element::Kind::text ||
         (is_column && array.element.kind != Element::Kind::real);
}

std::vector<Index> read_number_labels(const StoredArray& array, Index count) {
  array.check();
  if (!array.element.is_number()) refuse("{}: labels must be numbers or strings", array.origin);
  if (may_be_one_hot(array, count)) return read_one_hot(array, count);
  check_list(array, count);
  return read_list(array);
}

std::vector<std::string> read_text_labels(const StoredArray& array, Index count) {
  array.check();
  if (array.element.kind != Element::Kind::text) {
    refuse("{} holds numbers, but the labels of another split are strings", array.origin);
  }
  check_list(array, count);
  return read_names(array);
}

std::vector<std::string> read_groups(const StoredArray& array, Index count) {
  array.check();
  const bool is_text = array.element.kind == Element::Kind::text;
  if (!is_list(array) || array.size() != static_cast<double>(count) ||
      !(is_text || array.element.is_number())) {
    refuse(
        "{} is {}, but groups need a number or a string for each of the {}; --groups names "
        "another array, or none",
        array.origin, array.form(), counted(count, "sample"));
  }
  if (is_text) return read_names(array);
  std::vector<std::string> values;
  read_numbers(array, [&](std::span<const double> numbers) {
    for (const double number : numbers) {
      if (std::isnan(number))
        refuse("{}: the group of sample {} is NaN", array.origin, values.size());
      values.push_back(fmt::format("{}", number + 0.0));
    }
  });
  return values;
}

void refuse_misfit(const StoredArray& targets, Index count, const Shape& input,
                   const Shape& sides) {
  if (is_list(targets)) check_list(targets, count);
  refuse("{} is {}, which is neither a label, a row nor a map of {} for each of the {}",
         targets.origin, targets.form(), shape_text(sides), counted(count, sample_noun(input)));
}

std::vector<std::string> read_class_names(const StoredArray& array) {
  array.check();
  if (array.element.kind != Element::Kind::text || !is_list(array) ||
      array.size() > Classes::kMost) {
    refuse("{} must be a list of at most {} strings", array.origin, with_commas(Classes::kMost));
  }
  return read_names(array);
}

}  // namespace covey
