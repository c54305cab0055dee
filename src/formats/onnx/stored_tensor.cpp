#include "formats/onnx/stored_tensor.hpp"

#include <fmt/ranges.h>
#include <hwy/base.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "graph/declaration.hpp"
#include "tracing/constant.hpp"

namespace covey::from_onnx {
namespace {

namespace fs = std::filesystem;

/// Calls `use` with a number of the element's type.
template <class Use>
void with_type(const StoredTensor& tensor, const Use& use) {
  switch (tensor.element) {
    case Element::f32: return use(float{});
    case Element::f64: return use(double{});
    case Element::f16: return use(hwy::float16_t{});
    case Element::bf16: return use(hwy::bfloat16_t{});
    case Element::boolean:
    case Element::u8: return use(std::uint8_t{});
    case Element::i8: return use(std::int8_t{});
    case Element::u16: return use(std::uint16_t{});
    case Element::i16: return use(std::int16_t{});
    case Element::u32: return use(std::uint32_t{});
    case Element::i32: return use(std::int32_t{});
    case Element::u64: return use(std::uint64_t{});
    case Element::i64: return use(std::int64_t{});
    case Element::other: break;
  }
  refuse("the tensor {:?} is of a type that Covey does not read", tensor.name);
}

template <class Number>
void unpack(const StoredTensor& tensor, const std::string& bytes, std::vector<Number>& values) {
  with_type(tensor, [&]<class Stored>(Stored stored) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(static_cast<void*>(&stored), &bytes[i * sizeof(Stored)], sizeof(Stored));
      values[i] = hwy::ConvertScalarTo<Number>(stored);
    }
  });
}

std::string entry_of(const StoredTensor& tensor, const std::string& key,
                     const std::string& fallback) {
  return tensor.external.contains(key) ? tensor.external.at(key) : fallback;
}

}  // namespace

// Links are followed first, so that none leads out.
std::string TensorReader::external_path(const StoredTensor& tensor) const {
  const fs::path location = entry_of(tensor, "location", "");
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(model_).parent_path(), error);
  const fs::path path = fs::weakly_canonical(folder / location, error);
  if (error || location.is_absolute() || std::ranges::mismatch(folder, path).in1 != folder.end()) {
    refuse("the data of {:?} is in {:?}, outside the model's folder", tensor.name,
           location.string());
  }
  if (!fs::is_regular_file(path, error)) {
    refuse("its weights are in {:?}, which must lie beside it", location.string());
  }
  return path;
}

std::string TensorReader::external_bytes(const StoredTensor& tensor, std::size_t size) const {
  const std::string path = external_path(tensor);
  const auto offset = parse_number<std::size_t>(entry_of(tensor, "offset", "0"));
  const auto length = parse_number<std::size_t>(entry_of(tensor, "length", std::to_string(size)));
  std::error_code error;
  const std::size_t whole = fs::file_size(path, error);
  if (error || !offset || length != size || *offset > whole || size > whole - *offset)
    refuse("{} does not hold all of {:?}", path, tensor.name);
  std::string bytes(size, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(*offset)).read(bytes.data(), std::ssize(bytes)))
    refuse("cannot read {}", path);
  return bytes;
}

tracing::Value TensorReader::read(const StoredTensor& tensor, const std::string& name) {
  const Index count = tracing::size_of(tensor.dims);
  count_ += count;
  if (count_ > kMaxValues) refuse("it holds more than {} numbers", with_commas(kMaxValues));
  std::size_t size = 0;
  with_type(tensor, [&](auto stored) { size = count * sizeof(stored); });
  const std::string external = tensor.external.empty() ? "" : external_bytes(tensor, size);
  const std::string& bytes = tensor.external.empty() ? tensor.bytes : external;
  if (bytes.size() != size)
    refuse("the tensor {:?} is {}, but has {} bytes", tensor.name, tensor.dims, bytes.size());

  if (!is_real(tensor.element)) {
    std::vector<double> numbers(tracing::blank_numbers(tensor.dims).size());
    unpack(tensor, bytes, numbers);
    return tracing::constant_of(&tracer_, tensor.dims, numbers);
  }
  Array array{{tensor.dims.begin(), tensor.dims.end()}, std::vector<float>(count)};
  unpack(tensor, bytes, array.values);
  return tracer_.weight({name, std::move(array)});
}

}  // namespace covey::from_onnx
