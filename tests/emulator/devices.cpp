// HIP's devices and memory.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "gpu/hip/api.hpp"
#include "tests/emulator/machine.hpp"

namespace heddle::emulator {
namespace {

struct Allocation {
  std::size_t bytes;
  int device;
};

std::mutex mutex;
auto& allocations = *new std::map<const char*, Allocation, std::greater<>>;

int allocate(void** memory, std::size_t bytes, int owner = this_thread().device) {
  if (bytes > kMemoryBytes) return kOutOfMemory;
  *memory = std::memset(operator new(bytes, std::align_val_t{256}), 0xff, bytes);
  const std::scoped_lock lock{mutex};
  allocations[static_cast<char*>(*memory)] = {bytes, owner};
  return kOk;
}

void release(void* memory) {
  const std::scoped_lock lock{mutex};
  allocations.erase(static_cast<char*>(memory));
  operator delete(memory, std::align_val_t{256});
}

}  // namespace

int hip_version() {
  const char* given = std::getenv("EMULATED_HIP_VERSION");
  const std::string text = given != nullptr ? given : "7.0";
  return std::stoi(text) * 10'000'000 + std::stoi(text.substr(2)) * 100'000 + builtins_version();
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

int owner_of(const void* address) {
  const std::scoped_lock lock{mutex};
  const auto* byte = static_cast<const char*>(address);
  const auto below = allocations.lower_bound(byte);
  if (below == allocations.end() || byte >= below->first + below->second.bytes) return kPageable;
  return below->second.device;
}

extern "C" {

int hipInit(unsigned /*flags*/) { return kOk; }
int hipGetLastError() { return kOk; }

const char* hipGetErrorString(int status) { return explain(status); }

int hipRuntimeGetVersion(int* version) {
  *version = hip_version();
  return kOk;
}

int hipGetDeviceCount(int* count) {
  *count = kHopper;
  return kOk;
}

int hipGetDevice(int* device) {
  *device = this_thread().device;
  return kOk;
}

int hipSetDevice(int device) {
  if (device < 0 || device >= kHopper) return kInvalidDevice;
  this_thread().device = device;
  return kOk;
}

/// Its clock is that of amd/builtins.cuh.
int hipDeviceGetAttribute(int* value, int which, int /*device*/) {
  *value = 25'000;
  return which == detail::hip::kWallClockKilohertz ? kOk : kInvalidValue;
}

int hipGetDevicePropertiesR0600(detail::hip::Properties* properties, int device) {
  const Model& model = kGpus.at(device);
  *properties = {
      .memory_bytes = kMemoryBytes, .processors = model.processors, .l2_bytes = kCacheBytes};
  fmt::format_to(properties->name.data(), "Emulated GPU {}", device);
  fmt::format_to(properties->architecture.data(), "{}:sramecc+:xnack-", model.architecture);
  return kOk;
}

int hipPointerGetAttributes(detail::hip::PointerAttributes* attributes, const void* address) {
  const int device = owner_of(address);
  *attributes = {.type = device == kPinned ? 1
                         : device < 0      ? 0
                                           : 2,
                 .device = device < 0 ? -2 : device};
  return kOk;
}

int hipMalloc(void** memory, std::size_t bytes) {
  return this_thread().forbids_blocking() ? kForbiddenInCapture : allocate(memory, bytes);
}

int hipFree(void* memory) {
  if (this_thread().forbids_blocking()) return kForbiddenInCapture;
  detail::cpu::Worker::wait_for_all();
  release(memory);
  return kOk;
}

int hipHostMalloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return this_thread().forbids_blocking() ? kForbiddenInCapture : allocate(memory, bytes, kPinned);
}

int hipHostFree(void* memory) { return hipFree(memory); }

int hipMallocAsync(void** memory, std::size_t bytes, Stream* stream) {
  return Stream::of(stream).device != this_thread().device ? kInvalidHandle
                                                           : allocate(memory, bytes);
}

int hipFreeAsync(void* memory, Stream* stream) {
  return Stream::enqueue(stream, [=] { release(memory); });
}

int hipMemsetD8Async(void* to, unsigned char value, std::size_t bytes, Stream* stream) {
  return Stream::enqueue(stream, [=] { std::memset(to, value, bytes); });
}

int hipMemsetD32Async(unsigned* to, unsigned value, std::size_t count, Stream* stream) {
  if (count != 1 || owner_of(to) == kPageable) return kInvalidValue;
  return Stream::enqueue(stream, [=] { std::atomic_ref{* to} = value; });
}

int hipMemcpy2DAsync(char* to, std::size_t to_pitch, const char* from, std::size_t from_pitch,
                     std::size_t width, std::size_t lines, int kind, Stream* stream) {
  if (kind != 4 || width > std::min(to_pitch, from_pitch)) return kInvalidValue;
  return Stream::enqueue(stream, [=] {
    for (std::size_t i = 0; i < lines; ++i)
      std::memcpy(to + i * to_pitch, from + i * from_pitch, width);
  });
}

int hipMemcpyAsync(char* to, const char* from, std::size_t bytes, int kind, Stream* stream) {
  return hipMemcpy2DAsync(to, bytes, from, bytes, bytes, 1, kind, stream);
}

}  // extern "C"

}  // namespace heddle::emulator
