#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/stage_loops.cpp"
#include <hwy/foreach_target.h>

#include "kernels/cpu/number-inl.hpp"
#include "kernels/cpu/stage_loops.hpp"
#include "kernels/pointwise.hpp"

HWY_BEFORE_NAMESPACE();
namespace covey::cpu::HWY_NAMESPACE {
namespace {

/// Goes down one vector of channels.
class Column {
 public:
  HWY_INLINE Column(const Mapped& rows, Whole lanes)
      : at_(rows.values.first + lanes.at),
        pitch_(rows.values.pitch),
        centre_(lanes.load(rows.centre)),
        scale_(lanes.load(rows.scale)),
        shift_(lanes.load(rows.shift)) {}

  HWY_INLINE Vector next_unmapped() { return Whole{0}.load(std::exchange(at_, at_ + pitch_)); }
  HWY_INLINE Vector next() { return hn::MulAdd(next_unmapped() - centre_, scale_, shift_); }

 private:
  const float* at_;
  Index pitch_;
  Vector centre_, scale_, shift_;
};

/// y = `next(column of x, column of the other, parameter)`
template <class Next>
HWY_INLINE void fill(const Sweep& s, Lookahead& ahead, const Next& next) {
  const Number parameter = s.parameter;
  const Index rows = s.size.rows, pitch = s.y.pitch;
  for (Whole lanes{0}; lanes.at < s.size.width; lanes.at += kLanes) {
    ahead.advance();
    Column x(s.x, lanes), other(s.other, lanes);
    float* y = s.y.first;
#pragma GCC unroll 2
    for (Index row = 0; row < rows; ++row, y += pitch) lanes.store(next(x, other, parameter), y);
  }
}

HWY_FLATTEN void map(const Sweep& s, Lookahead& ahead) {
  fill(s, ahead, [](Column& x, Column&, const Number&) HWY_ATTR { return x.next(); });
}

template <bool kRectifies>
HWY_FLATTEN void add(const Sweep& s, Lookahead& ahead) {
  fill(s, ahead, [](Column& x, Column& other, const Number&) HWY_ATTR {
    const Vector sum = x.next() + other.next();
    return kRectifies ? rectified(sum) : sum;
  });
}

// Flattened, since a formula can take in a Number's operations only once it is inlined here.
template <class Formula>
HWY_FLATTEN void apply(const Sweep& s, Lookahead& ahead) {
  fill(s, ahead, [](Column& x, Column&, const Number& parameter) HWY_ATTR {
    return Formula::at(Number(x.next()), parameter).value.vector;
  });
}

template <class Formula>
HWY_FLATTEN void slope(const Sweep& s, Lookahead& ahead) {
  fill(s, ahead, [](Column& x, Column& other, const Number& parameter) HWY_ATTR {
    return op::formula::through_slope<Formula>(Number(x.next_unmapped()), Number(other.next()),
                                               parameter)
        .vector;
  });
}

constexpr hn::Repartition<double, Floats> kDoubles;

template <int kHalf>
HWY_INLINE auto doubles_of(Vector value) {
  return kHalf == 0 ? hn::PromoteLowerTo(kDoubles, value) : hn::PromoteUpperTo(kDoubles, value);
}

HWY_INLINE void add_to(double* sums, hn::Vec<decltype(kDoubles)> value) {
  hn::StoreU(hn::LoadU(kDoubles, sums) + value, kDoubles, sums);
}

enum class Second : std::uint8_t { none, products, squares };

/// A block's few rows are summed in float32. Squares are those of the distances from its first
/// row, which keeps a variance exact beside a large mean.
template <Second kSecond>
HWY_FLATTEN void sum(const Sweep& s, Lookahead& ahead) {
  constexpr bool kSquares = kSecond == Second::squares;
  constexpr int kChains = 4;  // as many additions as are under way at once
  const auto count = hn::Set(kDoubles, static_cast<double>(s.size.rows));
  for (Whole lanes{0}; lanes.at < s.size.width; lanes.at += kLanes) {
    ahead.advance();
    Column x(s.x, lanes), other(s.other, lanes);
    const Vector pivot = lanes.load(s.x.values.first);
    Vector terms[kChains], products[kChains];
    unrolled<kChains>([&](auto i) HWY_ATTR { terms[i] = products[i] = zeros(); });
    const auto take = [&](int chain) HWY_ATTR {
      const Vector value = kSquares ? x.next_unmapped() - pivot : x.next_unmapped();
      terms[chain] += value;
      if (kSecond != Second::none)
        products[chain] = hn::MulAdd(value, kSquares ? value : other.next(), products[chain]);
    };
    Index left = s.size.rows;
    for (; left >= kChains; left -= kChains) unrolled<kChains>(take);
    for (; left > 0; --left) take(0);

    unrolled<2>([&](auto half) HWY_ATTR {
      auto first = doubles_of<half>(terms[0] + terms[1] + (terms[2] + terms[3]));
      auto second = doubles_of<half>(products[0] + products[1] + (products[2] + products[3]));
      if constexpr (kSquares) {
        const auto whole = hn::MulAdd(count, doubles_of<half>(pivot), first);
        second = hn::MulAdd(first + whole, doubles_of<half>(pivot), second);
        first = whole;
      }
      add_to(s.terms + lanes.at + half * kLanes / 2, first);
      if (kSecond != Second::none) add_to(s.products + lanes.at + half * kLanes / 2, second);
    });
  }
}

StageLoops loops_of(op::Function function) {
  StageLoops loops;
  op::with_formula(function, [&]<class Formula>(Formula) {
    loops = {kLanes,
             map,
             add<false>,
             add<true>,
             apply<Formula>,
             slope<Formula>,
             sum<Second::none>,
             sum<Second::products>,
             sum<Second::squares>};
  });
  return loops;
}

}  // namespace
}  // namespace covey::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace covey::cpu {

StageLoops stage_loops(op::Function function) {
  HWY_EXPORT_T(versions, loops_of);
  return HWY_DYNAMIC_DISPATCH_T(versions)(function);
}

}  // namespace covey::cpu
#endif
