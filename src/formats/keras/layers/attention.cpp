// Attention, between tokens that lie along all axes but the last.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"

namespace covey::keras {
namespace {

struct Operands {
  int query, value, key;
  std::optional<int> mask;
};

Operands operands_of(const LayerCall& call) {
  constexpr std::size_t kUnknown = 4;
  constexpr std::array<std::string_view, 4> kKeywords{"query", "value", "key", "attention_mask"};
  std::array<std::optional<int>, 5> given;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const std::size_t named =
        std::ranges::find(kKeywords, call.input_keywords[i]) - kKeywords.begin();
    given[named != kUnknown || i >= 3 ? named : i] = call.inputs[i];
  }
  if (!given[0] || !given[1] || given[kUnknown] || call.keyword("args").items().size() > 3)
    refuse("it takes a query, a value and a key, and all else by name");
  const Operands all{*given[0], *given[1], given[2].value_or(*given[1]), given[3]};
  for (const int x : {all.query, all.value, all.key}) {
    if (call.shape(x).rank() < 2) refuse("its inputs must have tokens and channels");
  }
  return all;
}

/// The share of each key for each query, from scores whose last axes are those two.
int shares_of(const LayerCall& call, int scores, std::optional<int> mask) {
  constexpr double kNever = -1e9;
  const Shape shape = call.shape(scores);
  const int rank = shape.rank();
  if (mask) scores = call.step("where", {call.widened(*mask, rank), scores, call.number(kNever)});
  if (call.keyword("use_causal_mask").is_set()) {
    const int is_later = call.step(
        "less", {call.counting(Shape{shape[rank - 2], 1}), call.counting(Shape{shape[rank - 1]})});
    scores = call.step("where", {is_later, call.number(kNever), scores});
  }
  return call.step("softmax", {scores});
}

int dropped(const LayerCall& call, int shares) {
  if (call.mode.is_inference || !call["dropout"].is_set()) return shares;
  return call.step("dropout", {shares}, {{"rate", call["dropout"].number()}});
}

Result with_shares(const LayerCall& call, int y, int shares) {
  if (!call.keyword("return_attention_scores").is_set()) return {y};
  return {y, Ending::none, {shares}};
}

/// One of the layer's dense parts. Its kernel has so many `inner` axes, and then the outputs'.
int projected(const LayerCall& call, const std::string& part, int tokens, int inner) {
  ImportedParameter kernel = call.take(part + "/kernel");
  if (std::ssize(kernel.array.dims) <= inner) refuse("its {} kernel has too few axes", part);
  kernel.axes.resize(kernel.array.dims.size());
  std::iota(kernel.axes.begin(), kernel.axes.end(), 0);
  std::ranges::rotate(kernel.axes, kernel.axes.begin() + inner);
  const Index filters = std::ssize(kernel.array.values) / call.shape(tokens).channels();
  const bool has_bias = call.has(part + "/bias");
  ImportedLayer layer{part,
                      "conv",
                      {tokens},
                      {{"filters", filters},
                       {"kernel", Index{1}},
                       {"bias", has_bias},
                       {"init", std::string("glorot")}},
                      {{"weight", std::move(kernel)}}};
  if (has_bias) layer.parameters["bias"] = call.take(part + "/bias");
  return call.add(std::move(layer));
}

/// As (heads, tokens, channels), or with the last two swapped.
int in_heads(const LayerCall& call, const std::string& part, int x, bool is_swapped) {
  const int y = projected(call, part, call.reshaped(x, {-1, call.shape(x).channels()}), 1);
  const Index heads = std::max<Index>(call["num_heads"].integer(), 1);
  const Index channels = call.shape(y).channels() / heads;
  return call.step(
      "rearrange", {y},
      {{"split", Sides{-1, heads, channels}},
       {"axes", is_swapped ? Sides{1, 2, 0} : Sides{1, 0, 2}},
       {"shape", is_swapped ? Sides{heads, channels, -1} : Sides{heads, -1, channels}}});
}

Sides joined(Sides sides, const Sides& more) {
  sides.insert(sides.end(), more.begin(), more.end());
  return sides;
}

Result multi_head(const LayerCall& call) {
  const auto [query, value, key, mask] = operands_of(call);
  const Sides tokens = sides_of(call.shape(query).spatial());
  const Config axes = call["attention_axes"];
  if (axes.is_set() && axes.integers().size() != tokens.size())
    refuse("its attention_axes are not all axes but the batch and the channels");
  const int queries = in_heads(call, "query", query, false),
            keys = in_heads(call, "key", key, true);
  const double factor = 1 / std::sqrt(static_cast<double>(call.shape(queries).channels()));
  const int shares =
      shares_of(call, call.step("matmul", {call.scaled(queries, factor), keys}), mask);
  const int mixed =
      call.step("matmul", {dropped(call, shares), in_heads(call, "value", value, false)});

  const Index heads = call.shape(mixed)[0], channels = heads * call.shape(mixed).channels();
  const int merged =
      call.step("rearrange", {mixed}, {{"axes", Sides{1, 0, 2}}, {"shape", Sides{-1, channels}}});
  const int y = projected(call, "output", merged, 2);
  const std::vector<std::size_t>& dims = call.array("output/kernel").dims;
  if (tokens.size() == 1 && dims.size() == 3) return with_shares(call, y, shares);
  return with_shares(
      call, call.reshaped(y, joined(tokens, Sides(dims.begin() + 2, dims.end()))),
      call.reshaped(shares, joined(joined({heads}, tokens), sides_of(call.shape(key).spatial()))));
}

/// Times the layer's weight of this role, if it has one.
int weighted(const LayerCall& call, int x, const std::string& role) {
  if (!call.has(role)) return x;
  const auto fill = call.layer.type == "Attention" ? std::optional(1.0) : std::nullopt;
  return call.step("multiply", {x, call.parameter(role, fill)});
}

/// Luong's product of each query and key or his tanh of their sum, or else Bahdanau's.
int scores_of(const LayerCall& call, int query, int key) {
  const bool is_additive = call.layer.type == "AdditiveAttention";
  if (!is_additive && !call.has("concat_score_weight"))
    return weighted(call, einsum(call, "...qc,...kc->...qk", {query, key}), "scale");
  Sides of_query = sides_of(call.shape(query)), of_key = sides_of(call.shape(key));
  of_query.insert(of_query.end() - 1, 1);
  of_key.insert(of_key.end() - 2, 1);
  const int sums = call.step("add", {call.reshaped(query, of_query), call.reshaped(key, of_key)});
  const int terms = is_additive ? weighted(call, call.function("tanh", sums), "scale")
                                : call.function("tanh", weighted(call, sums, "scale"));
  return weighted(call, call.step("sum", {terms}, {{"axes", Sides{-1}}}), "concat_score_weight");
}

Result single_head(const LayerCall& call) {
  const auto [query, value, key, mask] = operands_of(call);
  const int shares = dropped(call, shares_of(call, scores_of(call, query, key), mask));
  return with_shares(call, call.add({.type = "matmul", .inputs = {shares, value}}), shares);
}

}  // namespace

std::vector<Rule> attention_rules() {
  using enum Rule::Takes;
  return {{"MultiHeadAttention", literal, multi_head},
          {"Attention", literal, single_head},
          {"AdditiveAttention", literal, single_head}};
}

}  // namespace covey::keras
