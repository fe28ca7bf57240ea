// Where HIP's headers are installed, holds Heddle's declarations against them.

#include "gpu/hip/api.hpp"
#include "tests/declarations.hpp"
#include "vendor/blas_form.hpp"

#if __has_include(<hip/hip_runtime_api.h>)
// NOLINTBEGIN(bugprone-reserved-identifier)
#define __HIP_PLATFORM_AMD__
#define __HIP_DISABLE_CPP_FUNCTIONS__
// NOLINTEND(bugprone-reserved-identifier)
#include <hip/hip_runtime_api.h>
#include <hip/library_types.h>
#endif

namespace heddle::detail {
namespace {

#if HIP_VERSION >= 60200000

#define HEDDLE_COMPARE_SECOND(name, cuda, hip, ...) HEDDLE_COMPARE(hip, __VA_ARGS__)

// C++ overloads these, so their C forms are picked out.
using MallocAsync = hipError_t (*)(void**, size_t, hipStream_t);
[[maybe_unused]] decltype(static_cast<MallocAsync>(::hipMallocAsync)) hipMallocAsync;
using HostMalloc = hipError_t (*)(void**, size_t, unsigned);
[[maybe_unused]] decltype(static_cast<HostMalloc>(::hipHostMalloc)) hipHostMalloc;

TEST(Declarations, MatchHip) {
  using namespace gpu;
  using namespace hip;
  using vendor::data_type_of;
  HEDDLE_COMMON_FUNCTIONS(HEDDLE_COMPARE_SECOND)
  HEDDLE_HIP_FUNCTIONS(HEDDLE_COMPARE)
  expect_equal(
      {{kOutOfMemory, hipErrorOutOfMemory},
       {kNoDevice, hipErrorNoDevice},
       {kNotReady, hipErrorNotReady},
       {kCaptureThreadLocal, hipStreamCaptureModeThreadLocal},
       {kCaptureRelaxed, hipStreamCaptureModeRelaxed},
       {kCaptureActive, hipStreamCaptureStatusActive},
       {kStreamNonBlocking, hipStreamNonBlocking},
       {kObjectNoSync, hipUserObjectNoDestructorSync},
       {kObjectMove, hipGraphUserObjectMove},
       {kCopyAnyWay, hipMemcpyDefault},
       {kHostMemory, hipMemoryTypeHost},
       {kPinnedPortable, hipHostMallocPortable},
       {kPinnedMapped, hipHostMallocMapped},
       {kWallClockKilohertz, hipDeviceAttributeWallClockRate},
       {kDeviceMemory, hipMemoryTypeDevice},
       {kManagedMemory, hipMemoryTypeManaged},
       {kLegacyStream, reinterpret_cast<std::uintptr_t>(hipStreamLegacy)},
       {kPerThreadStream, reinterpret_cast<std::uintptr_t>(hipStreamPerThread)},
       {data_type_of(Type::f16), HIP_R_16F},
       {data_type_of(Type::bf16), HIP_R_16BF},
       {data_type_of(Type::f32), HIP_R_32F},
       {data_type_of(Type::f64), HIP_R_64F},
       {data_type_of(Type::i8), HIP_R_8I},
       {data_type_of(Type::i32), HIP_R_32I},
       {sizeof(PointerAttributes), sizeof(hipPointerAttribute_t)},
       {offsetof(PointerAttributes, device), offsetof(hipPointerAttribute_t, device)},
       {sizeof(Properties), sizeof(hipDeviceProp_tR0600)},
       {offsetof(Properties, memory_bytes), offsetof(hipDeviceProp_tR0600, totalGlobalMem)},
       {offsetof(Properties, processors), offsetof(hipDeviceProp_tR0600, multiProcessorCount)},
       {offsetof(Properties, l2_bytes), offsetof(hipDeviceProp_tR0600, l2CacheSize)},
       {offsetof(Properties, architecture), offsetof(hipDeviceProp_tR0600, gcnArchName)}});
}

#else

TEST(Declarations, MatchHip) {
  GTEST_SKIP() << "the headers of HIP 6.2 or later are not installed";
}

#endif

}  // namespace
}  // namespace heddle::detail
