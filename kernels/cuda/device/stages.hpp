#pragma once

#include "kernels/cuda/device/values.hpp"
#include "kernels/pointwise.hpp"
#include "kernels/stages.hpp"

namespace covey::cuda::device {

/// Where each lane of a pack finds its values in an affine map.
struct Places {
  Pack<int> channel, of_sample;
};

struct Affine {
  Affine() = default;
  Affine(const op::Affine& affine, Index of_channels)
      : centre(affine.centre), scale(affine.scale), shift(affine.shift), channels(of_channels) {}

  COVEY_PORTABLE bool is_by_sample() const {
    return centre.size() > channels || scale.size() > channels || shift.size() > channels;
  }

  COVEY_PORTABLE float operator()(float x, int channel, int of_sample) const {
    const auto at = [&](const Values& table) {
      return table[table.size() > channels ? of_sample : channel];
    };
    if (centre) x -= at(centre);
    if (scale) x *= at(scale);
    return shift ? x + at(shift) : x;
  }

  template <class Lanes>
  COVEY_PORTABLE Pack<float> operator()(const Lanes& x, const Places& places) const {
    Pack<float> y{};
    COVEY_UNROLL
    for (int lane = 0; lane < kLanes; ++lane)
      y[lane] = (*this)(x[lane], places.channel[lane], places.of_sample[lane]);
    return y;
  }

  Values centre, scale, shift;
  Index channels = 0;
};

/// Stages other than sums, on plain tensors. All threads take the same branches.
struct Chain {
  struct Stage {
    op::Stage::Kind kind{};
    op::Pointwise function;
    Values other;  ///< or where it stores
    Affine affine;
  };

  Chain() = default;
  Chain(const op::Images& shape, const Tensor& from)
      : size(shape.size()),
        channels(shape.channels),
        sample_size(shape.pixels * shape.channels),
        x(from) {}

  void append(const op::Stage& stage) {
    stages[count++] = {stage.kind,
                       stage.function,
                       stage.y ? stage.y : stage.other.whole(),
                       {stage.affine, channels}};
    notice(stage.affine);
  }
  /// Has `places_of` work out what this map needs.
  void notice(const op::Affine& affine) {
    by_channel |= bool(affine);
    by_sample |= Affine(affine, channels).is_by_sample();
  }

  COVEY_PORTABLE Index threads() const { return divide_up(size, kLanes); }
  COVEY_PORTABLE void operator()(Index pack) const { run(pack, places_of(pack)); }

  COVEY_PORTABLE Places places_of(Index pack) const {
    Places places{by_channel ? channels_of(pack, channels) : Pack<int>{}};
    for (int lane = 0; by_sample && lane < kLanes; ++lane) {
      const Index i = pack * kLanes + lane < size ? pack * kLanes + lane : 0;
      places.of_sample[lane] = static_cast<int>(i / sample_size * channels) + places.channel[lane];
    }
    return places;
  }

  COVEY_PORTABLE Pack<float> run(Index pack, const Places& places) const {
    using Kind = op::Stage::Kind;
    Pack<float> v = Affine()(x.load(pack), places);
    for (int k = 0; k < count; ++k) {
      const Stage& stage = stages[k];
      if (stage.kind == Kind::affine) {
        v = stage.affine(v, places);
      } else if (stage.kind == Kind::store) {
        stage.other.store(pack, v);
        for (int lane = 0; stage.other.is_narrow() && lane < kLanes; ++lane)
          v[lane] = from_bits(std::uint32_t{to_bf16(v[lane])} << 16);
      } else {
        change(stage, stage.affine(stage.other.load(pack), places), v);
      }
    }
    return v;
  }

  COVEY_PORTABLE static void change(const Stage& stage, const Pack<float>& u, Pack<float>& v) {
    if (stage.kind == op::Stage::Kind::add) {
      for (int lane = 0; lane < kLanes; ++lane) v[lane] += u[lane];
      return;
    }
    const auto parameter = static_cast<float>(stage.function.parameter);
    op::with_formula(stage.function.kind, [&](auto formula) {
      COVEY_UNROLL
      for (int lane = 0; lane < kLanes; ++lane) {
        v[lane] = stage.kind == op::Stage::Kind::apply
                      ? formula.at(v[lane], parameter).value
                      : op::formula::through_slope<decltype(formula)>(v[lane], u[lane], parameter);
      }
    });
  }

  Index size = 0, channels = 1, sample_size = 1;
  bool by_channel = false, by_sample = false;
  Values x;
  int count = 0;
  Stage stages[op::kMostStages];
};

}  // namespace covey::cuda::device
