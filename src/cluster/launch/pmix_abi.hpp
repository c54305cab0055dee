#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The part of the PMIx standard's binary interface that the bridge uses, so that Covey builds
/// without PMIx. A unit test compares it with pmix.h where that is installed.
namespace covey::pmix {

using Status = int;

constexpr Status kSuccess = 0;
constexpr std::uint32_t kWholeJob = UINT32_MAX - 1;  ///< in place of a rank
constexpr std::uint8_t kGlobalScope = 3;

constexpr std::uint16_t kBool = 1;
constexpr std::uint16_t kString = 3;
constexpr std::uint16_t kUint32 = 14;
constexpr std::uint16_t kBytes = 27;

constexpr const char* kJobSize = "pmix.job.size";
constexpr const char* kRanksByNode = "pmix.anlmap";
constexpr const char* kCollectData = "pmix.collect";

struct Process {
  std::array<char, 256> job;
  std::uint32_t rank;
};

struct Bytes {
  char* start;
  std::size_t size;
};

struct Value {
  std::uint16_t type;
  union {
    std::array<void*, 3> largest;
    bool flag;
    char* string;
    std::uint32_t uint32;
    Bytes bytes;
  } data;
};

struct Info {
  std::array<char, 512> key;
  std::uint32_t flags;
  Value value;
};

using Init = Status(Process* self, Info* info, std::size_t info_count);
using Finalize = Status(const Info* info, std::size_t info_count);
using Abort = Status(int status, const char* message, Process* targets, std::size_t target_count);
using Put = Status(std::uint8_t scope, const char* key, Value* value);
using Commit = Status();
using Fence = Status(const Process* members, std::size_t member_count, const Info* info,
                     std::size_t info_count);
using Get = Status(const Process* owner, const char* key, const Info* info, std::size_t info_count,
                   Value** value);
using ErrorString = const char*(Status status);

}  // namespace covey::pmix
