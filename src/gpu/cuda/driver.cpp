#include "gpu/cuda/driver.hpp"

#include <atomic>

#include "core/error.hpp"
#include "core/types.hpp"
#include "gpu/cuda/api.hpp"
#include "gpu/cuda/cuda.hpp"

namespace heddle::detail::cuda {
namespace {

using namespace gpu;

/// Makes a context current for a while. It also lets this thread allocate, load and wait while the
/// process captures a graph, which CUDA forbids by default.
class Scope {
 public:
  Scope(const Api& cu, void* context) : cu_(cu) {
    void* current = nullptr;
    cu.check(cu.cuCtxGetCurrent(&current), "find the current context");
    pushed_ = current != context;
    if (pushed_) cu.check(cu.cuCtxPushCurrent_v2(context), "enter the GPU's context");
    cu.cuThreadExchangeStreamCaptureMode(&capture_mode_);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    void* popped = nullptr;
    cu_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
    if (pushed_) cu_.cuCtxPopCurrent_v2(&popped);
  }

 private:
  const Api& cu_;
  int capture_mode_ = kCaptureRelaxed;
  bool pushed_;
};

class CudaDriver final : public Driver {
 public:
  CudaDriver(int device, Target target) : device_(device), target_(std::move(target)) {}

  [[nodiscard]] const Target& target() const override { return target_; }
  [[nodiscard]] const Compiler& compiler() const override { return nvrtc(); }

  void* context() override {
    if (fork_generation() != generation_) {
      fail(ErrorCode::unavailable,
           "this process was forked after its parent used CUDA, so it cannot use a GPU");
    }
    void* context = context_;
    if (context == nullptr) {  // Threads that race here retain the same context, which is harmless.
      cu_.check(cu_.cuDevicePrimaryCtxRetain(&context, device_), "open the GPU's context");
      context_ = context;
    }
    return context;
  }

  void visit(const std::function<void()>& calls) override {
    const Scope scope{cu_, context()};
    calls();
  }

  void* allocate(std::size_t bytes) override {
    void* memory = nullptr;
    call(allocating(bytes), cu_.cuMemAlloc_v2, &memory, bytes);
    return memory;
  }
  void free(void* memory) override { call("free memory", cu_.cuMemFree_v2, memory); }
  void* allocate_in_order(std::size_t bytes, StreamHandle stream) override {
    void* memory = nullptr;
    call(allocating(bytes), cu_.cuMemAllocAsync, &memory, bytes, stream);
    return memory;
  }
  void free_in_order(void* memory, StreamHandle stream) override {
    call("free memory", cu_.cuMemFreeAsync, memory, stream);
  }
  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override {
    call("copy", cu_.cuMemcpyAsync, to, from, bytes, stream);
  }
  void fill(void* to, std::byte value, std::size_t bytes, StreamHandle stream) override {
    call("fill memory", cu_.cuMemsetD8Async, to, value, bytes, stream);
  }

  StreamHandle create_stream() override {
    StreamHandle stream = nullptr;
    call("create a stream", cu_.cuStreamCreate, &stream, kStreamNonBlocking);
    return stream;
  }
  void destroy(StreamHandle stream) override {
    call("destroy a stream", cu_.cuStreamDestroy_v2, stream);
  }
  void check_owns(StreamHandle stream) override {
    void* owner = nullptr;
    call("identify a stream", cu_.cuStreamGetCtx, stream, &owner);
    if (owner != context()) refuse("the stream is not of this device's primary context");
  }
  std::uint64_t id_of(StreamHandle stream) override {
    std::uint64_t id = 0;
    call("identify a stream", cu_.cuStreamGetId, stream, &id);
    return id;
  }
  void synchronize(StreamHandle stream) override {
    call("finish a stream's work", cu_.cuStreamSynchronize, stream);
  }
  void wait(StreamHandle stream, EventHandle event) override {
    call("make a stream wait", cu_.cuStreamWaitEvent, stream, event, 0U);
  }

  EventHandle create_event() override {
    EventHandle event = nullptr;
    call("create an event", cu_.cuEventCreate, &event, 0U);
    return event;
  }
  void destroy(EventHandle event) override {
    call("destroy an event", cu_.cuEventDestroy_v2, event);
  }
  void record(EventHandle event, StreamHandle stream) override {
    call("record an event", cu_.cuEventRecord, event, stream);
  }
  bool done(EventHandle event) override {
    const Scope scope{cu_, context()};
    const int status = cu_.cuEventQuery(event);
    if (status != kNotReady) cu_.check(status, "query an event");
    return status == kSuccess;
  }
  void synchronize(EventHandle event) override {
    call("wait for an event", cu_.cuEventSynchronize, event);
  }
  double microseconds_between(EventHandle start, EventHandle end) override {
    float milliseconds = 0;
    call("time two events", cu_.cuEventElapsedTime, &milliseconds, start, end);
    return 1e3 * milliseconds;
  }

  void begin_capture(StreamHandle stream) override {
    call("begin a capture", cu_.cuStreamBeginCapture_v2, stream, kCaptureThreadLocal);
  }
  ReplayHandle end_capture(StreamHandle stream) override {
    const Scope scope{cu_, context()};
    GraphHandle graph = nullptr;
    ReplayHandle replay = nullptr;
    cu_.check(cu_.cuStreamEndCapture(stream, &graph), "end a capture");
    const int status = cu_.cuGraphInstantiateWithFlags(&replay, graph, 0);
    cu_.cuGraphDestroy(graph);
    cu_.check(status, "instantiate a graph");
    return replay;
  }
  std::optional<Capture> capture_of(StreamHandle stream) override {
    int status = 0;
    Capture capture{};
    call("ask whether a stream is being captured", cu_.cuStreamGetCaptureInfo_v2, stream, &status,
         &capture.id, &capture.graph, nullptr, nullptr);
    if (status == 0) return {};
    if (status != kCaptureActive)
      fail(ErrorCode::device_failure, "an earlier error has spoilt the stream's capture");
    return capture;
  }
  void attach(GraphHandle graph, std::shared_ptr<void> object) override {
    using Holder = std::shared_ptr<void>;
    auto holder = std::make_unique<Holder>(std::move(object));
    void* handle = nullptr;
    call(
        "tie memory to a graph", cu_.cuUserObjectCreate, &handle, holder.get(),
        [](void* unused) { delete static_cast<Holder*>(unused); }, 1U, kObjectNoSync);
    std::ignore = holder.release();
    call("tie memory to a graph", cu_.cuGraphRetainUserObject, graph, handle, 1U, kObjectMove);
  }
  void replay(ReplayHandle replay, StreamHandle stream) override {
    call("replay a graph", cu_.cuGraphLaunch, replay, stream);
  }
  void destroy(ReplayHandle replay) override {
    call("destroy a graph", cu_.cuGraphExecDestroy, replay);
  }

  FunctionHandle load(const std::string& binary, const std::string& entry,
                      KernelNeeds needs) override {
    const std::string doing =
        fmt::format("load {}, compiled by {}", entry, nvrtc().identity(target_.architecture));
    void* module = nullptr;
    FunctionHandle function = nullptr;
    int registers = 0;
    call(doing, cu_.cuModuleLoadData, &module, binary.data());
    call(doing, cu_.cuModuleGetFunction, &function, module, entry.c_str());
    call(doing, cu_.cuFuncSetAttribute, function, kFunctionMaxSharedBytes,
         static_cast<int>(needs.shared_bytes));
    call(doing, cu_.cuFuncGetAttribute, &registers, kFunctionRegisters, function);
    if (needs.registers != 0 && registers != needs.registers) {
      fail(ErrorCode::device_failure, "{} was compiled for {} registers, and would hang without {}",
           entry, registers, needs.registers);
    }
    return function;
  }

  void launch(const Launch& launch, const void* argument, StreamHandle stream) override {
    std::array<LaunchAttribute, 2> attributes{};
    LaunchConfig config{{launch.blocks, 1, 1}, {launch.threads, 1, 1},
                        launch.shared_bytes,   stream,
                        attributes.data(),     0};
    if (launch.dependent) attributes.at(config.attribute_count++) = {kLaunchDependent, {1}};
    if (launch.cluster > 1)
      attributes.at(config.attribute_count++) = {kLaunchCluster, {launch.cluster, 1, 1}};
    call("launch a kernel", cu_.cuLaunchKernelEx, &config, launch.function, &argument, nullptr);
  }

  void encode(abi::hopper::TensorMap& map, const Matrix& lines, const void* data,
              abi::hopper::Box box) override {
    const std::int64_t element_bytes = bytes_of(lines.type);
    const std::int64_t line_bytes = box.length * element_bytes;
    const std::array extents{lines.shape.columns, lines.shape.rows, lines.shape.batch};
    const std::array strides{lines.strides.row * element_bytes,
                             lines.strides.batch * element_bytes};
    const std::array sides{box.length, box.lines, 1U};
    const std::array steps{1U, 1U, 1U};
    const int swizzle = line_bytes == 128  ? kSwizzle128
                        : line_bytes == 64 ? kSwizzle64
                                           : kSwizzle32;
    call("describe a matrix to TMA", cu_.cuTensorMapEncodeTiled, &map,
         element_bytes == 2 ? kMapU16 : kMapU32, 3U, data, extents.data(), strides.data(),
         sides.data(), steps.data(), 0, swizzle, kMapPromote256, 0);
  }

 private:
  template <class Function, class... Values>
  void call(std::string_view doing, Function function, Values... values) {
    const Scope scope{cu_, context()};
    cu_.check(function(values...), doing);
  }

  [[nodiscard]] std::string allocating(std::size_t bytes) const {
    return fmt::format("allocate {} bytes on {}, which has {}", bytes, target_.model,
                       target_.memory_bytes);
  }

  const Api& cu_ = api();
  int generation_ = fork_generation();
  int device_;
  Target target_;
  std::atomic<void*> context_ = nullptr;
};

}  // namespace

std::unique_ptr<Driver> make_driver(int device, Target target) {
  return std::make_unique<CudaDriver>(device, std::move(target));
}

}  // namespace heddle::detail::cuda
