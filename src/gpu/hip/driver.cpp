#include <bit>

#include "core/error.hpp"
#include "gpu/hip/api.hpp"
#include "gpu/hip/hip.hpp"

namespace heddle::detail::hip {
namespace {

using namespace gpu;

class HipDriver final : public Driver {
 public:
  HipDriver(int device, Target target) : Driver(api(), std::move(target)), device_(device) {}

  [[nodiscard]] const Compiler& compiler() const override { return hiprtc(); }
  void* context() override { return nullptr; }

  bool is_pinned(const void* address) override {
    const Scope scope{*this};
    return memory_at(address).type == kHostMemory;
  }

  double ticks_per_second() override {
    int kilohertz = 0;
    call("ask for the clock's rate", hip_.hipDeviceGetAttribute, &kilohertz, kWallClockKilohertz,
         device_);
    return kilohertz > 0 ? 1e3 * kilohertz : 1e8;  // Some systems do not say, and most have this.
  }

  void copy(void* to, const void* from, std::size_t bytes, StreamHandle stream) override {
    call("copy", hip_.hipMemcpyAsync, to, from, bytes, kCopyAnyWay, stream);
  }

  StreamHandle adopt(StreamHandle stream) override {
    // It is the null stream by another name, on which several of HIP's functions crash.
    if (std::bit_cast<std::uintptr_t>(stream) == kLegacyStream) stream = nullptr;
    int owner = 0;
    call("identify a stream", hip_.hipStreamGetDevice, stream, &owner);
    if (owner != device_) refuse("the stream is of hip:{}, not of hip:{}", owner, device_);
    return stream;
  }

  /// HIP has no ids, but a stream finishes its work before its address can serve another.
  std::uint64_t id_of(StreamHandle stream) override {
    thread_local const char this_thread{};
    const auto address = std::bit_cast<std::uintptr_t>(stream);
    return address == kPerThreadStream ? std::bit_cast<std::uintptr_t>(&this_thread) : address;
  }

 private:
  void start(const Launch& launch, const void* argument, StreamHandle stream) override {
    call("launch a kernel", hip_.hipModuleLaunchKernel, launch.function.handle, launch.blocks, 1U,
         1U, launch.threads, 1U, 1U, launch.shared_bytes, stream, &argument, nullptr);
  }

  std::optional<int> enter() override {
    int current = 0;
    hip_.check(hip_.hipGetDevice(&current), "find the current device");
    if (current == device_) return {};
    hip_.check(hip_.hipSetDevice(device_), "make a GPU current");
    return current;
  }
  void leave(int previous) override { hip_.hipSetDevice(previous); }

  const Api& hip_ = api();
  int device_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(int device, Target target) {
  return std::make_unique<HipDriver>(device, std::move(target));
}

}  // namespace heddle::detail::hip
