#pragma once

namespace covey {

/// Saves the 0.4 s that UCX, which MPI loads, spends on hooking mmap before main() in every
/// process. Only RDMA transfers gain from the hooks. Where there can be none, this starts the
/// program again with UCX_MEM_EVENTS=no, unless that variable is set already.
///
/// It must run before any library's constructor, so an executable lists it in .preinit_array.
void skip_ucx_hooks(int count, char** arguments, char** environment);

}  // namespace covey
