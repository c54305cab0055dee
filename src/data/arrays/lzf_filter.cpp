#include "data/arrays/lzf_filter.hpp"

#include <hdf5.h>
#include <lzf.h>

#include <algorithm>
#include <climits>
#include <utility>

namespace covey {
namespace {

constexpr H5Z_filter_t kLzf = 32000;

/// Replaces a chunk by what it unpacks to, and returns the size of that, or 0 if it is damaged.
std::size_t unpack(unsigned flags, std::size_t count, const unsigned* settings, std::size_t bytes,
                   std::size_t* capacity, void** chunk) {
  constexpr std::size_t kBestCompression = 88;
  if ((flags & H5Z_FLAG_REVERSE) == 0 || bytes == 0 || bytes > UINT_MAX) return 0;
  const std::size_t most = std::min<std::size_t>(bytes * kBestCompression, UINT_MAX);
  // h5py notes the size of a chunk, but for strings of varying length it notes too little.
  const std::size_t noted = count > 2 ? std::clamp<std::size_t>(settings[2], 1, most) : most;
  for (const std::size_t room : {noted, most}) {
    void* unpacked = H5allocate_memory(room, false);
    if (unpacked == nullptr) return 0;
    const unsigned size = lzf_decompress(*chunk, bytes, unpacked, room);
    H5free_memory(size > 0 ? std::exchange(*chunk, unpacked) : unpacked);
    if (size > 0) {
      *capacity = room;
      return size;
    }
  }
  return 0;
}

}  // namespace

void register_lzf_filter() {
  const H5Z_class2_t filter{.version = H5Z_CLASS_T_VERS,
                            .id = kLzf,
                            .decoder_present = 1,
                            .name = "lzf",
                            .filter = unpack};
  H5Zregister(&filter);
}

}  // namespace covey
