// A safetensors file is the length of its header in 8 bytes, the header, and the tensors' bytes
// without gaps. The header is a JSON object that gives each tensor's type, shape and place.
#include "formats/safetensors.hpp"

#include <fmt/ranges.h>
#include <hwy/base.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <functional>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/files.hpp"

namespace covey {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian");

using Bytes = std::span<const std::byte>;
using nlohmann::json;

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);
constexpr const char* kMetadataKey = "__metadata__";

/// Nothing in the file needs to be aligned.
template <class Stored>
Stored load(const std::byte* at) {
  std::array<std::byte, sizeof(Stored)> bytes{};
  std::memcpy(bytes.data(), at, bytes.size());
  return hwy::BitCastScalar<Stored>(bytes);
}

template <class Stored>
std::vector<float> as_floats(Bytes bytes) {
  std::vector<float> values(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = hwy::ConvertScalarTo<float>(load<Stored>(&bytes[i * sizeof(Stored)]));
  }
  return values;
}

struct StoredType {
  std::string_view name;
  std::size_t size;
  std::vector<float> (*convert)(Bytes);
};

constexpr std::array<StoredType, 5> kTypes{{{"F16", 2, as_floats<hwy::float16_t>},
                                            {"BF16", 2, as_floats<hwy::bfloat16_t>},
                                            {"F32", 4, as_floats<float>},
                                            {"F64", 8, as_floats<double>},
                                            {"I64", 8, as_floats<std::int64_t>}}};

/// What the header says of one tensor.
struct Entry {
  const StoredType* type = nullptr;
  std::vector<std::size_t> dims;
  std::size_t begin = 0, end = 0;
};

/// A header, checked against the number of bytes that follow it.
class Header {
 public:
  Header(std::string_view text, std::size_t data_bytes, const std::string& source)
      : source_(source) {
    try {
      json rest = json::parse(text, std::bind_front(&Header::visit, this));
      if (rest[kMetadataKey].is_null()) rest.erase(kMetadataKey);
      if (!rest.empty()) damaged("its header holds other things than tensors");
    } catch (const json::exception&) {
      damaged("its header is not JSON of the right form");
    }
    check_places(data_bytes);
  }

  const std::map<std::string, Entry>& entries() const { return entries_; }
  const Metadata& metadata() const { return metadata_; }

 private:
  [[noreturn]] void damaged(const std::string& how) const {
    refuse("{} is damaged: {}", source_, how);
  }

  /// Takes each member out as the parser completes it, so that no tree of the whole is built.
  bool visit(int depth, json::parse_event_t event, const json& parsed) {
    using enum json::parse_event_t;
    if ((event == object_start && depth > 1) || (event == array_start && depth != 2)) {
      damaged("its header is nested wrongly");
    }
    if (depth == 1 && event == key) name_ = parsed.get<std::string>();
    if (depth != 1 || event != object_end) return true;
    if (name_ == kMetadataKey) {
      metadata_ = parsed.get<Metadata>();
    } else if (!entries_.emplace(name_, read_entry(parsed)).second) {
      damaged(fmt::format("it has {:?} twice", name_));
    }
    return false;
  }

  std::vector<std::size_t> sizes(const json& list) const {
    if (!list.is_array() || !std::ranges::all_of(list, &json::is_number_unsigned)) {
      damaged(fmt::format("the shape and offsets of {:?} must be lists of whole numbers", name_));
    }
    return list.get<std::vector<std::size_t>>();
  }

  const StoredType& stored_type(const std::string& name) const {
    const auto found = std::ranges::find(kTypes, name, &StoredType::name);
    if (found == kTypes.end()) {
      refuse("{}: {:?} has the type {:?}; save the weights as F32, F16, BF16 or F64", source_,
             name_, name);
    }
    return *found;
  }

  /// Adds a tensor's values to the total, and returns their number.
  std::size_t count_values(const std::vector<std::size_t>& dims) {
    if (dims.size() > Safetensors::kMaxAxes) {
      refuse("{}: {:?} has more axes than the limit of {}", source_, name_, Safetensors::kMaxAxes);
    }
    double count = 1;
    for (const std::size_t dim : dims) count *= static_cast<double>(dim);
    values_ += count;
    if (values_ > Safetensors::kMaxValues) {
      refuse("{}: with {:?} it passes the limit of {} values", source_, name_,
             Safetensors::kMaxValues);
    }
    return static_cast<std::size_t>(count);
  }

  Entry read_entry(const json& member) {
    const StoredType& type = stored_type(member.at("dtype").get<std::string>());
    const std::vector<std::size_t> dims = sizes(member.at("shape"));
    const std::vector<std::size_t> offsets = sizes(member.at("data_offsets"));
    const std::size_t bytes = count_values(dims) * type.size;
    if (offsets.size() != 2 || offsets[1] < offsets[0] || offsets[1] - offsets[0] != bytes) {
      damaged(fmt::format("the offsets of {:?} do not span the {} bytes of its shape {}", name_,
                          bytes, dims));
    }
    return {&type, dims, offsets[0], offsets[1]};
  }

  /// Tensors that shared bytes could make a small file take any amount of memory.
  void check_places(std::size_t data_bytes) const {
    std::vector<std::pair<std::size_t, std::size_t>> places;
    places.reserve(entries_.size());
    for (const auto& [name, entry] : entries_) places.emplace_back(entry.begin, entry.end);
    std::ranges::sort(places);
    std::size_t reached = 0;
    for (const auto& [begin, end] : places) {
      if (begin != std::exchange(reached, end)) damaged("its tensors overlap or leave a gap");
    }
    if (reached != data_bytes) {
      refuse("{} is {}: its header describes {} bytes of tensors, and it has {}", source_,
             reached > data_bytes ? "cut short" : "damaged", reached, data_bytes);
    }
  }

  const std::string& source_;
  std::string name_;  ///< of the member that is being read
  double values_ = 0;
  std::map<std::string, Entry> entries_;
  Metadata metadata_;
};

std::string_view header_text(Bytes bytes, const std::string& source) {
  if (!looks_like_safetensors(bytes)) refuse("{} is not a safetensors file", source);
  const auto length = load<std::uint64_t>(bytes.data());
  if (length > Safetensors::kMaxHeaderBytes) {
    refuse("{} claims a header of {} bytes, over the limit of {}", source, length,
           Safetensors::kMaxHeaderBytes);
  }
  if (length > bytes.size() - kLengthBytes) refuse("{} is cut short within its header", source);
  return {reinterpret_cast<const char*>(&bytes[kLengthBytes]), length};
}

}  // namespace

bool looks_like_safetensors(Bytes bytes) {
  return bytes.size() > kLengthBytes && bytes[kLengthBytes] == std::byte{'{'};
}

Safetensors decode_safetensors(Bytes bytes, const std::string& source) {
  const std::string_view text = header_text(bytes, source);
  const Bytes data = bytes.subspan(kLengthBytes + text.size());
  const Header header(text, data.size(), source);
  Safetensors file{.metadata = header.metadata()};
  for (const auto& [name, entry] : header.entries()) {
    const Bytes stored = data.subspan(entry.begin, entry.end - entry.begin);
    file.arrays[name] = {entry.dims, entry.type->convert(stored)};
  }
  return file;
}

Safetensors read_safetensors(const std::string& path) {
  const std::string bytes = read_file(path, Safetensors::kMaxValues * sizeof(float));
  return decode_safetensors(std::as_bytes(std::span(bytes)), path);
}

std::string encode_safetensors(const NamedArrays& arrays, const Metadata& metadata) {
  json header = json::object();
  header[kMetadataKey] = metadata;
  std::size_t end = 0;
  for (const auto& [name, array] : arrays) {
    const std::size_t begin = std::exchange(end, end + std::span(array.values).size_bytes());
    header[name] = {{"dtype", "F32"}, {"shape", array.dims}, {"data_offsets", {begin, end}}};
  }
  std::string text = header.dump();
  text.append(-text.size() % kLengthBytes, ' ');  // aligns the tensors, for those who map the file

  std::string bytes;
  bytes.reserve(kLengthBytes + text.size() + end);
  const std::uint64_t length = text.size();
  bytes.append(reinterpret_cast<const char*>(&length), kLengthBytes).append(text);
  for (const auto& [name, array] : arrays) {
    bytes.append(reinterpret_cast<const char*>(array.values.data()),
                 std::span(array.values).size_bytes());
  }
  return bytes;
}

}  // namespace covey
