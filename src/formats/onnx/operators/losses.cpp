// Losses within the model, and the identity matrix with which they pick the pairs of a batch.
#include <fmt/ranges.h>
#include "base/error.hpp"
#include "formats/onnx/operators/rules.hpp"
#include "tracing/batch.hpp"

namespace covey::from_onnx {
namespace {

/// 0, 1, 2 and so on along one of `rank` axes.
Value counting(Tracer& tracer, Index count, bool counts_samples, std::size_t axis,
               std::size_t rank) {
  Dims dims(rank, 1);
  dims[axis] = count;
  if (counts_samples) return reshape(places_in_batch(tracer), dims);
  return constant_of(&tracer, dims, all_axes(blank_numbers(dims).size()));
}

/// Whether an axis has the samples of the batch, or what each was paired with.
bool follows_batch(const Value& x, Index axis) {
  const Number side = (*shape_of(x).numbers)[axis];
  return side.follows_batch && x.side(axis) == x.tracer->batch();
}

/// The classes are the second axis. A label that is none of them gives NaN.
Value negative_log_likelihood(const Site& site, const Value& logs) {
  site.needs_unscaled(1);
  const Value labels = site.value(1);
  Dims dims = labels.dims();
  if (logs.rank() < 2 || dims != permuted(logs.dims(), without(all_axes(logs.rank()), {1})))
    refuse("its labels of {} do not fit its scores of {}", dims, logs.dims());
  dims.insert(dims.begin() + 1, 1);
  const Value classes =
      counting(site.whole.tracer, logs.side(1), follows_batch(logs, 1), 1, logs.rank());
  const Value hits = equal(reshape(labels, dims), classes);
  const auto picked = [&](const Value& x) {
    return reduce(Reduction::sum, where(hits, x, 0), {1});
  };
  const Value ignored = site.attribute("ignore_index") != nullptr
                            ? equal(labels, static_cast<double>(site.integer("ignore_index", 0)))
                            : 0;
  const Value weights =
      (site.has(2) ? picked(reshape(site.value(2), classes.dims())) : 1) * (1 - ignored);
  Value losses = where(ignored, 0, -picked(logs) / (picked(1) + ignored)) * weights;
  const std::string how = site.text("reduction", "mean");
  const Dims all = all_axes(losses.rank());
  if (how == "none") return losses;
  if (how == "sum") return reduce(Reduction::sum, losses, all);
  if (weights.rank() == 0) return reduce(Reduction::mean, losses, all);
  return reduce(Reduction::sum, losses, all) / reduce(Reduction::sum, weights, all);
}

Values cross_entropy(Site& site) {
  const Value logs = log_softmax(site.value(0), 1);
  return {negative_log_likelihood(site, logs), logs};
}

Value eye_like(Site& site) {
  const Value& x = site.seen(0);
  if (x.rank() != 2) refuse("its input is no matrix");
  const bool is_filled = x.is_constant() && !x.numbers->empty() && x.numbers->front().fills_shape;
  Tracer& tracer = site.whole.tracer;
  const auto places = [&](Index axis) {
    const bool counts_samples = is_filled ? x.side(axis) == tracer.batch() : follows_batch(x, axis);
    if (!counts_samples && (is_filled || x.has_samples)) tracer.build_size_in();
    return counting(tracer, x.side(axis), counts_samples, axis, 2);
  };
  if (site.attribute("dtype") != nullptr)
    site.gives_whole = !is_real(element_of(site.integer("dtype", 0)));
  const Value rows = places(0) + static_cast<double>(site.integer("k", 0));
  return equal(rows, places(1));
}

}  // namespace

Rules loss_rules() {
  return {{"NegativeLogLikelihoodLoss",
           [](Site& site) { return negative_log_likelihood(site, site.value(0)); }},
          {"SoftmaxCrossEntropyLoss", cross_entropy},
          {"EyeLike", eye_like}};
}

}  // namespace covey::from_onnx
