// HIP's devices and memory.

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>
#include <utility>

#include "gpu/hip/api.hpp"
#include "tests/emulator/machine.hpp"
#include "tests/files.hpp"

namespace heddle::emulator {
namespace {

struct Allocation {
  std::size_t bytes;
  int device;
};

std::mutex mutex;
auto& allocations = *new std::map<const char*, Allocation, std::greater<>>;

int allocate(void** memory, std::size_t bytes) {
  if (bytes > kMemoryBytes) return kOutOfMemory;
  *memory = std::memset(operator new(bytes, std::align_val_t{256}), 0xff, bytes);
  const std::scoped_lock lock{mutex};
  allocations[static_cast<char*>(*memory)] = {bytes, this_thread().device};
  return kOk;
}

void release(void* memory) {
  const std::scoped_lock lock{mutex};
  allocations.erase(static_cast<char*>(memory));
  operator delete(memory, std::align_val_t{256});
}

}  // namespace

int hip_version() {
  // The kernel cache goes by the version, so its last part follows what kernels are compiled with.
  static const std::size_t patch =
      std::hash<std::string>{}(test::read_file(HEDDLE_ROOT "/tests/emulator/builtins.cuh") +
                               test::read_file(HEDDLE_ROOT "/tests/emulator/lanes.hpp"));
  const char* given = std::getenv("EMULATED_HIP_VERSION");
  const std::string text = given != nullptr ? given : "7.0";
  return std::stoi(text) * 10'000'000 + std::stoi(text.substr(2)) * 100'000 +
         static_cast<int>(patch % 100'000);
}

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

int owner_of(const void* address) {
  const std::scoped_lock lock{mutex};
  const auto* byte = static_cast<const char*>(address);
  const auto below = allocations.lower_bound(byte);
  if (below == allocations.end() || byte >= below->first + below->second.bytes) return -1;
  return below->second.device;
}

extern "C" {

int hipInit(unsigned /*flags*/) { return kOk; }
int hipGetLastError() { return kOk; }

const char* hipGetErrorString(int status) {
  return status == kOutOfMemory ? "out of memory" : "the emulator refused";
}

int hipRuntimeGetVersion(int* version) {
  *version = hip_version();
  return kOk;
}

int hipGetDeviceCount(int* count) {
  *count = kGpus.size();
  return kOk;
}

int hipGetDevice(int* device) {
  *device = this_thread().device;
  return kOk;
}

int hipSetDevice(int device) {
  if (device < 0 || device >= std::ssize(kGpus)) return kInvalidDevice;
  this_thread().device = device;
  return kOk;
}

int hipGetDevicePropertiesR0600(detail::hip::Properties* properties, int device) {
  const Model& model = kGpus.at(device);
  *properties = {.memory_bytes = kMemoryBytes, .processors = model.processors, .l2_bytes = 1 << 16};
  fmt::format_to(properties->name.data(), "Emulated GPU {}", device);
  fmt::format_to(properties->architecture.data(), "{}:sramecc+:xnack-", model.architecture);
  return kOk;
}

int hipPointerGetAttributes(detail::hip::PointerAttributes* attributes, const void* address) {
  const int device = owner_of(address);
  *attributes = {.type = device < 0 ? 0 : 2, .device = device < 0 ? -2 : device};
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
