// The kernels that work sample by sample, from each sample's Draw.
#include <cmath>

#include "kernels/cpu/kernels.hpp"

namespace covey::cpu {
namespace {

/// Calls `work(n, draw)` for each sample, on as many threads as `values` is worth.
template <class Work>
Kernel per_sample(const Tensor& draws, const Tensor& values, Context& context, Work work) {
  const Index batch = draws.size / static_cast<Index>(sizeof(Draw));
  return [=, &context] {
    context.parallel(batch, context.threads_for(values.size), [&](Range part, int) {
      for (Index n = part.begin; n < part.end; ++n) work(n, draws.data<Draw>()[n]);
    });
  };
}

/// Copies an image with its flip and shift, as raw pixel values.
template <class Pixel>
void place(const Pixel* image, const ImageShape& shape, const Distortion& d, float* y) {
  const auto [height, width, channels, depth] = shape;
  if (d.flip == 0 && d.down == 0 && d.right == 0) {
    std::copy_n(image, shape.size(), y);
    return;
  }
  if (d.down != 0 || d.right != 0) std::fill_n(y, shape.size(), 0.0F);
  const Range rows{std::max<Index>(0, d.down), height + std::min<Index>(0, d.down)};
  const Range columns{std::max<Index>(0, d.right), width + std::min<Index>(0, d.right)};
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Pixel* from = image + (row - d.down) * width * channels;
    float* to = y + row * width * channels;
    if (d.flip == 0) {
      std::copy_n(from + (columns.begin - d.right) * channels, columns.size() * channels,
                  to + columns.begin * channels);
      continue;
    }
    for (Index column = columns.begin; column < columns.end; ++column) {
      const Pixel* pixel = from + (width - 1 - column + d.right) * channels;
      for (Index c = 0; c < channels; ++c) to[column * channels + c] = static_cast<float>(pixel[c]);
    }
  }
}

void erase(const ImageShape& shape, const Distortion& d, float* y) {
  for (Index row = d.erase_top; row < d.erase_top + d.erase_height; ++row) {
    std::fill_n(y + (row * shape.width + d.erase_left) * shape.channels,
                d.erase_width * shape.channels, 0.0F);
  }
}

}  // namespace

template <>
Kernel compile(const op::AssembleBatch& o, Context& context) {
  // The channels' constants are repeated for a whole row, which makes one long loop of it.
  const Index line = o.shape.width * o.shape.channels;
  std::vector<float> scale(line);
  std::vector<float> shift(line);
  for (Index i = 0; i < line; ++i) {
    const Index c = i % o.shape.channels;
    scale[i] = static_cast<float>(1 / (o.divisor * o.deviation[c]));
    shift[i] = static_cast<float>(-o.mean[c] / o.deviation[c]);
  }
  const ImageShape slice{o.shape.height, o.shape.width, o.shape.channels};
  return per_sample(o.draws, o.y, context, [=](Index n, const Draw& draw) {
    float* y = o.y.data<float>() + n * o.shape.size();
    with_pixel_type(o.images.type, [&]<class Pixel>(Pixel) {
      const Pixel* sample = o.images.data<Pixel>() + draw.row * o.shape.size();
      for (Index at = 0; at < o.shape.size(); at += slice.size()) {
        place(sample + at, slice, draw.distortion, y + at);
      }
    });
    for (float* row = y; row < y + o.shape.size(); row += line) {
      for (Index i = 0; i < line; ++i) row[i] = row[i] * scale[i] + shift[i];
    }
    for (Index at = 0; at < o.shape.size(); at += slice.size())
      erase(slice, draw.distortion, y + at);
  });
}

template <>
Kernel compile(const op::Dropout& o, Context& context) {
  const Index size = o.x.size / o.batch;
  const auto gain = static_cast<float>(1 / (1 - o.rate));
  return per_sample(o.draws, o.y, context, [=](Index n, const Draw& draw) {
    const Random random = o.random.branch(draw.position);
    const float* x = o.x.data<float>() + n * size;
    float* y = o.y.data<float>() + n * size;
    // A product rather than a branch, which could not be predicted.
    for (Index i = 0; i < size; ++i) {
      y[i] = x[i] * gain * static_cast<float>(random.uniform(i) >= o.rate);
    }
  });
}

template <>
Kernel compile(const op::CrossEntropy& o, Context& context) {
  const Index classes = o.logits.size / o.batch;
  const double spread = o.smoothing / static_cast<double>(classes);
  return per_sample(o.draws, o.logits, context, [=](Index n, const Draw& draw) {
    const Index label = o.labels.data<std::int32_t>()[draw.row];
    const float* logits = o.logits.data<float>() + n * classes;
    float* dlogits = o.dlogits.data<float>() + n * classes;
    const float* largest = std::max_element(logits, logits + classes);
    double total = 0;
    double target_logit = (1 - o.smoothing) * (logits[label] - *largest);
    for (Index c = 0; c < classes; ++c) {
      dlogits[c] = std::exp(logits[c] - *largest);
      total += dlogits[c];
      target_logit += spread * (logits[c] - *largest);
    }
    o.scores.data<double>()[2 * n] = std::log(total) - target_logit;
    o.scores.data<double>()[2 * n + 1] = largest - logits == label ? 1 : 0;

    const double scale = o.state.data<op::StepState>()->loss_scale;
    const double share = 1 / total;
    for (Index c = 0; c < classes; ++c) {
      const double target = spread + (c == label ? 1 - o.smoothing : 0);
      dlogits[c] = static_cast<float>((dlogits[c] * share - target) * scale);
    }
  });
}

}  // namespace covey::cpu
