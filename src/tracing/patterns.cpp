#include "tracing/patterns.hpp"

#include <cmath>
#include <numbers>

namespace covey::tracing {
namespace {

/// A layer, to ask about without minding that it may be missing.
struct Step {
  const Tracer* tracer;
  int index = -1;

  const ImportedLayer* layer() const { return tracer->find(index); }
  bool is(std::string_view type) const { return layer() != nullptr && layer()->type == type; }
  template <class Kind>
  std::optional<Kind> attribute(const std::string& name) const {
    if (layer() == nullptr || !layer()->attributes.contains(name)) return std::nullopt;
    const Kind* value = std::get_if<Kind>(&layer()->attributes.at(name));
    return value != nullptr ? std::optional(*value) : std::nullopt;
  }
  bool applies(std::string_view function) const {
    return is("activation") && attribute<std::string>("activation") == function;
  }
  /// Another importer's layer may have an activation after it.
  bool is_just(std::string_view type) const {
    return is(type) && !layer()->attributes.contains("activation");
  }
  std::optional<double> number() const {
    return is("constant") ? attribute<double>("values") : std::nullopt;
  }
  Index channels() const {
    const Dims sides = tracer->sides(index);
    return sides.empty() ? 1 : sides.back();
  }
  Step operator[](std::size_t input) const {
    const bool has_it = layer() != nullptr && input < layer()->inputs.size();
    return {tracer, has_it ? layer()->inputs[input] : -1};
  }
  bool operator==(const Step&) const = default;
};

/// factor * source + offset
struct Line {
  Step source;
  double factor = 1, offset = 0;
};

Line line_to(const Step& step) {
  Line line{step};
  for (;; line.source = line.source[0]) {
    const Step& last = line.source;
    if (last.is_just("scale") && last.attribute<double>("factor")) {
      line.factor *= *last.attribute<double>("factor");
    } else if (last.is_just("add") && last[1].number() &&
               last.tracer->sides(last.index) == last.tracer->sides(last[0].index)) {
      line.offset += line.factor * *last[1].number();
    } else {
      return line;
    }
  }
}

/// To the rounding of float32, in which files hold their numbers.
bool is_near(double given, double exact) {
  return std::abs(given - exact) <= 3e-7 * std::abs(exact);
}

/// factor * x * (gate(inner(slope * x + shift)) + offset), where x and `inner` may be left out.
struct Spelling {
  std::string_view name, gate, inner;
  bool times_x = true;
  double slope = 1, shift = 0, offset = 0, factor = 1;
};

constexpr std::array kSpellings{
    Spelling{"gelu", "erf", "", true, 1 / std::numbers::sqrt2, 0, 1, 0.5},
    Spelling{"silu", "sigmoid"},
    Spelling{"mish", "tanh", "softplus"},
    Spelling{"hardswish", "hardsigmoid"},
    Spelling{"hardswish", "relu6", "", true, 1, 3, 0, 1.0 / 6},
    Spelling{"hardsigmoid", "relu6", "", false, 1, 3, 0, 1.0 / 6},
};

ImportedLayer activation(std::string_view name, const Step& x) {
  return {
      .type = "activation", .inputs = {x.index}, .attributes = {{"activation", std::string(name)}}};
}

/// What `factor * x * gate` spells, or `factor * gate` without an x.
std::optional<ImportedLayer> spelled(double factor, const std::optional<Line>& x,
                                     const Line& gate) {
  for (const Spelling& form : kSpellings) {
    if (form.times_x != x.has_value() || !gate.source.applies(form.gate)) continue;
    if (!form.inner.empty() && !gate.source[0].applies(form.inner)) continue;
    const Line argument = line_to(form.inner.empty() ? gate.source[0] : gate.source[0][0]);
    if (x && (x->source != argument.source || x->offset != 0)) continue;
    if (is_near(argument.factor, form.slope) && is_near(argument.offset, form.shift) &&
        is_near(gate.offset, form.offset * gate.factor) &&
        is_near(factor * gate.factor * (x ? x->factor : 1), form.factor))
      return activation(form.name, argument.source);
  }
  return std::nullopt;
}

std::optional<ImportedLayer> gated(const Step& step) {
  const Line whole = line_to(step);
  if (!whole.source.is_just("multiply")) return spelled(1, {}, whole);
  if (whole.offset != 0) return std::nullopt;
  const Line first = line_to(whole.source[0]), second = line_to(whole.source[1]);
  const auto found = spelled(whole.factor, first, second);
  return found ? found : spelled(whole.factor, second, first);
}

/// max(x, slope * x)
std::optional<ImportedLayer> leaky(const Step& step) {
  for (const std::size_t which : {0, 1}) {
    const Step x = step[which], lesser = step[1 - which];
    const double slope = lesser.attribute<double>("factor").value_or(0);
    if (!lesser.is_just("scale") || lesser[0] != x || slope <= 0 || slope >= 1) continue;
    ImportedLayer layer = activation("leaky_relu", x);
    layer.attributes["slope"] = slope;
    return layer;
  }
  return std::nullopt;
}

/// The norm whose sets this step takes the means of, and what it takes them of.
std::pair<std::string, Step> mean_in(const Step& step) {
  if (step.is("rearrange") && !step.attribute<Dims>("axes") && step[0].is_just("global_avg_pool") &&
      step.channels() == step[0].channels())
    return {"instance_norm", step[0][0]};
  if (!step.is_just("mean") || step.attribute<bool>("keep_axes") != true) return {"", step};
  const Index rank = std::ssize(step.tracer->sides(step.index));
  return {rank <= 4 && step.attribute<Dims>("axes") == Dims{rank - 1} ? "layer_norm" : "", step[0]};
}

/// (x - mean(x)) / sqrt(mean((x - mean(x))^2) + epsilon)
std::optional<ImportedLayer> standardizing(const Step& step) {
  const Step centred = step[0], x = centred[0];
  if (!centred.is_just("subtract") || !step[1].applies("sqrt")) return std::nullopt;
  const Line variance = line_to(step[1][0]);
  const auto [type, squares] = mean_in(variance.source);
  if (type.empty() || mean_in(centred[1]) != std::pair(type, x) || !squares.is_just("multiply") ||
      squares[0] != centred || squares[1] != centred || variance.factor != 1 ||
      variance.offset <= 0 || step.tracer->is_shared(x.index))
    return std::nullopt;
  return ImportedLayer{.type = type,
                       .inputs = {x.index},
                       .attributes = {{"epsilon", variance.offset}, {"affine", false}}};
}

/// The chance of a 1, if the step gives 0 or 1 by uniform numbers. Also returns what it draws on.
std::optional<std::pair<double, Step>> coin_in(const Step& step) {
  const bool is_above = step.is("less") && step[0].number();
  const Step drawn = step[is_above ? 1 : 0];
  const Line u = line_to(drawn);
  if (!u.source.is("random") || u.source.attribute<std::string>("distribution") != "uniform" ||
      u.factor != 1)
    return std::nullopt;
  if (step.applies("floor")) return std::pair(u.offset, drawn);
  const std::optional<double> bound = step[is_above ? 0 : 1].number();
  if (!step.is("less") || !bound) return std::nullopt;
  return std::pair(is_above ? 1 - (*bound - u.offset) : *bound - u.offset, drawn);
}

}  // namespace

std::optional<ImportedLayer> as_one_layer(const Tracer& tracer, int layer) {
  const Step step{&tracer, layer};
  if (step.is("maximum")) return leaky(step);
  if (step.is("divide")) return standardizing(step);
  if (step.is("scale") || step.is("multiply")) return gated(step);
  return std::nullopt;
}

std::optional<Mask> as_mask(const Tracer& tracer, int layer) {
  Step step{&tracer, layer};
  const Line line = line_to(step);
  const auto coin = coin_in(line.source);
  const bool is_inverted = line.offset != 0;
  if (!coin || (is_inverted && line.factor + line.offset != 0)) return std::nullopt;
  Mask mask{is_inverted ? 1 - coin->first : coin->first, is_inverted ? line.offset : line.factor};
  if (mask.chance <= 0 || mask.chance > 1) return std::nullopt;
  for (; !step.is("random"); step = step == line.source ? coin->second : step[0])
    mask.layers.push_back(step.index);
  mask.layers.push_back(step.index);
  return mask;
}

}  // namespace covey::tracing
