#include "gpu/driver.hpp"

#include <utility>

#include "core/error.hpp"
#include "gpu/functions.hpp"

namespace heddle::detail::gpu {

Driver::Scope::Scope(Driver& driver) : driver_(driver) {
  driver.refuse_if_forked();
  left_ = driver.enter();
  driver.api_.exchange_capture_mode(&capture_mode_);
}

Driver::Scope::~Scope() {
  driver_.api_.exchange_capture_mode(&capture_mode_);
  if (left_) driver_.leave(*left_);
}

void Driver::refuse_if_forked() const {
  if (fork_generation() != generation_) api_.refuse_forked();
}

void Driver::check(int status, std::string_view doing) const { api_.check(status, doing); }

void Driver::visit(const std::function<void()>& calls) {
  const Scope scope{*this};
  calls();
}

template <class Function, class... Values>
void* Driver::counted(std::string_view kind, Function function, std::size_t bytes,
                      Values... values) {
  const std::string doing = fmt::format("allocate {} bytes {} {}, which has {}", bytes, kind,
                                        target_.model, target_.memory_bytes);
  // The drivers give other errors, or none, for sizes that no memory has.
  if (std::cmp_greater(bytes, target_.memory_bytes)) check(kOutOfMemory, doing);
  void* memory = nullptr;
  call(doing, function, &memory, bytes, values...);
  ++allocations_;
  return memory;
}

void* Driver::allocate(std::size_t bytes) { return counted("on", api_.allocate, bytes); }

void* Driver::allocate_in_order(std::size_t bytes, StreamHandle stream) {
  return counted("on", api_.allocate_in_order, bytes, stream);
}

void* Driver::allocate_pinned(std::size_t bytes) {
  return counted("of pinned host memory for", api_.allocate_pinned, bytes,
                 kPinnedPortable | kPinnedMapped);
}

void Driver::free(void* memory) {
  call("free memory", api_.free, memory);
  --allocations_;
}

void Driver::free_in_order(void* memory, StreamHandle stream) {
  call("free memory", api_.free_in_order, memory, stream);
  --allocations_;
}

void Driver::free_pinned(void* memory) {
  call("free pinned memory", api_.free_pinned, memory);
  --allocations_;
}

void Driver::set_word(std::uint32_t* to, std::uint32_t value, StreamHandle stream) {
  call("set a flag", api_.set_words, to, value, std::size_t{1}, stream);
}

void Driver::call_host(std::function<void()> function, StreamHandle stream) {
  using Function = std::function<void()>;
  constexpr std::string_view kDoing = "enqueue a host function";
  if (const std::optional<Capture> capture = capture_of(stream)) {
    const auto kept = std::make_shared<Function>(std::move(function));
    attach(capture->graph, kept);
    call(
        kDoing, api_.call_host, stream, [](void* it) { (*static_cast<Function*>(it))(); },
        kept.get());
    return;
  }
  auto once = std::make_unique<Function>(std::move(function));
  call(
      kDoing, api_.call_host, stream,
      [](void* it) { (*std::unique_ptr<Function>{static_cast<Function*>(it)})(); }, once.get());
  std::ignore = once.release();
}

void Driver::fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) {
  call("fill memory", api_.fill, to, value, bytes, stream);
}

StreamHandle Driver::create_stream() {
  StreamHandle stream = nullptr;
  call("create a stream", api_.create_stream, &stream, kStreamNonBlocking);
  return stream;
}

void Driver::destroy(StreamHandle stream) { call("destroy a stream", api_.destroy_stream, stream); }

void Driver::synchronize(StreamHandle stream) {
  call("finish a stream's work", api_.synchronize_stream, stream);
}

void Driver::wait(StreamHandle stream, EventHandle event) {
  call("make a stream wait", api_.wait, stream, event, 0U);
}

EventHandle Driver::create_event() {
  EventHandle event = nullptr;
  call("create an event", api_.create_event, &event, 0U);
  return event;
}

void Driver::destroy(EventHandle event) { call("destroy an event", api_.destroy_event, event); }

void Driver::record(EventHandle event, StreamHandle stream) {
  call("record an event", api_.record, event, stream);
}

bool Driver::done(EventHandle event) {
  const Scope scope{*this};
  const int status = api_.query(event);
  if (status != kNotReady) check(status, "query an event");
  return status == kSuccess;
}

void Driver::synchronize(EventHandle event) {
  call("wait for an event", api_.synchronize_event, event);
}

double Driver::microseconds_between(EventHandle start, EventHandle end) {
  float milliseconds = 0;
  call("time two events", api_.time_events, &milliseconds, start, end);
  return 1e3 * milliseconds;
}

void Driver::begin_capture(StreamHandle stream) {
  call("begin a capture", api_.begin_capture, stream, kCaptureThreadLocal);
}

ReplayHandle Driver::end_capture(StreamHandle stream) {
  const Scope scope{*this};
  GraphHandle graph = nullptr;
  ReplayHandle replay = nullptr;
  check(api_.end_capture(stream, &graph), "end a capture");
  const int status = api_.instantiate(&replay, graph, 0);
  api_.destroy_graph(graph);
  check(status, "instantiate a graph");
  return replay;
}

std::optional<Capture> Driver::capture_of(StreamHandle stream) {
  int status = 0;
  Capture capture{};
  call("ask whether a stream is being captured", api_.describe_capture, stream, &status,
       &capture.id, &capture.graph, nullptr, nullptr);
  if (status == 0) return {};
  if (status != kCaptureActive)
    fail(ErrorCode::device_failure, "an earlier error has spoilt the stream's capture");
  return capture;
}

void Driver::attach(GraphHandle graph, std::shared_ptr<void> object) {
  using Holder = std::shared_ptr<void>;
  auto holder = std::make_unique<Holder>(std::move(object));
  void* handle = nullptr;
  call(
      "tie memory to a graph", api_.create_object, &handle, holder.get(),
      [](void* unused) { delete static_cast<Holder*>(unused); }, 1U, kObjectNoSync);
  std::ignore = holder.release();
  call("tie memory to a graph", api_.retain_object, graph, handle, 1U, kObjectMove);
}

void Driver::replay(ReplayHandle replay, StreamHandle stream) {
  call("replay a graph", api_.replay, replay, stream);
}

void Driver::destroy(ReplayHandle replay) { call("destroy a graph", api_.destroy_replay, replay); }

FunctionHandle Driver::load(const std::string& binary, const std::string& entry,
                            KernelNeeds /*needs*/) {
  const std::string doing =
      fmt::format("load {}, compiled by {}", entry, compiler().identity(target_.architecture));
  void* module = nullptr;
  FunctionHandle function = nullptr;
  call(doing, api_.load_module, &module, binary.data());
  call(doing, api_.find_function, &function, module, entry.c_str());
  return function;
}

// Only CUDA holds a launch to this, so checking it here lets every device's tests see a mistake.
void Driver::launch(const Launch& launch, const void* argument, StreamHandle stream) {
  if (launch.shared_bytes > launch.function.shared_bytes) {
    fail(ErrorCode::device_failure,
         "a kernel was loaded for {} bytes of shared memory, and launched with {}",
         launch.function.shared_bytes, launch.shared_bytes);
  }
  start(launch, argument, stream);
}

void Driver::encode(abi::hopper::TensorMap& /*map*/, const Matrix& /*lines*/, const void* /*data*/,
                    abi::hopper::Box /*box*/) {
  fail(ErrorCode::unsupported, "{} has no TMA", target_.model);
}

}  // namespace heddle::detail::gpu
