// Reductions, norms and the softmax.
#include <cmath>

#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"

namespace covey::from_onnx {
namespace {

using X = const Value&;
using Step = Value (*)(X);

Value same(X x) { return x; }
Value squared(X x) { return x * x; }
Value magnitude(X x) { return activate("abs", x); }

Dims reduced_axes(const Site& site) {
  const Dims axes = site.list("axes", 1).value_or(Dims{});
  const bool takes_all = axes.empty() && site.integer("noop_with_empty_axes", 0) == 0;
  return takes_all ? all_axes(site.seen(0).rank()) : axes;
}

Rule reduction(Reduction how, Step before = same, Step after = same) {
  return [=](Site& site) {
    const Value x = site.value(0);
    const Dims axes = reduced_axes(site);
    const Value y = after(reduce(how, before(x), axes, site.integer("keepdims", 1) != 0));
    return site.gives_whole && how == Reduction::mean ? truncated(y) : y;
  };
}

Value log_sum_exp(Site& site) {
  const Value x = site.value(0);
  const Dims axes = reduced_axes(site);
  const Value largest = reduce(Reduction::max, x, axes, true);
  const Value sum = reduce(Reduction::sum, activate("exp", x - largest), axes, true);
  const Value y = activate("log", sum) + largest;
  const Dims kept = without(all_axes(x.rank()), axes_within(axes, x.rank()));
  return site.integer("keepdims", 1) != 0 ? y : reshape(y, permuted(y.dims(), kept));
}

Rule global_pool(Reduction how) {
  return [how](Site& site) {
    return reduce(how, site.value(0), without(all_axes(site.seen(0).rank()), {0, 1}), true);
  };
}

double epsilon_of(const Site& site) { return site.real("epsilon", 1e-5); }

Affine affine_of(const Site& site) {
  return {site.optional(1, Slot::norm), site.optional(2, Slot::norm)};
}

/// It changes in training, even if the file has it as a constant.
Value statistic(const Site& site, std::size_t input) {
  Value given = site.value(input, Slot::statistic);
  if (!given.is_constant()) return given;
  Array array{{given.numbers->size()}, {}};
  for (const Number& each : *given.numbers) array.values.push_back(static_cast<float>(each.value));
  const std::string name = fmt::format("{}.statistic{}", site.node.outputs.front(), input - 2);
  return site.whole.tracer.weight({name, std::move(array)});
}

/// As weight standardisation is written, and a norm that keeps no running statistics.
Value plain_batch_norm(const Site& site) {
  const Value x = site.value(0);
  Dims by_channel(x.rank(), 1);
  by_channel[axis_within(1, x.rank())] = -1;
  const auto given = [&](std::size_t input, Slot slot) {
    return reshape(site.value(input, slot), by_channel);
  };
  const bool is_training = site.integer("training_mode", 0) != 0 || site.node.outputs.size() > 1;
  const Value z = is_training ? standardize(x, without(all_axes(x.rank()), {1}), epsilon_of(site))
                              : (x - given(3, Slot::other)) /
                                    activate("sqrt", given(4, Slot::other) + epsilon_of(site));
  const Value scaled = z * given(1, Slot::norm);
  return scaled + given(2, Slot::norm);
}

// Whichever mode it was exported in, it takes the statistics of the batch while it is trained.
Value batch_normalization(Site& site) {
  if (!site.seen(0).has_samples || site.seen(3).layer >= 0) return plain_batch_norm(site);
  Attributes attributes{{"epsilon", epsilon_of(site)},
                        {"momentum", std::round(1e9 * (1 - site.real("momentum", 0.9))) / 1e9}};
  if (site.whole.inventory.is_frozen(site.seen(3))) attributes["running"] = true;
  const Affine affine = affine_of(site);
  const Value mean = statistic(site, 3);
  return batch_norm(site.value(0), affine, mean, statistic(site, 4), attributes);
}

Value instance_normalization(Site& site) {
  return group_norm(site.value(0), site.seen(0).side(1), affine_of(site), epsilon_of(site));
}

Value group_normalization(Site& site) {
  return group_norm(site.value(0), site.integer("num_groups", 1), affine_of(site),
                    epsilon_of(site));
}

Value layer_normalization(Site& site) {
  const Value x = site.value(0);
  return layer_norm(x, site.integer("axis", -1), affine_of(site), epsilon_of(site));
}

// Until operator set 13, it took all axes from the given one on together.
Rule normalizing(Value (*function)(X, Index)) {
  return [function](Site& site) {
    const Value x = site.value(0);
    if (site.whole.operator_set >= 13) return function(x, site.integer("axis", -1));
    Dims rows = x.dims();
    rows.resize(axis_within(site.integer("axis", 1), x.rank()));
    rows.push_back(-1);
    return reshape(function(reshape(x, rows), -1), x.dims());
  };
}

}  // namespace

Rules statistic_rules() {
  using enum Reduction;
  return {{"ReduceSum", reduction(sum)},
          {"ReduceMean", reduction(mean)},
          {"ReduceMax", reduction(max)},
          {"ReduceMin", reduction(min)},
          {"ReduceSumSquare", reduction(sum, squared)},
          {"ReduceL1", reduction(sum, magnitude)},
          {"ReduceL2", reduction(sum, squared, guarded_root)},
          {"ReduceLogSumExp", log_sum_exp},
          {"GlobalAveragePool", global_pool(mean)},
          {"GlobalMaxPool", global_pool(max)},
          {"BatchNormalization", batch_normalization},
          {"InstanceNormalization", instance_normalization},
          {"GroupNormalization", group_normalization},
          {"LayerNormalization", layer_normalization},
          {"Softmax", normalizing(softmax)},
          {"LogSoftmax", normalizing(log_softmax)}};
}

}  // namespace covey::from_onnx
