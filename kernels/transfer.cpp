#include "kernels/transfer.hpp"

#include <algorithm>
#include <bit>

namespace covey {
namespace {

/// Large tensors pass through staging memory in pieces of this many elements.
constexpr Index kPiece = Index{1} << 18;

void set_element(const Tensor& staged, Index i, double value) {
  if (staged.type == Type::f32) {
    staged.data<float>()[i] = static_cast<float>(value);
  } else if (staged.type == Type::f64) {
    staged.data<double>()[i] = value;
  } else if (staged.type == Type::i32) {
    staged.data<std::int32_t>()[i] = static_cast<std::int32_t>(value);
  } else {
    const auto bits = std::bit_cast<std::uint32_t>(static_cast<float>(value));
    const std::uint32_t to_nearest_even = 0x7fff + ((bits >> 16) & 1);
    staged.data<std::uint16_t>()[i] = static_cast<std::uint16_t>((bits + to_nearest_even) >> 16);
  }
}

/// Calls `move(piece, staged)` for consecutive pieces of the tensor.
template <class Move>
void in_pieces(Backend& backend, const Tensor& tensor, Move move) {
  const Buffer staging = backend.allocate_staging(std::min(kPiece, tensor.size), tensor.type);
  for (Index begin = 0; begin < tensor.size; begin += kPiece) {
    const Range piece{begin, std::min(begin + kPiece, tensor.size)};
    move(piece, staging.tensor().slice({0, piece.size()}));
  }
}

}  // namespace

double element(const Tensor& staged, Index i) {
  if (staged.type == Type::f32) return staged.data<float>()[i];
  if (staged.type == Type::f64) return staged.data<double>()[i];
  if (staged.type == Type::i32) return staged.data<std::int32_t>()[i];
  return std::bit_cast<float>(std::uint32_t{staged.data<std::uint16_t>()[i]} << 16);
}

template <class T>
void download(Backend& backend, const Tensor& tensor, std::span<T> values) {
  in_pieces(backend, tensor, [&](Range piece, const Tensor& staged) {
    backend.copy(tensor.slice(piece), staged);
    backend.finish();
    for (Index i = 0; i < staged.size; ++i) {
      values[piece.begin + i] = static_cast<T>(element(staged, i));
    }
  });
}

template <class T>
void upload(Backend& backend, std::span<const T> values, const Tensor& tensor) {
  in_pieces(backend, tensor, [&](Range piece, const Tensor& staged) {
    for (Index i = 0; i < staged.size; ++i) set_element(staged, i, values[piece.begin + i]);
    backend.copy(staged, tensor.slice(piece));
    backend.finish();
  });
}

void upload_bytes(Backend& backend, std::span<const std::byte> bytes, const Tensor& tensor) {
  in_pieces(backend, tensor, [&](Range piece, const Tensor& staged) {
    const std::size_t offset = static_cast<std::size_t>(piece.begin) * size_of(tensor.type);
    std::ranges::copy(bytes.subspan(offset, staged.bytes()), staged.data<std::byte>());
    backend.copy(staged, tensor.slice(piece));
    backend.finish();
  });
}

template void download(Backend&, const Tensor&, std::span<float>);
template void download(Backend&, const Tensor&, std::span<double>);
template void upload(Backend&, std::span<const float>, const Tensor&);
template void upload(Backend&, std::span<const double>, const Tensor&);

}  // namespace covey
