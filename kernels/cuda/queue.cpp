#include "kernels/cuda/queue.hpp"

#include <thread>
#include <utility>

namespace covey::cuda {
namespace {

using Graph = Owned<cudaGraph_t, cudaGraphDestroy>;
using Executable = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;

Graph capture(const Kernel& sequence, cudaStream_t stream) {
  // NCCL's own threads go on calling CUDA meanwhile, which the global mode would forbid.
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  cudaGraph_t graph = nullptr;
  try {
    sequence();
  } catch (...) {
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) Graph discarded(graph);
    throw;
  }
  check(cudaStreamEndCapture(stream, &graph));
  return Graph(graph);
}

class Recording {
 public:
  Recording(Kernel sequence, cudaStream_t stream)
      : sequence_(std::move(sequence)), stream_(stream) {}

  // The first run is direct, because the libraries load their kernels and NCCL makes its
  // connections on first use, and not all of that may happen during a capture.
  void run() {
    if (!std::exchange(warm_, true)) return sequence_();
    if (!executable_) {
      cudaGraphExec_t executable = nullptr;
      check(cudaGraphInstantiate(&executable, capture(sequence_, stream_).get(),
                                 cudaGraphInstantiateFlagUseNodePriority));
      executable_.reset(executable);
    }
    check(cudaGraphLaunch(executable_.get(), stream_));
  }

 private:
  // The sequence owns what the graph uses, and NCCL cannot be closed while a graph refers to it,
  // so the graph is declared last and goes first.
  Kernel sequence_;
  cudaStream_t stream_;
  bool warm_ = false;
  Executable executable_;
};

}  // namespace

Stream make_stream(Priority priority) {
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  const int number = std::max(greatest, least - static_cast<int>(priority));  // lower goes first
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, number));
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  return Event(event);
}

Queue::Queue() {
  for (Event& slot : events_) slot = make_event();
}

Kernel Queue::aside(Kernel kernel, Footprint footprint) {
  aside_.reserve(++compiled_aside_);
  const auto work = std::make_shared<const Aside>(Aside{std::move(footprint)});
  // A wait takes the event as it is at the call, so one event serves both ends.
  return [this, work, kernel = std::move(kernel)] {
    check(cudaEventRecord(work->event.get(), stream()));
    check(cudaStreamWaitEvent(side_stream(), work->event.get(), cudaEventWaitDefault));
    kernel();
    check(cudaEventRecord(work->event.get(), side_stream()));
    aside_.push_back(work);
  };
}

Kernel Queue::in_line(Kernel kernel, Footprint footprint) {
  return [this, kernel = std::move(kernel), footprint = std::move(footprint)] {
    const auto conflicts = [&](const auto& work) {
      return footprint.conflicts_with(work->footprint);
    };
    rejoin(std::find_if(aside_.rbegin(), aside_.rend(), conflicts).base());
    kernel();
  };
}

void Queue::rejoin(Asides::iterator end) {
  if (end == aside_.begin()) return;
  check(cudaStreamWaitEvent(stream(), end[-1]->event.get(), cudaEventWaitDefault));
  aside_.erase(aside_.begin(), end);
}

cudaEvent_t Queue::event(Fence fence) const {
  return events_[static_cast<std::uint64_t>(fence) % events_.size()].get();
}

Fence Queue::fence() {
  rejoin();
  newest_ = Fence{static_cast<std::uint64_t>(newest_) + 1};
  check(cudaEventRecord(event(newest_), stream()));
  return newest_;
}

// A blocking wait would never return from a collective whose peer is gone.
void Queue::wait(Fence fence) {
  if (fence <= reached_) return;
  cudaError_t status = cudaSuccess;
  while ((status = cudaEventQuery(event(fence))) == cudaErrorNotReady) {
    for (const std::weak_ptr<Watched>& watched : watched_) {
      if (const auto alive = watched.lock()) alive->check_health();
    }
    std::this_thread::yield();
  }
  check(status);
  reached_ = fence;
}

// A graph can neither wait for work aside that is not its own, nor leave any behind.
Kernel Queue::record(Kernel sequence) {
  const Kernel closed = [this, sequence = std::move(sequence)] {
    sequence();
    rejoin();
  };
  return [this, recording = std::make_shared<Recording>(closed, stream())] {
    rejoin();
    recording->run();
  };
}

}  // namespace covey::cuda
