// A formula goes over blocks that stay in the first-level cache, one step after another.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/map.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/number-inl.hpp"
#include "kernels/pointwise.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

using Kind = op::Step::Kind;

constexpr Index kBlock = 512;

/// Goes through the elements of a strided operand, in runs along its last axis.
class Cursor {
 public:
  Cursor(const op::Strides& strides, Index first)
      : strides_(strides), last_(strides.rank - 1), place_(strides.place_of(first)) {
    for (int axis = last_; axis >= 0; --axis) {
      at_[axis] = first % strides.axes[axis].side;
      first /= strides.axes[axis].side;
    }
  }

  template <class T>
  void read(const T* from, Index count, float* to) {
    for_each_run(count, [&](Index done, Index run, Index stride) HWY_ATTR {
      const T* source = from + place_;
      if (stride == 1)
        return sweep({0, run},
                     [&](auto lanes) HWY_ATTR { lanes.store(lanes.load(source), to + done); });
      if (stride == 0)
        return sweep({0, run}, [&](auto lanes) HWY_ATTR {
          lanes.store(splat(hwy::ConvertScalarTo<float>(*source)), to + done);
        });
      for (Index i = 0; i < run; ++i)
        to[done + i] = hwy::ConvertScalarTo<float>(source[i * stride]);
    });
  }

  template <class T>
  void write(const float* from, Index count, T* to) {
    for_each_run(count, [&](Index done, Index run, Index stride) HWY_ATTR {
      T* target = to + place_;
      if (stride == 1)
        return sweep({0, run},
                     [&](auto lanes) HWY_ATTR { lanes.store(lanes.load(from + done), target); });
      for (Index i = 0; i < run; ++i) target[i * stride] = hwy::ConvertScalarTo<T>(from[done + i]);
    });
  }

 private:
  template <class Visit>
  HWY_INLINE void for_each_run(Index count, const Visit& visit) {
    const op::Strides::Axis* axes = strides_.axes;
    for (Index done = 0; done < count;) {
      const Index run = std::min(count - done, axes[last_].side - at_[last_]);
      visit(done, run, axes[last_].stride);
      done += run;
      at_[last_] += run;
      place_ += run * axes[last_].stride;
      for (int axis = last_; axis > 0 && at_[axis] == axes[axis].side; --axis) {
        at_[axis] = 0;
        ++at_[axis - 1];
        place_ += axes[axis - 1].stride - axes[axis].side * axes[axis].stride;
      }
    }
  }

  const op::Strides& strides_;
  int last_;
  Index place_;
  Index at_[op::Strides::kMostAxes] = {};
};

/// A step's operands, for one block.
struct Operands {
  const float *a, *b, *c;
  double parameter;
};
using Loop = void (*)(const Operands&, Index count, float* y);

template <Kind kKind>
HWY_FLATTEN void arithmetic(const Operands& operands, Index count, float* y) {
  const Operands o = operands;
  sweep({0, count}, [&](auto lanes) HWY_ATTR {
    if constexpr (kKind == Kind::number) return lanes.store(splat(o.parameter), y);
    const Vector a = lanes.load(o.a), b = lanes.load(o.b);
    if constexpr (kKind == Kind::add) lanes.store(a + b, y);
    if constexpr (kKind == Kind::subtract) lanes.store(a - b, y);
    if constexpr (kKind == Kind::multiply) lanes.store(a * b, y);
    if constexpr (kKind == Kind::divide) lanes.store(a / b, y);
    if constexpr (kKind == Kind::less) lanes.store(hn::IfThenElseZero(a < b, splat(1)), y);
    if constexpr (kKind == Kind::equal) lanes.store(hn::IfThenElseZero(a == b, splat(1)), y);
    if constexpr (kKind == Kind::where)
      lanes.store(hn::IfThenElse(a == zeros(), lanes.load(o.c), b), y);
  });
}

void power(const Operands& o, Index count, float* y) {
  for (Index i = 0; i < count; ++i) y[i] = std::pow(o.a[i], o.b[i]);
}

template <class Formula, Number op::formula::Derivatives<Number>::* kPart>
HWY_FLATTEN void function(const Operands& o, Index count, float* y) {
  const Number parameter = o.parameter;
  sweep({0, count}, [&, x = o.a](auto lanes) HWY_ATTR {
    lanes.store((Formula::at(Number(lanes.load(x)), parameter).*kPart).vector, y);
  });
}

Loop loop_of(const op::Step& step) {
  switch (step.kind) {
    case Kind::number: return arithmetic<Kind::number>;
    case Kind::add: return arithmetic<Kind::add>;
    case Kind::subtract: return arithmetic<Kind::subtract>;
    case Kind::multiply: return arithmetic<Kind::multiply>;
    case Kind::divide: return arithmetic<Kind::divide>;
    case Kind::less: return arithmetic<Kind::less>;
    case Kind::equal: return arithmetic<Kind::equal>;
    case Kind::where: return arithmetic<Kind::where>;
    case Kind::power: return power;
    default: break;
  }
  using Parts = op::formula::Derivatives<Number>;
  Loop loop = nullptr;
  op::with_formula(step.function.kind, [&]<class Formula>(Formula) {
    loop = step.kind == Kind::value   ? function<Formula, &Parts::value>
           : step.kind == Kind::slope ? function<Formula, &Parts::slope>
                                      : function<Formula, &Parts::curvature>;
  });
  return loop;
}

/// Whether steps can work on the tensor itself.
bool is_at_hand(const op::Map::Operand& x) {
  return x.strides.is_dense() && x.tensor.type != Type::bf16;
}

/// Calls `use(a cursor at the block, the operand's elements)`.
template <class Use>
void with_cursor(const op::Map::Operand& x, Range block, const Use& use) {
  op::Strides strides = x.strides;
  if (strides.is_dense()) strides.append(block.end, 1);
  if (x.tensor.type == Type::bf16)
    return use(Cursor(strides, block.begin), x.tensor.data<hwy::bfloat16_t>());
  use(Cursor(strides, block.begin), x.tensor.data<float>());
}

/// Each input and step has a block of `room`, but the last may write to y itself.
void map_block(const op::Map& o, const std::vector<Loop>& loops, Range block, float* room) {
  const std::size_t last = o.inputs.size() + o.steps.size() - 1;
  const auto place = [&](std::size_t k) {
    return k == last && is_at_hand(o.y) ? o.y.tensor.data<float>() + block.begin
                                        : room + k * kBlock;
  };
  const float* known[op::Map::kMostInputs + op::Map::kMostSteps] = {room};
  std::size_t k = 0;
  for (const op::Map::Operand& x : o.inputs) {
    if (!is_at_hand(x))
      with_cursor(x, block, [&](Cursor at, auto* from) { at.read(from, block.size(), place(k)); });
    known[k] = is_at_hand(x) ? x.tensor.data<float>() + block.begin : place(k);
    ++k;
  }
  for (const op::Step& step : o.steps) {
    loops[k - o.inputs.size()](
        {known[step.a], known[step.b], known[step.c], step.function.parameter}, block.size(),
        place(k));
    known[k] = place(k);
    ++k;
  }
  if (!is_at_hand(o.y)) {
    with_cursor(o.y, block, [&](Cursor at, auto* to) { at.write(known[last], block.size(), to); });
  } else if (known[last] != place(last)) {
    std::copy_n(known[last], block.size(), place(last));
  }
}

Kernel map(const op::Map& o, Context& context) {
  std::vector<Loop> loops(o.steps.size());
  std::ranges::transform(o.steps, loops.begin(), loop_of);
  const int threads = context.threads_for(o.size);
  const Index room = (std::ssize(o.inputs) + std::ssize(o.steps)) * kBlock;
  context.reserve(threads * room * sizeof(float));
  return [=, &context] {
    context.parallel(divide_up(o.size, kBlock), threads, [&](Range blocks, int thread) {
      for (Index i = blocks.begin; i < blocks.end; ++i)
        map_block(o, loops, {i * kBlock, std::min(o.size, (i + 1) * kBlock)},
                  context.workspace<float>() + thread * room);
    });
  };
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

COVEY_DISPATCH(op::Map, map)

}  // namespace covey::cpu
#endif
