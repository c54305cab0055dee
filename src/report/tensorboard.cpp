#include "report/tensorboard.hpp"

#include <crc32c/crc32c.h>
#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "base/clock.hpp"
#include "objective/scores.hpp"

namespace covey::tensorboard {
namespace {

static_assert(std::endian::native == std::endian::little);

/// The keys of the metrics, each after its group. TensorBoard groups tags by what precedes a slash.
std::vector<std::pair<std::string, std::string>> scalars(const Json& event) {
  std::vector<std::pair<std::string, std::string>> all{{"step", "loss"}, {"step", "lr"}};
  for (const char* split : {"train_", "val_"}) {
    for (const ScoreKind& kind : Scores(event, split).kinds())
      all.emplace_back("epoch", kind.key(split));
  }
  all.emplace_back("epoch", "images_per_second");
  return all;
}

// The keys of the fields that we write, from event.proto and summary.proto: eight times the
// field's number, plus its wire type.
constexpr char kWallTime = 8 * 1 + 1, kStep = 8 * 2 + 0, kFileVersion = 8 * 3 + 2;  // of Event
constexpr char kSummary = 8 * 5 + 2, kSessionLog = 8 * 7 + 2;                       // of Event
constexpr char kValue = 8 * 1 + 2;                                                  // of Summary
constexpr char kTag = 8 * 1 + 2, kSimpleValue = 8 * 2 + 5;                          // of Value
constexpr char kStatus = 8 * 1 + 0, kStart = 1;                                     // of SessionLog

constexpr std::size_t kBeforePayload = sizeof(std::uint64_t) + sizeof(std::uint32_t);
constexpr std::size_t kBeforeStep = 1 + sizeof(double) + 1;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::uint64_t read_varint(std::string_view bytes) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size() && 7 * i < 64; ++i) {
    const std::uint64_t byte = static_cast<unsigned char>(bytes[i]);
    value |= (byte & 0x7f) << (7 * i);
    if (byte < 0x80) break;
  }
  return value;
}

std::string field(char key, const std::string& contents) {
  return key + varint(contents.size()) + contents;
}

std::string with_checksum(std::string_view bytes) {
  const std::uint32_t masked =
      std::rotr(crc32c::Crc32c(bytes.data(), bytes.size()), 15) + 0xa282ead8;
  return std::string(bytes) + bytes_of(masked);
}

std::string framed(std::string_view payload) {
  return with_checksum(bytes_of<std::uint64_t>(payload.size())) + with_checksum(payload);
}

std::string event_at(Index step, const std::string& fields) {
  return framed(kWallTime + bytes_of(seconds_since_1970()) + kStep + varint(step) + fields);
}

/// Empty unless `rest` starts with a sound record.
std::string_view first_payload(std::string_view rest) {
  if (rest.size() < kBeforePayload) return {};
  std::uint64_t length = 0;
  std::memcpy(&length, rest.data(), sizeof length);
  const std::string_view payload = rest.substr(kBeforePayload, length);
  return rest.starts_with(framed(payload)) ? payload : std::string_view();
}

}  // namespace

std::string opening() { return event_at(0, field(kFileVersion, "brain.Event:2")); }

std::string restart(Index first_step) {
  return event_at(first_step, field(kSessionLog, {kStatus, kStart}));
}

std::string record(const Json& event) {
  std::string values;
  for (const auto& [group, key] : scalars(event)) {
    // A mean over no samples is NaN here, and null once it has been read from a file.
    const double value = event.at(key).number().value_or(NAN);
    if (std::isnan(value)) continue;
    values += field(kValue, field(kTag, fmt::format("{}/{}", group, key)) + kSimpleValue +
                                bytes_of(static_cast<float>(value)));
  }
  return event_at(event.integer_at("step").value_or(0), field(kSummary, values));
}

std::size_t length_until(std::string_view file, Index step, bool with_epoch) {
  for (std::size_t length = 0;;) {
    const std::string_view payload = first_payload(file.substr(length));
    if (payload.size() <= kBeforeStep) return length;
    const auto its_step = static_cast<Index>(read_varint(payload.substr(kBeforeStep)));
    const bool ends_epoch = payload.find("epoch/") != std::string_view::npos;
    if (its_step > step || (its_step == step && ends_epoch && !with_epoch)) return length;
    length += kBeforePayload + payload.size() + sizeof(std::uint32_t);
  }
}

}  // namespace covey::tensorboard
