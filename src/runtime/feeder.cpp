#include "runtime/feeder.hpp"

#include <algorithm>

namespace covey {
namespace {

constexpr Index kDrawBytes = sizeof(Draw);

}  // namespace

Feeder::Feeder(Backend& backend, const Images& images, Index capacity, std::size_t reserve)
    : source_(images),
      draws_(backend.allocate(capacity * kDrawBytes, Type::u8)),
      draws_outbox_(backend, capacity * kDrawBytes, Type::u8) {
  if (auto kept = backend.keep(images.memory.bytes(), images.type, reserve)) {
    images_ = std::move(*kept);
  } else {
    images_ = backend.allocate(capacity * images.shape.size(), images.type);
    images_outbox_.emplace(backend, capacity * images.shape.size(), images.type);
  }
}

Ports Feeder::ports() const {
  return {.images = images_.tensor(), .pixel_divisor = source_.divisor, .draws = draws_.tensor()};
}

void Feeder::feed(Range samples, const std::function<Draw(Index)>& draw) {
  const Index count = samples.size();
  if (count == 0) return;
  draws_outbox_.send(draws_.tensor().slice({0, count * kDrawBytes}), [&](const Tensor& staged) {
    auto* draws = staged.data<Draw>();
    for (Index n = 0; n < count; ++n) draws[n] = draw(samples.begin + n);
    if (!images_outbox_) return;
    images_outbox_->send(
        images_.tensor().slice({0, count * source_.shape.size()}), [&](const Tensor& pixels) {
          auto* next = pixels.data<std::byte>();
          for (Index n = 0; n < count; ++n) {
            next = std::ranges::copy(source_.image(std::exchange(draws[n].row, n)), next).out;
          }
        });
  });
}

}  // namespace covey
