#include "cluster/node_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "base/error.hpp"
#include "base/text.hpp"

namespace covey {

Mapping share_on_node(const Group& group, const Group& node, std::size_t bytes) {
  const bool shared = node.size() > 1 && bytes > 0;
  std::string name = fmt::format("/covey-{}-{:x}", getpid(), std::random_device()());
  node.broadcast(name);

  // The name goes before any memory is reserved, so a job that is killed leaves nothing behind.
  const Descriptor object(shared ? shm_open(name.c_str(), O_RDWR | O_CREAT, 0600) : -1);
  const int open_error = object ? 0 : errno;
  node.barrier();
  if (shared && node.is_chief()) shm_unlink(name.c_str());

  Mapping memory;
  group.agree([&] {
    if (!shared) {
      memory = Mapping::anonymous(bytes);
      return;
    }
    int error = open_error;
    if (object && node.is_chief()) {
      do {
        error = posix_fallocate(object.number(), 0, static_cast<off_t>(bytes));
      } while (error == EINTR);
    }
    if (error != 0) {
      fail(
          "cannot reserve {} in /dev/shm: {}; enlarge it, use one rank per node, or, if the "
          "weights are what does not fit, give --exchange allreduce",
          bytes_text(static_cast<double>(bytes)), system_message(error));
    }
    memory = Mapping::shared(object, bytes);
  });
  return memory;
}

}  // namespace covey
