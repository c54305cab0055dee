#include "data/arrays/coding.hpp"

#include <algorithm>
#include <cmath>
#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {
namespace {

/// What the stored numbers of an array stand for.
struct Coding {
  double scale = 1, offset = 0;
  std::vector<double> missing;  ///< the stored numbers that mean no value
  bool is_single = true;        ///< whether the scale and the offset are float32
};

Coding coding_of(const Attributes& attributes, const std::string& origin) {
  const auto numeric = [&](const char* name) {
    Attribute attribute = attributes(name);
    if (attribute.text) refuse("the attribute {} of {} must be a number", name, origin);
    return attribute;
  };
  Coding coding{.missing = numeric("_FillValue").numbers};
  for (const double number : numeric("missing_value").numbers) coding.missing.push_back(number);
  for (const auto [name, number] :
       {std::pair("scale_factor", &coding.scale), {"add_offset", &coding.offset}}) {
    const Attribute given = numeric(name);
    if (given.numbers.empty()) continue;
    if (given.numbers.size() > 1 || !std::isfinite(given.numbers[0]))
      refuse("the attribute {} of {} must be one number", name, origin);
    *number = given.numbers[0];
    coding.is_single &= !given.is_wide;
  }
  return coding;
}

/// Takes stored values, and gives the sink true ones.
template <class Real>
Sink decoder(const Element& stored, const Coding& coding, const Sink& sink) {
  return numbers_sink(stored, [&](std::span<const double> numbers) {
    std::vector<Real> values(numbers.size());
    std::ranges::transform(numbers, values.begin(), [&](double number) {
      if (std::ranges::count(coding.missing, number) > 0) return Real{NAN};
      return static_cast<Real>(number) * static_cast<Real>(coding.scale) +
             static_cast<Real>(coding.offset);
    });
    sink(std::as_bytes(std::span(values)));
  });
}

StoredArray decoded(StoredArray array, Coding coding) {
  const Element stored = array.element;
  const bool is_real = stored.kind == Element::Kind::real;
  std::erase_if(coding.missing, [](double number) { return std::isnan(number); });
  // An attribute may be more exact than the values.
  for (double& number : coding.missing) {
    if (is_real && stored.size == sizeof(float)) number = static_cast<float>(number);
  }
  array.is_rescaled = coding.scale != 1 || coding.offset != 0;
  if (!array.is_rescaled && coding.missing.empty()) return array;

  const bool is_single = coding.is_single && stored.size <= (is_real ? 4 : 2);
  const auto decode = is_single ? decoder<float> : decoder<double>;
  array.element = {Element::Kind::real, is_single ? sizeof(float) : sizeof(double)};
  array.offset.reset();
  array.read_by([=, read = array.read_rows](Range rows, const Sink& sink) {
    read(rows, decode(stored, coding, sink));
  });
  if (!array.read_box) return array;
  array.read_box = [=, read = array.read_box](Index row, const Box& box,
                                              std::span<std::byte> bytes) {
    std::vector<std::byte> raw(box.sides.size() * stored.size);
    read(row, box, raw);
    decode(stored, coding, filling(bytes))(raw);
  };
  return array;
}

}  // namespace

// NetCDF's classic model has no unsigned types, and marks the signed ones that stand for them.
StoredArray with_true_values(StoredArray array, const Attributes& attributes) {
  Coding coding = coding_of(attributes, array.origin);
  if (array.element.kind == Element::Kind::integer &&
      lowercase(attributes("_Unsigned").text.value_or("")) == "true") {
    array.element.kind = Element::Kind::natural;
    for (double& number : coding.missing)
      number += number < 0 ? std::exp2(8 * array.element.size) : 0;
  }
  return decoded(std::move(array), coding);
}

}  // namespace covey
