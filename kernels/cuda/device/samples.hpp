#pragma once

#include <cmath>

#include "kernels/cuda/device/values.hpp"
#include "kernels/ops.hpp"

/// The kernels that read each sample's Draw.
namespace covey::cuda::device {

struct AssembleBatch {
  ImageShape shape;
  Type pixel_type = Type::u8;
  const void* images = nullptr;
  const Draw* draws = nullptr;
  const double* scale = nullptr;  ///< for each channel, y = pixel * scale + shift
  const double* shift = nullptr;
  Values y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Place to = Place::of(i, shape);
    const Draw& draw = draws[to.sample];
    const Distortion& d = draw.distortion;
    Place from{draw.row, to.row - d.down, to.column - d.right, to.channel, to.slice};
    if (d.flip != 0) from.column = shape.width - 1 - from.column;

    const double stored = from.inside(shape) ? pixel(from.in(shape)) : 0;
    const bool erased = to.row >= d.erase_top && to.row < d.erase_top + d.erase_height &&
                        to.column >= d.erase_left && to.column < d.erase_left + d.erase_width;
    y.set(i, erased ? 0 : static_cast<float>(stored * scale[to.channel] + shift[to.channel]));
  }

  COVEY_PORTABLE double pixel(Index i) const {
    if (pixel_type == Type::u8) return static_cast<const std::uint8_t*>(images)[i];
    if (pixel_type == Type::u16) return static_cast<const std::uint16_t*>(images)[i];
    if (pixel_type == Type::f32) return static_cast<const float*>(images)[i];
    return static_cast<const double*>(images)[i];
  }
};

struct Dropout {
  Index sample_size = 0;
  double rate = 0;
  Random random{0, Purpose::dropout};
  const Draw* draws = nullptr;
  Values x, y;

  COVEY_PORTABLE Index threads() const { return y.size(); }

  COVEY_PORTABLE void operator()(Index i) const {
    const Random stream = random.branch(draws[i / sample_size].position);
    const bool dropped = stream.uniform(i % sample_size) < rate;
    y.set(i, dropped ? 0 : x[i] / static_cast<float>(1 - rate));
  }
};

inline Dropout work_for(const op::Dropout& o) {
  return {.sample_size = o.x.size / o.batch,
          .rate = o.rate,
          .random = o.random,
          .draws = o.draws.data<Draw>(),
          .x = o.x,
          .y = o.y};
}

/// A thread for each sample: beside the layers before it, the loss is little work.
struct CrossEntropy {
  Index batch = 0, classes = 0;
  double smoothing = 0;
  const std::int32_t* labels = nullptr;
  const Draw* draws = nullptr;
  const op::StepState* state = nullptr;
  double* scores = nullptr;
  Values logits, dlogits;

  COVEY_PORTABLE Index threads() const { return batch; }

  COVEY_PORTABLE void operator()(Index n) const {
    const Index first = n * classes;
    const Index label = first + labels[draws[n].row];
    Index predicted = first;
    for (Index i = first; i < first + classes; ++i) {
      if (logits[i] > logits[predicted]) predicted = i;
    }

    const float largest = logits[predicted];
    const double spread = smoothing / static_cast<double>(classes);
    const auto target = [&](Index i) { return i == label ? spread + 1 - smoothing : spread; };
    double total = 0;
    double target_logit = 0;
    for (Index i = first; i < first + classes; ++i) {
      total += expf(logits[i] - largest);
      target_logit += target(i) * (logits[i] - largest);
    }
    scores[2 * n] = log(total) - target_logit;
    scores[2 * n + 1] = predicted == label ? 1 : 0;

    const double share = 1 / total;
    const double scale = state->loss_scale;
    for (Index i = first; i < first + classes; ++i) {
      dlogits.set(i, static_cast<float>((expf(logits[i] - largest) * share - target(i)) * scale));
    }
  }
};

inline CrossEntropy work_for(const op::CrossEntropy& o) {
  return {.batch = o.batch,
          .classes = o.logits.size / o.batch,
          .smoothing = o.smoothing,
          .labels = o.labels.data<std::int32_t>(),
          .draws = o.draws.data<Draw>(),
          .state = o.state.data<op::StepState>(),
          .scores = o.scores.data<double>(),
          .logits = o.logits,
          .dlogits = o.dlogits};
}

}  // namespace covey::cuda::device
