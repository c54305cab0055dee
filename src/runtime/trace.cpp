#include "runtime/trace.hpp"

#include "base/files.hpp"
#include "base/stopwatch.hpp"

namespace covey {
namespace {

constexpr std::size_t kMostEvents = 200'000;  // on all ranks together; some 20 MB of text

bool is_trace(const std::string& path) {
  return begins_with(path,
                     "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,");
}

}  // namespace

void claim_trace(WriteGuard& guard, const std::string& path) {
  if (!path.empty()) guard.claim(path, is_trace(path));
}

Trace::Trace(const Group& group, std::string path)
    : group_(group),
      path_(std::move(path)),
      timeline_(path_.empty() ? 0 : kMostEvents / group.size()) {
  if (path_.empty()) return;
  group.barrier();
  origin_ = steady_seconds();
}

void Trace::write() const {
  if (path_.empty()) return;
  const std::string mine = (group_.is_chief() ? "" : ",\n") +
                           timeline_.trace_events(group_.rank(), host_name(), origin_);
  const std::string all = group_.gather(mine);
  group_.on_chief([&] { write_atomically(path_, "{\"traceEvents\":[\n" + all + "\n]}\n"); });
}

}  // namespace covey
