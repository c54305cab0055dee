#include "cluster/node_memory.hpp"

#include "cluster/node_file.hpp"

namespace covey {

std::optional<Mapping> share_on_node(const Group& group, const Group& node, std::size_t bytes) {
  const bool shared = node.size() > 1 && bytes > 0;
  const std::optional<NodeFile> file =
      NodeFile::reserve(group, node, shared ? bytes : 0, {"/dev/shm"});
  if (!file) return std::nullopt;
  Mapping memory;
  group.agree([&] {
    memory = shared ? Mapping::shared(*file->descriptor, bytes) : Mapping::anonymous(bytes);
  });
  return memory;
}

}  // namespace covey
