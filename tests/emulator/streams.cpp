// HIP's streams, events and graphs.

#include <atomic>
#include <bit>
#include <chrono>
#include <cstdio>
#include <future>
#include <thread>
#include <utility>

#include "tests/emulator/machine.hpp"

namespace heddle::emulator {
namespace {

using Clock = std::chrono::steady_clock;
using Object = std::shared_ptr<void>;
using Replay = std::shared_ptr<const Graph>;

struct Recording {
  std::shared_future<Clock::time_point> moment;  // None until it is recorded.
  Graph* capture = nullptr;                      // If it was recorded in one, at this point.
  Tape::Point point{};
};

/// As in the real drivers, a call uses the latest recording, whatever other threads record after
/// it.
struct Event {
  Recording latest() {
    const std::scoped_lock lock{mutex};
    return recording;
  }
  void set(Recording next) {
    const std::scoped_lock lock{mutex};
    recording = std::move(next);
  }

  int device;
  std::mutex mutex{};
  Recording recording{};
};

}  // namespace

unsigned long long nanoseconds() {
  return std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count();
}

void nap() { std::this_thread::sleep_for(std::chrono::microseconds{20}); }

Stream& Stream::of(Stream* handle) {
  if (std::bit_cast<std::uintptr_t>(handle) > 2) return *handle;
  static std::array<Stream*, kGpus.size()> defaults{};
  static std::array<std::once_flag, kGpus.size()> once;
  const int device = this_thread().device;
  std::call_once(once.at(device), [&] { defaults.at(device) = new Stream{device}; });
  return *defaults.at(device);
}

int Stream::enqueue(Stream* handle, Task task) {
  Stream& stream = of(handle);
  if (stream.device != this_thread().device) return kInvalidHandle;
  const std::scoped_lock lock{stream.mutex};
  if (stream.capture != nullptr) {
    stream.capture->tape->add(stream.lane, std::move(task));
  } else {
    stream.worker.push(std::move(task));
  }
  return kOk;
}

extern "C" {

int hipStreamCreateWithFlags(Stream** stream, unsigned /*flags*/) {
  *stream = new Stream{this_thread().device};
  return kOk;
}

int hipStreamDestroy(Stream* stream) {
  delete stream;
  return kOk;
}

int hipStreamGetDevice(Stream* stream, int* device) {
  *device = Stream::of(stream).device;
  return kOk;
}

int hipStreamSynchronize(Stream* stream) try {
  if (this_thread().forbids_blocking()) return kForbiddenInCapture;
  Stream::of(stream).worker.wait();
  Stream::of(stream).worker.raise_pending();
  return kOk;
} catch (const std::exception& fault) {
  std::fprintf(stderr, "emulator: %s\n", fault.what());
  return kLaunchFailure;
}

int hipStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
  Stream& it = Stream::of(stream);
  const Recording latest = event->latest();
  if (latest.capture != nullptr && it.capture == nullptr) {
    const std::scoped_lock lock{it.mutex};
    it.capture = latest.capture;
    it.lane = it.capture->tape->add_lane();
    it.capture->streams.push_back(&it);
  }
  if (it.capture != latest.capture) return kCaptureIsolation;
  if (it.capture != nullptr) it.capture->tape->add(it.lane, latest.point);
  if (it.capture != nullptr || !latest.moment.valid()) return kOk;
  return Stream::enqueue(stream, [moment = latest.moment] { moment.wait(); });
}

int hipLaunchHostFunc(Stream* stream, void (*function)(void*), void* data) {
  return Stream::enqueue(stream, [=] { function(data); });
}

int hipEventCreateWithFlags(Event** event, unsigned /*flags*/) {
  *event = new Event{this_thread().device};
  return kOk;
}

int hipEventDestroy(Event* event) {
  delete event;
  return kOk;
}

int hipEventRecord(Event* event, Stream* stream) {
  const Stream& it = Stream::of(stream);
  if (event->device != it.device) return kInvalidHandle;
  if (it.capture != nullptr) {
    event->set({event->latest().moment, it.capture, it.capture->tape->end_of(it.lane)});
    return kOk;
  }
  const auto promise = std::make_shared<std::promise<Clock::time_point>>();
  event->set({promise->get_future()});
  return Stream::enqueue(stream, [promise] { promise->set_value(Clock::now()); });
}

int hipEventQuery(Event* event) {
  const auto moment = event->latest().moment;
  const bool pending =
      moment.valid() && moment.wait_for(Clock::duration{}) != std::future_status::ready;
  return pending ? kNotReady : kOk;
}

int hipEventSynchronize(Event* event) {
  if (const auto moment = event->latest().moment; moment.valid()) moment.wait();
  return kOk;
}

int hipEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  const auto from = start->latest().moment;
  const auto to = end->latest().moment;
  if (!from.valid() || !to.valid()) return kInvalidHandle;
  *milliseconds = std::chrono::duration<float, std::milli>{to.get() - from.get()}.count();
  return kOk;
}

int hipThreadExchangeStreamCaptureMode(int* mode) {
  std::swap(*mode, this_thread().capture_mode);
  return kOk;
}

int hipStreamBeginCapture(Stream* stream, int /*mode*/) {
  static std::atomic<std::uint64_t> ids = 0;
  Stream& it = Stream::of(stream);
  const std::scoped_lock lock{it.mutex};
  it.capture = new Graph{.id = ++ids, .streams = {&it}};
  it.lane = 0;
  ++this_thread().captures;
  return kOk;
}

int hipStreamEndCapture(Stream* stream, Graph** graph) {
  *graph = Stream::of(stream).capture;
  for (Stream* it : (*graph)->streams) {
    const std::scoped_lock lock{it->mutex};
    it->capture = nullptr;
  }
  --this_thread().captures;
  return kOk;
}

int hipStreamGetCaptureInfo_v2(Stream* handle, int* status, std::uint64_t* id, Graph** graph,
                               void** /*dependencies*/, std::size_t* /*count*/) {
  Stream& stream = Stream::of(handle);
  const std::scoped_lock lock{stream.mutex};
  *status = stream.capture != nullptr ? 1 : 0;
  if (*status == 1) std::tie(*id, *graph) = std::pair{stream.capture->id, stream.capture};
  return kOk;
}

int hipGraphInstantiateWithFlags(Replay** replay, Graph* graph, std::uint64_t /*flags*/) {
  *replay = new Replay{std::make_shared<Graph>(*graph)};
  return kOk;
}

int hipGraphDestroy(Graph* graph) {
  delete graph;
  return kOk;
}

int hipGraphLaunch(Replay* replay, Stream* stream) {
  return Stream::enqueue(stream, [graph = *replay] { graph->tape->play(); });
}

int hipGraphExecDestroy(Replay* replay) {
  while (replay->use_count() > 1) std::this_thread::yield();  // As for NCCL's graphs on a Hopper.
  delete replay;
  return kOk;
}

int hipUserObjectCreate(Object** object, void* data, void (*destroy)(void*), unsigned count,
                        unsigned flags) {
  if (count != 1 || flags != 1) return kInvalidValue;
  *object = new Object{data, destroy};
  return kOk;
}

int hipGraphRetainUserObject(Graph* graph, Object* object, unsigned count, unsigned flags) {
  if (count != 1 || flags != 1) return kInvalidValue;
  graph->objects.push_back(*std::unique_ptr<Object>{object});
  return kOk;
}

}  // extern "C"

}  // namespace heddle::emulator
