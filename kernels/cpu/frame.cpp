#include "kernels/cpu/frame.hpp"

#include <limits>

#include "base/error.hpp"

namespace covey::cpu {
namespace {

/// The floats of short lines that go through stages together.
constexpr Index kGathered = 2048;

}  // namespace

Frame::Frame(const ImageShape& image, Index samples, const Triple& sides, const Reach& reach,
             Index pitch)
    : image_(image), reach_(reach), samples_(samples), pitch_(pitch) {
  for (int axis = 0; axis < 3; ++axis) {
    sides_[axis] = (sides[axis] / reach.period[axis] - 1) * reach.step[axis] + reach.most[axis] -
                   reach.least[axis] + 1;
  }
  if (size() > std::numeric_limits<std::int32_t>::max())
    refuse("a layer's window of {} pixels is too large for the CPU's kernels", volume_of(sides_));
}

Index Frame::distance_to(const Stencil::Tap& tap) const {
  return distance(tap.place) - distance(reach_.least);
}

Offsets Frame::corners(const Triple& counts, const Triple& step) const {
  Offsets all;
  for (Index sample = 0; sample < samples_; ++sample) {
    for (Index i = 0; i < volume_of(counts); ++i) {
      const auto [slice, row, column] = place_within(counts, i);
      all.push_back(static_cast<std::int32_t>(
          distance({sample * sides_[0] + slice * step[0], row * step[1], column * step[2]})));
    }
  }
  return padded(all);
}

Frame::Overlap Frame::overlap_of(const Box& box) const {
  Overlap overlap;
  for (int axis = 0; axis < 3; ++axis) {
    const Index origin = overlap.origin[axis] =
        box.corner[axis] / reach_.period[axis] * reach_.step[axis] + reach_.least[axis];
    overlap.inside[axis] = {std::clamp<Index>(-origin, 0, sides_[axis]),
                            std::clamp<Index>(triple_of(image_)[axis] - origin, 0, sides_[axis])};
  }
  return overlap;
}

/// Calls `visit(lines)` for each plane, or for all at once if they lie together in both places.
/// Where windows have one tap along an axis, what their stride steps over is left out.
template <class Visit>
void Frame::for_each_plane(const Box& box, const Overlap& overlap, float* values,
                           const Visit& visit) const {
  const auto& [slices, rows, columns] = overlap.inside;
  const auto every = [&](int axis) {
    return reach_.most[axis] == reach_.least[axis] && sides_[axis] > 1 ? reach_.step[axis] : 1;
  };
  const Index top = round_up(rows.begin, every(1)), count = divide_up(rows.end - top, every(1));
  if (columns.size() == 0 || count <= 0) return;
  const auto lines_of = [&](Index sample, Index slice) {
    const Index plane = (box.samples.begin + sample) * image_.depth + overlap.origin[0] + slice;
    const Index line = plane * image_.height + overlap.origin[1] + top;
    const Index at = distance({sample * sides_[0] + slice, top, columns.begin});
    return Lines{line * image_.width + overlap.origin[2] + columns.begin,
                 columns.size(),
                 count,
                 every(1) * image_.width,
                 {values != nullptr ? values + at : nullptr, distance({0, every(1), 0})}};
  };
  if (sides_ == triple_of(image_) && slices.size() * count * columns.size() == image_.pixels()) {
    Lines all = lines_of(0, 0);
    all.count *= image_.depth * box.samples.size();
    return visit(all);
  }
  for (Index sample = 0; sample < box.samples.size(); ++sample) {
    for (Index slice = round_up(slices.begin, every(0)); slice < slices.end; slice += every(0))
      visit(lines_of(sample, slice));
  }
}

/// Stages are slow to start, so short lines go through them together, and are copied to or from
/// their places.
Index Frame::lines_at_once(const Lines& lines, const Chain& chain) const {
  const Index size = lines.length * pitch_;
  if (lines.step != lines.length) return 1;
  if (lines.rows.pitch == size) return lines.count;
  return chain.only_copies() || 4 * size > kGathered ? 1 : std::min(lines.count, kGathered / size);
}

void Frame::pad(const Overlap& overlap, Index samples, float padding, float* values) const {
  const auto& [slices, rows, columns] = overlap.inside;
  float* done = values;
  for (Index sample = 0; sample < samples; ++sample) {
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      for (Index row = rows.begin; row < rows.end; ++row) {
        float* line = values + distance({sample * sides_[0] + slice, row, columns.begin});
        std::fill(done, line, padding);
        done = line + columns.size() * pitch_;
      }
    }
  }
  std::fill(done, values + samples * volume_of(sides_) * pitch_, padding);
}

void Frame::fill(const Chain& from, const Box& box, Range channels, Canvas& canvas, Worker& worker,
                 float padding) const {
  const Overlap overlap = overlap_of(box);
  if (overlap.inside != canvas.inside || box.samples.size() > canvas.samples) {
    canvas = {canvas.values, overlap.inside, box.samples.size()};
    pad(overlap, canvas.samples, padding, canvas.values);
  }
  for_each_plane(box, overlap, canvas.values, [&](const Lines& lines) {
    const Index at_once = lines_at_once(lines, from), size = lines.length * pitch_;
    const bool gathers = at_once > 1 && lines.rows.pitch != size;
    alignas(64) float gathered[kGathered];
    for (Index i = 0; i < lines.count; i += at_once) {
      const Index count = std::min(at_once, lines.count - i);
      from.load({lines.pixels(i, count), channels},
                {gathers ? gathered : lines.rows.from(i).first, pitch_}, worker);
      if (gathers) loops_.copy({gathered, size}, lines.rows.from(i), {count, size});
    }
  });
}

void Frame::drain(const Chain& to, const Box& box, Range channels, float* values,
                  Worker& worker) const {
  for_each_plane(box, overlap_of(box), values, [&](const Lines& lines) {
    const Index at_once = lines_at_once(lines, to), size = lines.length * pitch_;
    const bool gathers = at_once > 1 && lines.rows.pitch != size;
    alignas(64) float gathered[kGathered];
    for (Index i = 0; i < lines.count; i += at_once) {
      const Index count = std::min(at_once, lines.count - i);
      if (gathers) loops_.copy(lines.rows.from(i), {gathered, size}, {count, size});
      to.store({lines.pixels(i, count), channels},
               {gathers ? gathered : lines.rows.from(i).first, pitch_}, worker);
    }
  });
}

void Frame::foresee(const Chain& chain, const Box& box, Range channels, Lookahead& ahead,
                    const Chain* beside) const {
  for_each_plane(box, overlap_of(box), nullptr, [&](const Lines& lines) {
    const Index at_once = lines.step == lines.length ? lines.count : 1;
    for (Index i = 0; i < lines.count; i += at_once)
      chain.foresee({lines.pixels(i, at_once), channels}, ahead, beside);
  });
}

}  // namespace covey::cpu
