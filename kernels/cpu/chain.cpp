#include "kernels/cpu/chain.hpp"

#include <array>

#include "kernels/pointwise.hpp"

namespace covey::cpu {
namespace {

using Kind = op::Stage::Kind;
using hwy::bfloat16_t;

/// A patch goes through the stages in blocks that stay in the first-level cache. Their rows are few
/// enough for float32 to add them up accurately.
constexpr Index kBlockWidth = 128, kBlockSize = 2048, kBlockRows = 64;

constexpr std::array<float, kBlockWidth> all_being(float value) {
  std::array<float, kBlockWidth> row{};
  row.fill(value);
  return row;
}
alignas(64) constexpr auto kZeros = all_being(0), kOnes = all_being(1);

bool is_same(const op::Strip& one, const op::Strip& other) {
  return one.tensor.block == other.tensor.block && one.tensor.offset == other.tensor.offset &&
         one.channels == other.channels;
}

}  // namespace

/// One block on its way through the steps. Values are copied only where they must be.
class Chain::Journey {
 public:
  Journey(const Chain& chain, Worker& worker) : chain_(chain), worker_(worker) {}

  void take(const Patch& block, ConstRows from, Rows to) {
    block_ = block;
    size_ = {block.pixels.size(), block.channels.size()};
    pitch_ = round_up(size_.width, kLine);
    is_whole_ = (size_.width & (chain_.lanes_ - 1)) == 0;
    sample_ = chain_.goes_by_sample_ ? block.pixels.begin / chain_.shape_.pixels : 0;
    fetched_ = nullptr;
    values_ = from.first != nullptr ? from : fetch(chain_.stored_, {own_, pitch_});
    const Step* const end = chain_.steps_.data() + chain_.steps_.size();
    for (const Step* step = chain_.steps_.data(); step != end; ++step) {
      if (step->kind == Kind::store) {
        store(step->y, /*goes_on=*/step + 1 != end || to.first != nullptr);
      } else {
        sweep(*step, step + 1 != end ? place_for(step[1]) : place_for(to));
      }
    }
    if (to.first != nullptr && to.first != values_.first) chain_.floats_.copy(values_, to, size_);
  }

  /// Of any size.
  void copy(const op::Strips& strips, const Patch& patch, Rows to) const {
    Index first = 0;
    for (const auto& [tensor, pitch, channels] : strips.all) {
      const Index begin = std::max(first, patch.channels.begin);
      const Index end = std::min(first + channels.size(), patch.channels.end);
      if (begin < end) {
        copy(tensor, patch.pixels.begin * pitch + channels.begin + begin - first, pitch,
             to.from(0, begin - patch.channels.begin), {patch.pixels.size(), end - begin});
      }
      first += channels.size();
    }
  }

 private:
  /// It looks ahead meanwhile, since copying is most of what a pool does.
  void copy(ConstRows from, Rows to, Size size) const {
    constexpr Index kBetweenLooks = 512;
    if (size.rows * size.width <= kBetweenLooks) return chain_.floats_.copy(from, to, size);
    const Index rows = divide_up(kBetweenLooks, size.width);
    for (Index row = 0; row < size.rows; row += rows) {
      worker_.ahead.advance();
      chain_.floats_.copy(from.from(row), to.from(row),
                          {std::min(rows, size.rows - row), size.width});
    }
  }

  void copy(const Tensor& from, Index at, Index pitch, Rows to, Size size) const {
    if (from.type == Type::bf16)
      return chain_.bf16_.widen({from.data<bfloat16_t>() + at, pitch}, to, size);
    copy({from.data<float>() + at, pitch}, to, size);
  }

  bool can_be_used_in_place(const Tensor& t) const { return is_whole_ && t.type == Type::f32; }

  template <class T>
  RowsOf<T> block_of(const Tensor& y) const {
    return RowsOf<T>{y.data<T>(), chain_.shape_.channels}.from(block_.pixels.begin,
                                                               block_.channels.begin);
  }

  ConstRows fetch(const op::Strips& strips, Rows room) const {
    if (!strips) return {kZeros.data(), 0};
    const auto& [tensor, pitch, channels] = strips.all.front();
    if (block_.channels.end <= channels.size() && can_be_used_in_place(tensor)) {
      return ConstRows{tensor.data<float>(), pitch}.from(block_.pixels.begin,
                                                         channels.begin + block_.channels.begin);
    }
    copy(strips, block_, room);
    return room;
  }

  /// A slope and a sum often read the same.
  ConstRows fetch_other(const op::Strips& strips) {
    if (fetched_ == nullptr || !std::ranges::equal(strips.all, fetched_->all, is_same))
      other_ = fetch(strips, {for_other_, pitch_});
    fetched_ = &strips;
    return other_;
  }

  const float* fetch(const Tensor& table, const float* otherwise, float* room) const {
    if (!table) return otherwise;
    const Index channels = chain_.shape_.channels;
    const Index at = (table.size > channels ? sample_ * channels : 0) + block_.channels.begin;
    if (can_be_used_in_place(table)) return table.data<float>() + at;
    copy(table, at, 0, {room}, {1, size_.width});
    return room;
  }

  Mapped mapped(ConstRows values, const op::Affine& affine, float* room) const {
    return {values, fetch(affine.centre, kZeros.data(), room),
            fetch(affine.scale, kOnes.data(), room + kBlockWidth),
            fetch(affine.shift, kZeros.data(), room + 2 * kBlockWidth)};
  }

  Rows place_for(const Step& next) {
    return next.y && can_be_used_in_place(next.y) ? block_of<float>(next.y) : Rows{own_, pitch_};
  }
  Rows place_for(Rows to) {
    return to.first != nullptr && (is_whole_ || to.pitch >= pitch_) ? to : Rows{own_, pitch_};
  }

  void sweep(const Step& step, Rows y) {
    Sweep s{mapped(values_, step.before, tables_),
            mapped(step.other ? fetch_other(step.other) : ConstRows{kZeros.data(), 0}, step.affine,
                   tables_ + 3 * kBlockWidth),
            size_, step.function.parameter, y};
    if (step.is_sum()) {
      if (step.kind == Kind::sum_each) chain_.begin_sample(sample_, worker_);
      s.terms = chain_.sums_of(step, sample_, worker_) + block_.channels.begin;
      s.products = s.terms + chain_.sums_pitch();
    } else {
      values_ = y;
    }
    step.loop(s, worker_.ahead);
  }

  void store(const Tensor& y, bool goes_on) {
    if (y.type != Type::bf16) {
      if (const Rows to = block_of<float>(y); to.first != values_.first) copy(values_, to, size_);
      return;
    }
    chain_.bf16_.narrow(values_, block_of<bfloat16_t>(y), size_);
    if (!goes_on) return;
    chain_.bf16_.widen(block_of<bfloat16_t>(y), {own_, pitch_}, size_);
    values_ = {own_, pitch_};
  }

  const Chain& chain_;
  Worker& worker_;
  Patch block_;
  Size size_;
  Index pitch_ = 0, sample_ = 0;
  bool is_whole_ = false;  ///< its rows are whole vectors
  ConstRows values_, other_;
  const op::Strips* fetched_ = nullptr;
  alignas(64) float own_[kBlockSize], for_other_[kBlockSize], tables_[6 * kBlockWidth];
};

Chain::Chain(const op::Images& shape, const op::Strips& stored, const op::Stages& stages,
             Context& context)
    : shape_(shape),
      stored_(stored.slice({0, shape.channels}, shape.channels)),
      context_(&context) {
  for (const op::Stage& stage : stages) add_step(stage);
  const auto touch = [&](const op::Strips& strips) {
    for (Index first = 0; const op::Strip& strip : strips.all) {
      if (!touches(strip)) touched_.push_back({strip, first});
      first += strip.channels.size();
    }
  };
  touch(stored_);
  for (const Step& step : steps_) {
    touch(step.other);
    touch(op::Strips(step.y).slice({0, shape.channels}, shape.channels));
  }
  context.reserve_sums(sums_of_batch_ + shape.samples * sums_of_sample_);
}

bool Chain::touches(const op::Strip& strip) const {
  return std::ranges::any_of(touched_, [&](const Touched& t) { return is_same(t.strip, strip); });
}

void Chain::add_step(const op::Stage& stage) {
  for (const Tensor* table : {&stage.affine.centre, &stage.affine.scale, &stage.affine.shift})
    goes_by_sample_ |= table->size > shape_.channels;
  const StageLoops loops = stage_loops(stage.function.kind);
  const auto follows = [&](StageLoop loop) {
    return !steps_.empty() && steps_.back().loop == loop;
  };
  if (stage.kind == Kind::apply && stage.function.kind == op::Function::relu &&
      follows(loops.add)) {
    steps_.back().loop = loops.add_rectified;
    return;
  }

  Step step{stage};
  step.other = stage.other.slice({0, shape_.channels}, shape_.channels);
  if ((stage.kind == Kind::add || stage.kind == Kind::apply) && follows(loops.map)) {
    step.before = steps_.back().before;
    steps_.pop_back();
  }
  switch (stage.kind) {
    case Kind::affine:
      step.loop = loops.map;
      step.before = std::exchange(step.affine, {});
      break;
    case Kind::add: step.loop = loops.add; break;
    case Kind::apply: step.loop = loops.apply; break;
    case Kind::slope: step.loop = loops.slope; break;
    case Kind::store: break;
    case Kind::sum:
    case Kind::sum_each:
      step.loop = stage.other ? loops.sum_products : loops.sum_squares;
      if (!stage.sums.both && !stage.sums.products) step.loop = loops.sum;
      Index& count = stage.kind == Kind::sum ? sums_of_batch_ : sums_of_sample_;
      step.sums_at = std::exchange(count, count + 2 * sums_pitch());
      goes_by_sample_ |= stage.kind == Kind::sum_each;
  }
  steps_.push_back(step);
}

void Chain::load(const Patch& patch, Rows to, Worker& worker) const {
  if (steps_.empty() && stored_) return Journey(*this, worker).copy(stored_, patch, to);
  run(patch, {}, to, worker);
}

void Chain::store(const Patch& patch, ConstRows from, Worker& worker) const {
  run(patch, from, {}, worker);
}

void Chain::run(const Patch& patch, ConstRows from, Rows to, Worker& worker) const {
  Journey journey(*this, worker);
  const auto [pixels, channels] = patch;
  const Index width = round_up(std::min(kBlockWidth, channels.size()), kLine);
  const Index rows =
      pixels.size() * width <= kBlockSize ? kBlockRows : std::min(kBlockRows, kBlockSize / width);
  for (Index pixel = pixels.begin, end = 0; pixel < pixels.end; pixel = end) {
    end = std::min(pixels.end, pixel + rows);
    if (goes_by_sample_) end = std::min(end, round_up(pixel + 1, shape_.pixels));
    for (Index c = channels.begin; c < channels.end; c += kBlockWidth) {
      const auto within = [&](auto all) {
        return all.first != nullptr ? all.from(pixel - pixels.begin, c - channels.begin) : all;
      };
      journey.take({{pixel, end}, {c, std::min(channels.end, c + kBlockWidth)}}, within(from),
                   within(to));
    }
  }
}

void Chain::foresee(const Patch& patch, Lookahead& ahead, const Chain* beside) const {
  for (const auto& [strip, first] : touched_) {
    const Index begin = std::max(first, patch.channels.begin);
    const Index end = std::min(first + strip.channels.size(), patch.channels.end);
    if (begin >= end || (beside != nullptr && beside->touches(strip))) continue;
    const auto bytes = static_cast<Index>(size_of(strip.tensor.type));
    const Index at = patch.pixels.begin * strip.pitch + strip.channels.begin + begin - first;
    ahead.add(strip.tensor.data<std::byte>() + at * bytes, patch.pixels.size(),
              (end - begin) * bytes, strip.pitch * bytes);
  }
}

// ---- A worker has its sums over the batch, and after them those of the samples that it has met.

void Chain::begin(Worker& worker) const {
  worker.ahead.begin_kernel();
  std::fill_n(worker.sums(), sums_of_batch_, 0.0);
  worker.samples_summed = {};
}

void Chain::begin_sample(Index sample, Worker& worker) const {
  Range& met = worker.samples_summed;
  const auto clear = [&](Index which) {
    std::fill_n(worker.sums() + sums_of_batch_ + which * sums_of_sample_, sums_of_sample_, 0.0);
  };
  if (met.size() == 0) met = {sample, sample};
  while (sample < met.begin) clear(--met.begin);
  while (sample >= met.end) clear(met.end++);
}

double* Chain::sums_of(const Step& step, Index sample, const Worker& worker) const {
  const Index first = step.kind == Kind::sum ? 0 : sums_of_batch_ + sample * sums_of_sample_;
  return worker.sums() + first + step.sums_at;
}

void Chain::write_sums(const Step& step, int threads) const {
  const Index channels = shape_.channels;
  const auto write = [&](const double* sums, const Tensor& to, Index row) {
    if (!to) return;
    if (to.type == Type::f64) {
      std::copy_n(sums, channels, to.data<double>() + row * channels);
    } else if (to.type == Type::f32) {
      std::copy_n(sums, channels, to.data<float>() + row * channels);
    } else {
      std::transform(sums, sums + channels, to.data<bfloat16_t>() + row * channels,
                     hwy::BF16FromF64);
    }
  };
  for (Index sample = 0; sample < (step.kind == Kind::sum ? 1 : shape_.samples); ++sample) {
    double* totals = nullptr;
    for (int thread = 0; thread < threads; ++thread) {
      const Worker& worker = context_->worker(thread);
      const Range met = worker.samples_summed;
      if (step.kind == Kind::sum_each && (sample < met.begin || sample >= met.end)) continue;
      double* own = sums_of(step, sample, worker);
      if (totals == nullptr) totals = own;
      if (totals != own) std::transform(own, own + 2 * sums_pitch(), totals, totals, std::plus());
    }
    write(totals, step.sums.both, 2 * sample);
    write(totals + sums_pitch(), step.sums.both, 2 * sample + 1);
    write(totals, step.sums.terms, sample);
    write(totals + sums_pitch(), step.sums.products, sample);
  }
}

}  // namespace covey::cpu
