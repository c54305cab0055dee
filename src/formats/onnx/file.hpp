#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/index.hpp"

/// Reading ONNX. The plug-in decodes a file into the plain types here, of which none is trusted.
namespace covey::from_onnx {

using Dims = std::vector<Index>;
using Entries = std::map<std::string, std::string>;

/// With the numbers that ONNX gives them.
enum class Element : std::uint8_t {
  other = 0,
  f32 = 1,
  u8 = 2,
  i8 = 3,
  u16 = 4,
  i16 = 5,
  i32 = 6,
  i64 = 7,
  boolean = 9,
  f16 = 10,
  f64 = 11,
  u32 = 12,
  u64 = 13,
  bf16 = 16,
};

inline Element element_of(Index number) {
  const bool is_known = (number >= 1 && number <= 13 && number != 8) || number == 16;
  return is_known ? Element(number) : Element::other;
}

inline bool is_real(Element element) {
  using enum Element;
  return element == f32 || element == f16 || element == f64 || element == bf16;
}

struct StoredTensor {
  std::string name;
  Element element = Element::other;
  Dims dims;
  std::string bytes;
  Entries external;  ///< `location`, `offset` and `length`, if the bytes are in another file
};

struct Attribute {
  Dims integers;  ///< one or a list, as are the reals
  std::vector<float> reals;
  std::string text;
  std::optional<StoredTensor> tensor;
};

struct FileNode {
  std::string type;  ///< after its domain and a dot, unless that is ONNX's own
  std::string name;
  std::vector<std::string> inputs, outputs;
  std::map<std::string, Attribute> attributes;
  std::string origin;  ///< the call that it comes from, if PyTorch has noted that
};

struct Port {
  std::string name;
  Dims dims;  ///< 0 where one is free
  Element element = Element::f32;
};

struct File {
  std::string producer;
  Index operator_set = 0;
  Entries metadata;  ///< of the model and of its graph
  std::vector<Port> inputs;
  std::vector<std::string> outputs;
  std::vector<StoredTensor> initializers;
  std::vector<FileNode> nodes;
};

}  // namespace covey::from_onnx
