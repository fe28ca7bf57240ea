#include <atomic>

#include "core/error.hpp"
#include "core/types.hpp"
#include "gpu/cuda/api.hpp"
#include "gpu/cuda/cuda.hpp"

namespace heddle::detail::cuda {
namespace {

using namespace gpu;

class CudaDriver final : public Driver {
 public:
  CudaDriver(int device, Target target) : Driver(api(), std::move(target)), device_(device) {}

  [[nodiscard]] const Compiler& compiler() const override { return nvrtc(); }

  void* context() override {
    refuse_if_forked();
    void* context = context_;
    if (context == nullptr) {  // Threads that race here retain the same context, which is harmless.
      cu_.check(cu_.cuDevicePrimaryCtxRetain(&context, device_), "open the GPU's context");
      context_ = context;
    }
    return context;
  }

  bool is_pinned(const void* address) override {
    const Scope scope{*this};
    return memory_at(address).type == kHostMemory;
  }

  double ticks_per_second() override { return 1e9; }

  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override {
    call("copy", cu_.cuMemcpyAsync, to, from, bytes, stream);
  }

  /// A fill may be a kernel of the driver's, and a stream's own write never is.
  void set_word(std::uint32_t* to, std::uint32_t value, StreamHandle stream) override {
    capture_of(stream) ? Driver::set_word(to, value, stream)
                       : call("set a flag", cu_.cuStreamWriteValue32_v2, stream, to, value, 0U);
  }

  StreamHandle adopt(StreamHandle stream) override {
    void* owner = nullptr;
    call("identify a stream", cu_.cuStreamGetCtx, stream, &owner);
    if (owner != context()) refuse("the stream is not of this device's primary context");
    return stream;
  }

  std::uint64_t id_of(StreamHandle stream) override {
    std::uint64_t id = 0;
    call("identify a stream", cu_.cuStreamGetId, stream, &id);
    return id;
  }

  FunctionHandle load(const std::string& binary, const std::string& entry,
                      KernelNeeds needs) override {
    FunctionHandle function = Driver::load(binary, entry, needs);
    const std::string doing = "set up " + entry;
    int registers = 0;
    call(doing, cu_.cuFuncSetAttribute, function, kFunctionMaxSharedBytes,
         static_cast<int>(needs.shared_bytes));
    call(doing, cu_.cuFuncGetAttribute, &registers, kFunctionRegisters, function);
    if (needs.registers != 0 && registers != needs.registers) {
      fail(ErrorCode::device_failure, "{} was compiled for {} registers, and would hang without {}",
           entry, registers, needs.registers);
    }
    return function;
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
                        : line_bytes == 32 ? kSwizzle32
                                           : kSwizzleNone;
    // wgmma would cut tf32's low bits off, but TMA rounds them to nearest even on the way.
    const int type = lines.type == Type::tf32 ? kMapTf32
                     : element_bytes == 4     ? kMapU32
                     : element_bytes == 2     ? kMapU16
                                              : kMapU8;
    call("describe a matrix to TMA", cu_.cuTensorMapEncodeTiled, &map, type, 3U, data,
         extents.data(), strides.data(), sides.data(), steps.data(), 0, swizzle,
         box.fetch_bytes == 128 ? kMapPromote128 : kMapPromote256, 0);
  }

 private:
  void start(const Launch& launch, const void* argument, StreamHandle stream) override {
    std::array<LaunchAttribute, 2> attributes{};
    LaunchConfig config{{launch.blocks, 1, 1}, {launch.threads, 1, 1},
                        launch.shared_bytes,   stream,
                        attributes.data(),     0};
    if (launch.dependent && overlaps_launches_)
      attributes.at(config.attribute_count++) = {kLaunchDependent, {1}};
    if (launch.cluster > 1)
      attributes.at(config.attribute_count++) = {kLaunchCluster, {launch.cluster, 1, 1}};
    call("launch a kernel", cu_.cuLaunchKernelEx, &config, launch.function.handle, &argument,
         nullptr);
  }

  std::optional<int> enter() override {
    void* current = nullptr;
    cu_.check(cu_.cuCtxGetCurrent(&current), "find the current context");
    if (current == context()) return {};
    cu_.check(cu_.cuCtxPushCurrent_v2(context()), "enter the GPU's context");
    return 0;  // The driver keeps the previous one on a stack.
  }
  void leave(int /*previous*/) override {
    void* popped = nullptr;
    cu_.cuCtxPopCurrent_v2(&popped);
  }

  const Api& cu_ = api();
  int device_;
  bool overlaps_launches_ = capability_of(target().architecture) >= 90;
  std::atomic<void*> context_ = nullptr;
};

}  // namespace

std::unique_ptr<Driver> make_driver(int device, Target target) {
  return std::make_unique<CudaDriver>(device, std::move(target));
}

}  // namespace heddle::detail::cuda
