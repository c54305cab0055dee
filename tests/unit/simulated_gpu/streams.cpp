// Streams, events and graphs.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <list>
#include <optional>
#include <set>
#include <vector>

#include "tests/unit/simulated_gpu/machine.hpp"

using namespace covey::simulated;

namespace {

/// Just after the first `count` entries of a stream.
struct Point {
  cudaStream_t stream = nullptr;
  std::size_t count = 0;
};

struct Entry {
  Work work;
  Point after;
};

}  // namespace

struct CUstream_st {
  std::deque<Entry> pending;
  std::size_t done = 0;

  Point end() { return {this, done + pending.size()}; }
};

struct CUevent_st {
  Point point;
  cudaStream_t captured_in = nullptr;
};

struct CUgraph_st {
  std::vector<Work> calls;
};

struct CUgraphExec_st : CUgraph_st {};

namespace {

struct Capture {
  cudaStream_t origin = nullptr;
  std::set<cudaStream_t> members;
  std::set<cudaStream_t> unjoined;  ///< those with work that the origin has not waited for
  CUgraph_st graph;
};

std::list<CUstream_st> streams;
std::optional<Capture> capture;

bool reached(Point point) { return point.stream == nullptr || point.stream->done >= point.count; }

// Another stream's work runs as early as it may if it is awaited, and otherwise not at all. So a
// missing dependency gives wrong values, whichever of the two streams lacks it.
bool run(Point point) {
  if (reached(point)) return true;
  CUstream_st& stream = *point.stream;
  std::vector<Point> awaited;
  for (std::size_t i = 0; stream.done + i < point.count; ++i) {
    if (!reached(stream.pending[i].after)) awaited.push_back(stream.pending[i].after);
  }
  for (const Point other : awaited) {
    if (!run(other)) return false;
  }
  on_gpu([&] {
    for (; !reached(point) && stream.pending.front().work; ++stream.done) {
      stream.pending.front().work();
      stream.pending.pop_front();
    }
  });
  return reached(point);
}

}  // namespace

namespace covey::simulated {

void misuse(const char* what) {
  std::fprintf(stderr, "simulated GPU: %s\n", what);
  std::abort();
}

long setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::strtol(text, nullptr, 10) : otherwise;
}

void submit(cudaStream_t stream, Work call) {
  if (stream == nullptr) misuse("work on the default stream");
  if (!capture) return call();
  if (!capture->members.contains(stream)) misuse("work on a stream outside the capture");
  if (stream != capture->origin) capture->unjoined.insert(stream);
  capture->graph.calls.push_back(std::move(call));
}

void enqueue(cudaStream_t stream, Work work) { stream->pending.push_back({std::move(work)}); }

void submit_work(cudaStream_t stream, Work work) {
  submit(stream, [stream, work = std::move(work)] { enqueue(stream, work); });
}

bool drain(cudaStream_t stream) { return run(stream->end()); }

void forbid_during_capture(const char* what) {
  if (capture) misuse((std::string(what) + " during a capture").c_str());
}

}  // namespace covey::simulated

const char* cudaGetErrorString(cudaError_t /*error*/) { return "a simulated error"; }

cudaError_t cudaDeviceGetStreamPriorityRange(int* leastPriority, int* greatestPriority) {
  *leastPriority = 0;
  *greatestPriority = -1;
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* pStream, unsigned /*flags*/,
                                         int /*priority*/) {
  current_gpu();
  *pStream = &streams.emplace_back();
  return cudaSuccess;
}

// Its work goes on, and events may still point into it.
cudaError_t cudaStreamDestroy(cudaStream_t /*stream*/) { return cudaSuccess; }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  forbid_during_capture("a synchronisation");
  if (!drain(stream)) misuse("a blocking wait for work that never finishes");
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  for (CUstream_st& stream : streams) cudaStreamSynchronize(&stream);
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  event->captured_in = capture ? stream : nullptr;
  submit(stream, [=] { event->point = stream->end(); });
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  forbid_during_capture("a query");
  if (event->captured_in != nullptr) misuse("a query of a captured event");
  if (reached(event->point)) return cudaSuccess;
  run(event->point);
  return cudaErrorNotReady;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  if (capture) {
    if (event->captured_in == nullptr) misuse("a capture that waits for work outside it");
    capture->members.insert(stream);
    if (stream == capture->origin) capture->unjoined.erase(event->captured_in);
  }
  submit(stream, [=] { stream->pending.push_back({[] {}, event->point}); });
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  forbid_during_capture("a capture");
  capture = Capture{.origin = stream, .members = {stream}};
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  if (!capture || capture->origin != stream) misuse("the end of a capture that never began");
  if (!capture->unjoined.empty()) misuse("a capture that ends with a stream unjoined");
  *pGraph = new CUgraph_st(std::move(capture->graph));
  capture.reset();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                 unsigned long long /*flags*/) {
  *pGraphExec = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  delete graphExec;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t /*stream*/) {
  forbid_during_capture("a graph's launch");
  for (const Work& call : graphExec->calls) call();
  return cudaSuccess;
}
