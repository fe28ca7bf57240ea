// What only CUDA's driver and NVRTC have. The linker gives the rest of their names to HIP's
// functions.

#include <fmt/format.h>

#include <cstring>
#include <map>
#include <span>
#include <utility>

#include "gpu/cuda/api.hpp"
#include "tests/emulator/machine.hpp"

namespace heddle::emulator {
namespace {

using namespace detail::cuda;

int primary_context = 0;
thread_local std::vector<int> devices_left;

template <class T>
int give(T* to, std::type_identity_t<T> value) {
  *to = value;
  return kOk;
}

}  // namespace

extern "C" {

int cuDriverGetVersion(int* version) { return give(version, 13'000); }
int cuGetErrorString(int status, const char** text) { return give(text, explain(status)); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int /*ordinal*/) { return give(device, kHopper); }
int cuDeviceTotalMem_v2(std::size_t* bytes, int /*device*/) { return give(bytes, kMemoryBytes); }

int cuDeviceGetName(char* name, int /*size*/, int /*device*/) {
  fmt::format_to(name, "Emulated Hopper");
  return kOk;
}

int cuDeviceGetAttribute(int* value, int which, int device) {
  const std::map<int, int> attributes{{kClockKilohertz, 1'980'000},
                                      {kProcessorCount, kGpus.at(device).processors},
                                      {kL2Bytes, kCacheBytes},
                                      {kCapabilityMajor, 9},
                                      {kCapabilityMinor, 0}};
  return give(value, attributes.at(which));
}

int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  return give(context, &primary_context);
}

int cuCtxGetCurrent(void** context) {
  return give(context, this_thread().device == kHopper ? &primary_context : nullptr);
}

int cuCtxPushCurrent_v2(void* /*context*/) {
  devices_left.push_back(std::exchange(this_thread().device, kHopper));
  return kOk;
}

int cuCtxPopCurrent_v2(void** context) {
  this_thread().device = devices_left.back();
  devices_left.pop_back();
  return give(context, &primary_context);
}

/// For the memory's type and the device's ordinal, in that order.
int cuPointerGetAttributes(unsigned /*count*/, int* /*attributes*/, int** values,
                           const void* address) {
  *values[0] = owner_of(address) == kHopper   ? kDeviceMemory
               : owner_of(address) == kPinned ? kHostMemory
                                              : 0;
  return give(values[1], 0);
}

int cuMemcpyAsync(void* to, const void* from, std::size_t bytes, Stream* stream) {
  return Stream::enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

int cuStreamWriteValue32_v2(Stream* stream, unsigned* to, unsigned value, unsigned /*flags*/) {
  return Stream::enqueue(stream, [=] { std::atomic_ref{* to} = value; });
}

int cuStreamGetCtx(Stream* /*stream*/, void** context) { return give(context, &primary_context); }
int cuStreamGetId(Stream* stream, std::uint64_t* id) { return give(id, Stream::of(stream).id); }

int cuFuncGetAttribute(int* registers, int /*which*/, Function* function) {
  return give(registers, function->registers);
}

int cuFuncSetAttribute(Function* /*function*/, int /*which*/, unsigned shared_bytes) {
  return shared_bytes <= kGpus[kHopper].shared_bytes ? kOk : kInvalidValue;
}

int cuLaunchKernelEx(const LaunchConfig* config, Function* function, const char** arguments,
                     void** /*extra*/) {
  Grid grid{config->grid[0], config->block[0], config->shared_bytes};
  for (const LaunchAttribute& it : std::span{config->attributes, config->attribute_count}) {
    if (it.id == kLaunchCluster) grid.cluster = it.value[0];
  }
  if (grid.cluster > 8 || grid.blocks % grid.cluster != 0) return kInvalidValue;
  return launch(*function, grid, arguments[0], reinterpret_cast<Stream*>(config->stream));
}

int nvrtcVersion(int* major, int* minor) {
  *major = 13;
  return give(minor, builtins_version());
}

int nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
int nvrtcGetSupportedArchs(int* capabilities) { return give(capabilities, 90); }

}  // extern "C"

}  // namespace heddle::emulator
