// Matrix products.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.hpp"
#include "tracing/batch.hpp"
#include "tracing/constant.hpp"
#include "tracing/filters.hpp"

namespace covey::tracing {
namespace {

/// Of two values of one rank, at least 2, with sides that fit. Their batches are not looked at.
std::pair<int, View> multiplied(Tracer& tracer, const Value& x, const Value& y) {
  const Dims &left = x.view.dims(), &right = y.view.dims();
  Dims dims = broadcast_dims({left.begin(), left.end() - 2}, {right.begin(), right.end() - 2});
  Dims kept = all_axes(x.rank());
  std::erase_if(kept, [&](Index axis) { return axis < std::ssize(dims) && dims[axis] == 1; });
  const int layer = tracer.add("matmul", {tracer.holding(x, permuted(left, kept)),
                                          tracer.holding(y, permuted(right, kept))});
  dims.insert(dims.end(), {left[x.rank() - 2], right.back()});
  return {layer, View(dims)};
}

Value product_of_matrices(Value x, Value y) {
  Tracer& tracer = tracer_of({x, y});
  const Index rows = static_cast<Index>(x.rank()) - 2, columns = rows + 1;
  const bool has_batch = tracer.batch() > 1;
  const bool sums_batch =
      has_batch && x.is_batch(columns) && y.is_batch(rows) && x.batch->inner == y.batch->inner;
  const bool is_sample_by_sample = x.batch && x.batch == y.batch && x.batch->axis < rows;
  if (has_batch && !sums_batch && !is_sample_by_sample) {
    if (x.is_batch(columns)) x = with_whole_batch(x);
    if (y.has_samples && (x.has_samples || y.is_batch(rows))) y = with_whole_batch(y);
  }
  Value leader = leader_of({x, y});
  if (leader.batch && leader.batch->axis < rows) {
    x = beside(leader, x);
    y = beside(leader, y);
  }
  leader.tracer = &tracer;
  leader.has_samples = leader.has_samples && !sums_batch;
  const auto [layer, view] = multiplied(tracer, x, y);
  return in_place_of(leader, sums_batch ? tracer.add("batch_sum", {layer}) : layer, view);
}

/// An operand of `einsum`, with a letter for each axis.
struct Term {
  Value x;
  std::string letters;

  Dims axes_of(const std::string& wanted) const {
    Dims axes;
    for (const char letter : wanted) axes.push_back(static_cast<Index>(letters.find(letter)));
    return axes;
  }
  Dims sides_of(const std::string& wanted) const { return permuted(x.dims(), axes_of(wanted)); }
};

std::string letters_in(std::string letters, const std::string& others, bool are_in = true) {
  std::erase_if(letters, [&](char c) { return (others.find(c) != std::string::npos) != are_in; });
  return letters;
}

Term summed_to(const Term& term, const std::string& kept) {
  return {reduce(Reduction::sum, term.x, term.axes_of(letters_in(term.letters, kept, false))),
          letters_in(term.letters, kept)};
}

Value as_matrices(const Term& term, const std::string& front, const std::string& rows,
                  const std::string& columns) {
  Dims dims = term.sides_of(front);
  dims.insert(dims.end(), {size_of(term.sides_of(rows)), size_of(term.sides_of(columns))});
  return reshape(transpose(term.x, term.axes_of(front + rows + columns)), dims);
}

Term contracted(const Term& left, const Term& right, const std::string& kept) {
  const std::string both = letters_in(left.letters, right.letters), front = letters_in(both, kept),
                    inner = letters_in(both, kept, false),
                    rows = letters_in(left.letters, both, false),
                    columns = letters_in(right.letters, both, false);
  const Value y =
      matmul(as_matrices(left, front, rows, inner), as_matrices(right, front, inner, columns));
  Dims dims = y.dims();
  dims.resize(front.size());
  for (const Dims& more : {left.sides_of(rows), right.sides_of(columns)})
    dims.insert(dims.end(), more.begin(), more.end());
  return {reshape(y, dims), front + rows + columns};
}

bool has_twice(std::string letters) {
  std::ranges::sort(letters);
  return std::ranges::adjacent_find(letters) != letters.end();
}

/// Digits stand for the axes of an ellipsis, which are broadcast from the right.
std::string spelled_out(std::string letters, std::size_t rank) {
  const std::string digits = "01234567";
  const std::size_t dots = letters.find("..."), count = rank + 3 - letters.size();
  if (dots != std::string::npos && count <= digits.size())
    letters.replace(dots, 3, digits.substr(digits.size() - count));
  if (letters.size() != rank || has_twice(letters))
    refuse("its equation needs another letter for each axis of an operand");
  return letters;
}

}  // namespace

int add_filters(ImportedLayer layer, const Value& weight, const Optional& bias) {
  Tracer& tracer = tracer_of({weight});
  if (weight.has_samples || (bias && bias->has_samples))
    refuse("its weights depend on the samples");
  const bool has_bias = bias && !is_all(*bias, 0);
  if (!has_bias) layer.attributes["bias"] = false;
  if (tracer.can_take(weight, layer.type) && (!has_bias || tracer.can_take(*bias))) {
    layer.parameters["weight"] = tracer.take(weight, layer.type);
    if (has_bias) layer.parameters["bias"] = tracer.take(*bias);
    return tracer.add(std::move(layer));
  }

  const Value filters = move_axis(weight, 1, -1);
  layer.inputs.push_back(tracer.holding(filters, filters.dims()));
  if (has_bias) layer.inputs.push_back(tracer.holding(*bias, {size_of(bias->dims())}));
  return tracer.add(std::move(layer));
}

Value linear(const Value& x, const Value& weight, const Optional& bias) {
  if (weight.rank() != 2 || x.rank() == 0 || x.side(-1) != weight.side(1))
    refuse("it cannot multiply {} by weights of {}", x.dims(), weight.dims());
  const Index last = axis_within(-1, x.rank()), outputs = weight.side(0);
  const bool is_bias_apart =
      bias && (bias->has_samples || bias->rank() > x.rank() || size_of(bias->dims()) != outputs ||
               (bias->rank() > 0 && bias->side(-1) != outputs));
  if (is_bias_apart) return linear(x, weight) + *bias;
  const bool pairs = weight.layer >= 0 && (x.tracer->may_be_batch(weight.layer, outputs) ||
                                           x.tracer->may_be_batch(weight.layer, weight.side(1)));
  if (!x.has_samples || weight.has_samples || x.is_batch(last) || pairs) {
    const Value rows = with_rank(x, 2);
    const Value y = product_of_matrices(rows, with_rank(transpose(weight, {1, 0}), rows.rank()));
    return (x.rank() == 1 ? reshape(y, {outputs}) : y) + bias.value_or(0);
  }
  // On more than a vector, it is a convolution of single pixels.
  const Placed rows = as_rows(x, {last});
  Dims filters = weight.dims();
  filters.resize(rows.sides().size() + 1, 1);
  ImportedLayer layer{.type = "dense", .inputs = {rows.layer}, .attributes = {{"units", outputs}}};
  if (filters.size() > 2) {
    layer.type = "conv";
    layer.attributes = {{"filters", outputs}, {"kernel", Index{1}}};
  }
  return rows.result(add_filters(layer, reshape(weight, filters), bias), last, outputs);
}

Value matmul(const Value& x, const Value& y) {
  if (x.rank() == 0 || y.rank() == 0 || x.side(-1) != y.side(y.rank() > 1 ? -2 : 0))
    refuse("it cannot multiply {} by {}", x.dims(), y.dims());
  if (y.rank() == 2) return linear(x, transpose(y, {1, 0}));
  if (x.rank() > 1 && y.rank() > 1) {
    const std::size_t rank = std::max(x.rank(), y.rank());
    return product_of_matrices(with_rank(x, rank), with_rank(y, rank));
  }
  const bool has_column = y.rank() == 1;
  const Value z = has_column ? matmul(x, reshape(y, {-1, 1})) : matmul(with_rank(x, 2), y);
  Dims dims = z.dims();
  dims.erase(dims.end() - (has_column ? 1 : 2));
  return reshape(z, dims);
}

Value einsum(std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->"), comma = std::min(text.find(','), arrow);
  if (arrow == std::string::npos || operands.size() != (comma < arrow ? 2U : 1U))
    refuse("it needs one or two operands, and an equation with ->");
  Term left{operands[0], spelled_out(text.substr(0, comma), operands[0].rank())}, right;
  if (comma < arrow)
    right = {operands[1],
             spelled_out(text.substr(comma + 1, arrow - comma - 1), operands[1].rank())};
  std::string result = text.substr(arrow + 2);
  if (const std::size_t dots = result.find("..."); dots != std::string::npos)
    result.replace(dots, 3, letters_in("01234567", left.letters + right.letters));
  if (has_twice(result) || letters_in(result, left.letters + right.letters) != result)
    refuse("its result has letters that do not fit");
  left = summed_to(left, result + right.letters);
  if (comma < arrow) left = contracted(left, summed_to(right, result + left.letters), result);
  return transpose(left.x, left.axes_of(result));
}

}  // namespace covey::tracing
