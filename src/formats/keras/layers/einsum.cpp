// An einsum is one product of matrices, between rearrangements.
#include <algorithm>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

/// A value, and a letter for each of its axes but the batch.
struct Term {
  int value;
  std::string letters;
};

/// Those of `letters` that are among the `others`, or that are not.
std::string chosen(std::string letters, const std::string& others, bool are_among = true) {
  std::erase_if(letters,
                [&](char c) { return (others.find(c) != std::string::npos) != are_among; });
  return letters;
}

/// With digits for the axes that an ellipsis stands for, counted from its end.
std::string spelled_out(std::string letters, Index count) {
  const std::string digits = "6543210";
  if (const std::size_t at = letters.find("..."); at != std::string::npos)
    letters.replace(at, 3, digits.substr(digits.size() - std::clamp<Index>(count, 0, 7)));
  return letters;
}

/// The inputs' terms, and then the output's.
std::vector<Term> terms_of(const LayerCall& call, std::string equation, std::vector<int> values) {
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  if (arrow == std::string::npos || values.size() > 2 ||
      std::ranges::count(equation, ',') + 1 != std::ssize(values))
    refuse("its equation must have one or two inputs, and an arrow");
  const std::size_t comma = std::min(equation.find(','), arrow);
  std::vector<Term> terms;
  std::string batch;
  Index elided = 0;
  for (const int value : values) {
    const bool has_batch = !call.translation.builder.is_shared(value);
    const Index rank = call.shape(value).rank() + (has_batch ? 1 : 0);
    const std::string given =
        terms.empty() ? equation.substr(0, comma) : equation.substr(comma + 1, arrow - comma - 1);
    const std::string letters = spelled_out(given, rank + 3 - std::ssize(given));
    if (std::ssize(letters) != rank) refuse("its equation does not fit its inputs");
    elided = std::max(elided, std::ssize(chosen(letters, "0123456")));
    if (has_batch) batch += letters.front();
    terms.push_back({value, letters.substr(has_batch ? 1 : 0)});
  }
  const std::string output = spelled_out(equation.substr(arrow + 2), elided);
  terms.push_back({0, output.substr(output.empty() ? 0 : 1)});
  for (const Term& term : terms) {
    const std::string all = output.substr(0, 1) + term.letters;
    if (!chosen(batch, output.substr(0, 1), false).empty() ||
        std::set(all.begin(), all.end()).size() != all.size())
      refuse("its equation mixes samples, or takes a diagonal");
  }
  return terms;
}

Sides places_of(const std::string& some, const std::string& letters) {
  Sides places;
  for (const char c : some) {
    if (letters.find(c) == std::string::npos) refuse("no input has the axis {:?}", c);
    places.push_back(static_cast<Index>(letters.find(c)));
  }
  return places;
}

Shape shape_along(const LayerCall& call, const Term& term, const std::string& some) {
  Shape sides;
  for (const Index place : places_of(some, term.letters))
    sides.append(call.shape(term.value)[static_cast<int>(place)]);
  return sides;
}

Term summed(const LayerCall& call, const Term& term, const std::string& kept) {
  const Sides axes = places_of(chosen(term.letters, kept, false), term.letters);
  if (axes.empty()) return term;
  return {call.step("sum", {term.value}, {{"axes", axes}}), chosen(term.letters, kept)};
}

int matrices(const LayerCall& call, const Term& term, const std::array<std::string, 3>& groups) {
  Sides sides;
  for (const std::string& group : groups) sides.push_back(shape_along(call, term, group).size());
  const Sides order = places_of(groups[0] + groups[1] + groups[2], term.letters);
  return call.reshaped(call.transposed(term.value, order), sides);
}

Term product(const LayerCall& call, const Term& a, const Term& b, const std::string& output) {
  const std::string common = chosen(a.letters, b.letters);
  const std::string both = chosen(common, output), inner = chosen(common, output, false);
  const std::string rows = chosen(a.letters, common, false),
                    columns = chosen(b.letters, common, false);
  if (shape_along(call, a, common) != shape_along(call, b, common))
    refuse("its inputs differ along the axes {:?}", common);
  Sides sides = sides_of(shape_along(call, a, both + rows));
  std::ranges::copy(shape_along(call, b, columns), std::back_inserter(sides));
  const int y = call.step("matmul", {matrices(call, a, {both, rows, inner}),
                                     matrices(call, b, {both, inner, columns})});
  return {call.reshaped(y, sides), both + rows + columns};
}

}  // namespace

int einsum(const LayerCall& call, const std::string& equation, const std::vector<int>& values) {
  const std::vector<Term> terms = terms_of(call, equation, values);
  const std::string& output = terms.back().letters;
  Term y = summed(call, terms[0], output + terms[1].letters);
  if (values.size() == 2) y = product(call, y, summed(call, terms[1], output + y.letters), output);
  return call.transposed(y.value, places_of(output, y.letters));
}

}  // namespace covey::keras
