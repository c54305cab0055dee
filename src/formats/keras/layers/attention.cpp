// Attention, between tokens that lie along all axes but the last.
#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "formats/keras/layer_call.hpp"
#include "tracing/constant.hpp"

namespace covey::keras {
namespace {

struct Operands {
  Value query, value, key;
  tracing::Optional mask;
};

Operands operands_of(const LayerCall& call) {
  constexpr std::size_t kUnknown = 4;
  constexpr std::array<std::string_view, 4> kKeywords{"query", "value", "key", "attention_mask"};
  std::array<tracing::Optional, 5> given;
  for (std::size_t i = 0; i < call.inputs.size(); ++i) {
    const std::size_t named =
        std::ranges::find(kKeywords, call.input_keywords[i]) - kKeywords.begin();
    given[named != kUnknown || i >= 3 ? named : i] = call.inputs[i];
  }
  if (!given[0] || !given[1] || given[kUnknown] || call.keyword("args").items().size() > 3)
    refuse("it takes a query, a value and a key, and all else by name");
  Operands all{*given[0], *given[1], given[2].value_or(*given[1]), given[3]};
  for (const Value& x : {all.query, all.value, all.key}) {
    if (x.rank() < 3 || !x.has_samples) refuse("its inputs must have tokens and channels");
  }
  return all;
}

/// The share of each key for each query, from scores whose last axes are those two.
Value shares_of(const LayerCall& call, Value scores, tracing::Optional mask) {
  constexpr double kNever = -1e9;
  while (mask && mask->has_samples && mask->rank() < scores.rank()) mask = expand_dims(*mask, 1);
  if (mask) scores = where(*mask, scores, kNever);
  if (call.keyword("use_causal_mask").is_set()) {
    const auto places = [&](Index count) {
      if (count > kMaxLength) refuse("its input is too long");
      return tracing::constant_of(scores.tracer, {count}, tracing::all_axes(count));
    };
    const Value is_later =
        call.step("less", {expand_dims(places(scores.side(-2)), 1), places(scores.side(-1))});
    scores = where(is_later, kNever, scores);
  }
  return call.step("softmax", {scores});
}

Value dropped(const LayerCall& call, const Value& shares) {
  return dropout(shares, call.mode.is_inference ? 0 : call["dropout"].number(0));
}

Result with_shares(const LayerCall& call, const Value& y, const Value& shares) {
  return call.keyword("return_attention_scores").is_set() ? Result(Values{y, shares}) : y;
}

/// One of the layer's dense parts. Its kernel has so many `inner` axes, and then the outputs'.
Value projected(const LayerCall& call, const std::string& part, const Value& tokens, int inner) {
  ImportedParameter kernel = call.take(part + "/kernel");
  if (std::ssize(kernel.array.dims) <= inner) refuse("its {} kernel has too few axes", part);
  kernel.axes = tracing::all_axes(kernel.array.dims.size());
  std::ranges::rotate(kernel.axes, kernel.axes.begin() + inner);
  ImportedLayer layer{.name = part, .type = "conv"};
  layer.attributes = {{"filters", std::ssize(kernel.array.values) / tokens.side(-1)},
                      {"kernel", Index{1}},
                      {"bias", call.has(part + "/bias")},
                      {"init", std::string("glorot")}};
  layer.parameters["weight"] = std::move(kernel);
  if (call.has(part + "/bias")) layer.parameters["bias"] = call.take(part + "/bias");
  return call.add(std::move(layer), {tokens});
}

/// As (batch, heads, tokens, channels), for any number of tokens.
Value in_heads(const LayerCall& call, const std::string& part, const Value& x) {
  const Value y = projected(call, part, call.reshaped(x, {-1, x.side(-1)}), 1);
  const Index heads = std::max<Index>(call["num_heads"].integer(), 1);
  return move_axis(call.reshaped(y, {-1, heads, y.side(-1) / heads}), 2, 1);
}

/// The `front`, the sides of x's tokens, and the `back`.
Dims around_tokens(Dims front, const Value& x, const Dims& back) {
  for (Index axis = 1; axis + 1 < std::ssize(x.dims()); ++axis) front.push_back(x.side(axis));
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Result multi_head(const LayerCall& call) {
  const auto [query, value, key, mask] = operands_of(call);
  const Config axes = call["attention_axes"];
  if (axes.is_set() && axes.integers().size() + 2 != query.rank())
    refuse("its attention_axes are not all axes but the batch and the channels");
  const Value queries = in_heads(call, "query", query), keys = in_heads(call, "key", key);
  const Value scores = call.step(
      "matmul",
      {queries / std::sqrt(static_cast<double>(queries.side(-1))), move_axis(keys, -1, -2)});
  const Value shares = shares_of(call, scores, mask);
  const Value mixed = call.step("matmul", {dropped(call, shares), in_heads(call, "value", value)});

  const Index heads = mixed.side(1);
  const Value merged = call.reshaped(move_axis(mixed, 1, 2), {-1, heads * mixed.side(-1)});
  const Value y = projected(call, "output", merged, 2);
  const std::vector<std::size_t>& dims = call.array("output/kernel").dims;
  if (query.rank() == 3 && dims.size() == 3) return with_shares(call, y, shares);
  return with_shares(
      call, call.reshaped(y, around_tokens({}, query, {dims.begin() + 2, dims.end()})),
      call.reshaped(shares, around_tokens({heads}, query, around_tokens({}, key, {}))));
}

/// Luong's product of each query and key or his tanh of their sum, or else Bahdanau's.
Value scores_of(const LayerCall& call, const Value& query, const Value& key) {
  const bool is_additive = call.layer.type == "AdditiveAttention";
  const auto weight = [&](const std::string& role) {
    return call.has(role) ? call.parameter(role, is_additive ? std::nullopt : std::optional(1.0))
                          : 1;
  };
  if (!is_additive && !call.has("concat_score_weight"))
    return call.step("matmul", {query, move_axis(key, -1, -2)}) * weight("scale");
  const Value sums = expand_dims(query, -2) + expand_dims(key, -3);
  const Value terms = is_additive ? activate("tanh", sums) * weight("scale")
                                  : activate("tanh", sums * weight("scale"));
  return reduce(tracing::Reduction::sum, terms, {-1}) * weight("concat_score_weight");
}

Result single_head(const LayerCall& call) {
  const auto [query, value, key, mask] = operands_of(call);
  const Value shares = dropped(call, shares_of(call, scores_of(call, query, key), mask));
  return with_shares(call, call.step("matmul", {shares, value}), shares);
}

}  // namespace

std::vector<Rule> attention_rules() {
  using enum Rule::Takes;
  return {{"MultiHeadAttention", literal, multi_head},
          {"Attention", literal, single_head},
          {"AdditiveAttention", literal, single_head}};
}

}  // namespace covey::keras
