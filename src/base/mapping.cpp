#include "base/mapping.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <new>

#include "base/error.hpp"

namespace covey {

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Mapping::Mapping(void* start, std::size_t skip, std::size_t bytes)
    : pages_(start, [length = skip + bytes](void* pages) { munmap(pages, length); }),
      bytes_(static_cast<std::byte*>(start) + skip, bytes) {}

Mapping Mapping::anonymous(std::size_t bytes) {
  if (bytes == 0) return {};
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  madvise(start, bytes, MADV_HUGEPAGE);  // only a hint, so its failure is none of ours
  return {start, 0, bytes};
}

Mapping Mapping::on_heap(std::size_t bytes) {
  const std::shared_ptr<std::byte[]> values(new std::byte[bytes]);
  Mapping memory;
  memory.pages_ = {values, values.get()};
  memory.bytes_ = {values.get(), bytes};
  return memory;
}

Mapping Mapping::part(std::size_t offset, std::size_t bytes) const {
  Mapping some = *this;
  some.bytes_ = bytes_.subspan(offset, bytes);
  return some;
}

Mapping Mapping::of_file(const std::string& path, std::size_t offset, std::size_t bytes) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) refuse("cannot open {}: {}", path, system_message(errno));
  const std::size_t skip = offset % static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  void* start = mmap(nullptr, skip + bytes, PROT_READ, MAP_SHARED, file.number(),
                     static_cast<off_t>(offset - skip));
  if (start == MAP_FAILED) fail("cannot map {}: {}", path, system_message(errno));
  return {start, skip, bytes};
}

Mapping Mapping::shared(const Descriptor& object, std::size_t bytes) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, object.number(), 0);
  if (start == MAP_FAILED) fail("cannot map shared memory: {}", system_message(errno));
  return {start, 0, bytes};
}

}  // namespace covey
