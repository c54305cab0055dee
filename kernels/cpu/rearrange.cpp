#include <cstring>

#include "kernels/cpu/kernels.hpp"

namespace covey::cpu {

template <>
Kernel compile(const op::Zero& o, Context& /*context*/) {
  return [o] { std::memset(o.y.data<std::byte>(), 0, o.y.bytes()); };
}

template <>
Kernel compile(const op::Transpose& o, Context& context) {
  return [o, &context] {
    context.parallel(o.batch * o.columns, context.threads_for(o.x.size), [&](Range part, int) {
      for (Index line = part.begin; line < part.end; ++line) {
        const Index n = line / o.columns;
        const float* column = o.x.data<float>() + n * o.rows * o.columns + line % o.columns;
        float* row = o.y.data<float>() + line * o.rows;
        for (Index i = 0; i < o.rows; ++i) row[i] = column[i * o.columns];
      }
    });
  };
}

template <>
Kernel compile(const op::CopyChannels& o, Context& context) {
  return [o, &context] {
    const Index x_channels = o.x.size / o.pixels;
    const Index y_channels = o.y.size / o.pixels;
    context.parallel(o.pixels, context.threads_for(o.pixels * o.count), [&](Range part, int) {
      for (Index pixel = part.begin; pixel < part.end; ++pixel) {
        std::copy_n(o.x.data<float>() + pixel * x_channels + o.x_first, o.count,
                    o.y.data<float>() + pixel * y_channels + o.y_first);
      }
    });
  };
}

}  // namespace covey::cpu
