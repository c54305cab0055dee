// Most samples are only shifted and mirrored, and those are copied row by row. The others take the
// general way, pixel by pixel.
#include <algorithm>
#include <optional>

#include "kernels/cpu/kernels.hpp"
#include "kernels/portable/sampling.hpp"

namespace covey::cpu {
namespace {

using Floats = portable::HostValues<float>;

/// Along one axis, pixel i of the batch is pixel `first + step * i` of the stored sample.
struct Stride {
  Index first = 0, step = 1;

  Index operator()(Index i) const { return first + step * i; }
  /// Those of `count` pixels that lie within a side of the sample.
  Range within(Index side, Index count) const {
    const Index begin = step > 0 ? -first : first - side + 1;
    return {std::clamp<Index>(begin, 0, count), std::clamp<Index>(begin + side, 0, count)};
  }
};
using Strides = std::array<Stride, Placement::kAxes>;

std::optional<Strides> as_plain_move(const Draw& draw) {
  const Distortion& d = draw.distortion;
  if (draw.partner_share > 0) return std::nullopt;
  Strides strides;
  for (int i = 0; i < Placement::kAxes; ++i) {
    const double* row = d.placement.matrix[i];
    strides[i] = {static_cast<Index>(d.placement.shift[i]), row[i] > 0 ? 1 : -1};
    const bool is_plain = std::abs(row[i]) == 1 && row[(i + 1) % 3] == 0 && row[(i + 2) % 3] == 0;
    if (!is_plain || static_cast<double>(strides[i].first) != d.placement.shift[i]) return {};
  }
  return strides;
}

std::optional<Strides> as_plain_copy(const Draw& draw) {
  const Distortion& d = draw.distortion;
  return d.gain != 1 || d.offset != 0 || d.noise > 0 ? std::nullopt : as_plain_move(draw);
}

/// A row of the batch's masks, which are counted through all samples and slices.
void assemble_mask_row(const portable::AssembleTargets<Floats>& o, Index row) {
  const ImageShape &shape = o.shape, &stored = o.targets.shape;
  const Draw& draw = o.draws[row / (shape.depth * shape.height)];
  const std::optional<Strides> strides = as_plain_move(draw);
  Range copied;
  Index line = 0;
  if (strides) {
    const Index slice = (*strides)[0](row / shape.height % shape.depth);
    const Index down = (*strides)[1](row % shape.height);
    line = (slice * stored.height + down) * stored.width;
    if (slice >= 0 && slice < stored.depth && down >= 0 && down < stored.height)
      copied = (*strides)[2].within(stored.width, shape.width);
  }
  for (Index column = 0; column < shape.width; ++column) {
    const Index i = row * shape.width + column;
    if (column < copied.begin || column >= copied.end) {
      o(i);
      continue;
    }
    for (Index c = 0; c < shape.channels; ++c)
      o.y.set(i * shape.channels + c,
              static_cast<float>(o.of_class(draw.row, line + (*strides)[2](column), c)));
  }
}

class Assembly {
 public:
  explicit Assembly(const op::AssembleBatch& o)
      : o_(o), general_(portable::work_for<Floats>(o)), line_(o.shape.width * o.shape.channels) {}

  Index floats_needed() const { return 2 * line_; }

  /// The slices are counted through the whole batch.
  void assemble(Range slices, float* workspace) const {
    const Index area = o_.shape.height * o_.shape.width;
    const double* spread = nullptr;  // the scaling that is in the workspace
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      const Index sample = slice / o_.shape.depth;
      const Draw& draw = general_.draws[sample];
      const std::optional<Strides> strides = as_plain_copy(draw);
      if (!strides) {
        for (Index i = slice * area; i < (slice + 1) * area; ++i) general_(i);
        continue;
      }
      float* y = o_.y.data<float>() + slice * o_.shape.height * line_;
      with_pixel_type(o_.images.type, [&]<class Pixel>(Pixel) {
        copy(o_.images.data<Pixel>() + draw.row * o_.stored.size(), slice % o_.shape.depth,
             *strides, y);
      });
      const double* scaling = general_.scaling_of(sample, 0);
      if (std::exchange(spread, scaling) != scaling) spread_over_a_line(scaling, workspace);
      normalize(workspace, workspace + line_, y);
      erase(draw.distortion, y);
    }
  }

 private:
  /// One slice, as raw pixel values.
  template <class Pixel>
  void copy(const Pixel* sample, Index slice, const Strides& strides, float* y) const {
    const auto& [deep, down, across] = strides;
    const auto [height, width, channels, depth] = o_.stored;
    const bool is_inside = deep(slice) >= 0 && deep(slice) < depth;
    const Range rows = is_inside ? down.within(height, o_.shape.height) : Range{};
    const Range columns = across.within(width, o_.shape.width);
    const bool fills = rows.size() == o_.shape.height && columns.size() == o_.shape.width;
    const auto start = [&](Index row) {
      return sample +
             ((deep(slice) * height + down(row)) * width + across(columns.begin)) * channels;
    };
    if (fills && down.step > 0 && across.step > 0 && width == o_.shape.width) {
      std::copy_n(start(0), rows.size() * line_, y);
      return;
    }
    if (!fills) std::fill_n(y, o_.shape.height * line_, 0.0F);
    for (Index row = rows.begin; row < rows.end && columns.size() > 0; ++row) {
      const Pixel* from = start(row);
      float* to = y + row * line_ + columns.begin * channels;
      if (across.step > 0) {
        std::copy_n(from, columns.size() * channels, to);
        continue;
      }
      for (Index i = 0; i < columns.size() * channels; i += channels) {
        for (Index c = 0; c < channels; ++c) to[i + c] = static_cast<float>(from[c - i]);
      }
    }
  }

  /// That makes one long loop of a row.
  void spread_over_a_line(const double* scaling, float* workspace) const {
    const Index channels = o_.shape.channels;
    for (Index i = 0; i < line_; i += channels) {
      std::copy_n(scaling, channels, workspace + i);
      std::copy_n(scaling + channels, channels, workspace + line_ + i);
    }
  }

  void normalize(const float* scale, const float* shift, float* y) const {
    for (float* row = y; row < y + o_.shape.height * line_; row += line_) {
      for (Index i = 0; i < line_; ++i) row[i] = row[i] * scale[i] + shift[i];
    }
  }

  void erase(const Distortion& d, float* y) const {
    const Index channels = o_.shape.channels;
    for (Index row = d.erase_top; row < d.erase_top + d.erase_height; ++row) {
      std::fill_n(y + row * line_ + d.erase_left * channels, d.erase_width * channels, 0.0F);
    }
  }

  op::AssembleBatch o_;
  portable::AssembleBatch<Floats> general_;
  Index line_;  ///< the values in a row
};

}  // namespace

template <>
Kernel compile(const op::AssembleBatch& o, Context& context) {
  const Assembly assembly(o);
  const int threads = context.threads_for(o.y.size);
  const Index stride = round_up(assembly.floats_needed(), 16);
  context.reserve(threads * stride * sizeof(float));
  return [=, slices = o.batch * o.shape.depth, &context] {
    context.parallel(slices, threads, [&](Range part, int thread) {
      assembly.assemble(part, context.workspace<float>() + thread * stride);
    });
  };
}

template <>
Kernel compile(const op::AssembleTargets& o, Context& context) {
  const auto general = portable::work_for<Floats>(o);
  const auto is = [](double value) { return [=](double each) { return each == value; }; };
  const bool is_plain_mask = o.classes > 0 && o.moves && !o.sample_weights &&
                             std::ranges::all_of(o.grid.step, is(1)) &&
                             std::ranges::all_of(o.grid.first, is(0));
  if (!is_plain_mask) return in_pieces(general, o.y.size, context);
  return [=, rows = o.batch * o.shape.depth * o.shape.height, &context] {
    context.parallel(rows, context.threads_for(o.y.size), [&](Range part, int /*thread*/) {
      for (Index row = part.begin; row < part.end; ++row) assemble_mask_row(general, row);
    });
  };
}

}  // namespace covey::cpu
