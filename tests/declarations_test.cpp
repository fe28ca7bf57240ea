// Heddle declares the libraries that it loads by itself. Where their headers are installed, this
// holds the declarations against them.

#include <gtest/gtest.h>

#include "gpu/cuda/api.hpp"
#include "gpu/rtc.hpp"
#include "tests/declarations.hpp"
#include "vendor/blas_form.hpp"
#include "vendor/cblas_api.hpp"
#include "vendor/cublaslt_api.hpp"

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>) && __has_include(<cublasLt.h>)
#include <cublasLt.h>
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nvrtc.h>
#define HEDDLE_HAS_CUDA_HEADERS
#endif
#include <cblas.h>

namespace heddle::detail {
namespace {

TEST(Declarations, MatchCblas) {
  using namespace vendor;
  EXPECT_TRUE(passed_alike(CblasGemm<float>{}, decltype(&cblas_sgemm){}));
  EXPECT_TRUE(passed_alike(CblasGemm<double>{}, decltype(&cblas_dgemm){}));
  EXPECT_EQ(std::tuple(kCblasColumnMajor, kPlain, kTransposed),
            std::tuple(CblasColMajor, CblasNoTrans, CblasTrans));
}

#ifdef HEDDLE_HAS_CUDA_HEADERS

#define HEDDLE_COMPARE_FIRST(name, cuda, hip, ...) HEDDLE_COMPARE(cuda, __VA_ARGS__)

// Newer headers declare only its successor, but keep its type.
std::remove_pointer_t<PFN_cuStreamGetCaptureInfo_v11030> cuStreamGetCaptureInfo_v2;

TEST(Declarations, MatchCuda) {
  using namespace cuda;
  using namespace gpu;
  HEDDLE_COMMON_FUNCTIONS(HEDDLE_COMPARE_FIRST)
  HEDDLE_COMPILER_FUNCTIONS(HEDDLE_COMPARE_FIRST)
  HEDDLE_CUDA_FUNCTIONS(HEDDLE_COMPARE)
  HEDDLE_NVRTC_FUNCTIONS(HEDDLE_COMPARE)
  expect_equal({{kSuccess, CUDA_SUCCESS},
                {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
                {kNoDevice, CUDA_ERROR_NO_DEVICE},
                {kNotReady, CUDA_ERROR_NOT_READY},
                {kClockKilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
                {kProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
                {kL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
                {kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
                {kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
                {kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                {kPointerDeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL},
                {kHostMemory, CU_MEMORYTYPE_HOST},
                {kPinnedPortable, CU_MEMHOSTALLOC_PORTABLE},
                {kPinnedMapped, CU_MEMHOSTALLOC_DEVICEMAP},
                {kDeviceMemory, CU_MEMORYTYPE_DEVICE},
                {kFunctionRegisters, CU_FUNC_ATTRIBUTE_NUM_REGS},
                {kFunctionMaxSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
                {kLaunchCluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION},
                {kLaunchDependent, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION},
                {kCaptureThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL},
                {kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED},
                {kCaptureActive, CU_STREAM_CAPTURE_STATUS_ACTIVE},
                {kMapU8, CU_TENSOR_MAP_DATA_TYPE_UINT8},
                {kMapTf32, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32},
                {kMapU16, CU_TENSOR_MAP_DATA_TYPE_UINT16},
                {kMapU32, CU_TENSOR_MAP_DATA_TYPE_UINT32},
                {kMapPromote128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B},
                {kMapPromote256, CU_TENSOR_MAP_L2_PROMOTION_L2_256B},
                {kSwizzleNone, CU_TENSOR_MAP_SWIZZLE_NONE},
                {kSwizzle32, CU_TENSOR_MAP_SWIZZLE_32B},
                {kSwizzle64, CU_TENSOR_MAP_SWIZZLE_64B},
                {kSwizzle128, CU_TENSOR_MAP_SWIZZLE_128B},
                {kStreamNonBlocking, CU_STREAM_NON_BLOCKING},
                {kObjectNoSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC},
                {kObjectMove, CU_GRAPH_USER_OBJECT_MOVE},
                {sizeof(LaunchAttribute), sizeof(CUlaunchAttribute)},
                {offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value)},
                {offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream)},
                {offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs)},
                {sizeof(abi::hopper::TensorMap), sizeof(CUtensorMap)}});
}

TEST(Declarations, MatchCublasLt) {
  using namespace vendor;
  HEDDLE_CUBLASLT_FUNCTIONS(HEDDLE_COMPARE)
  expect_equal({{data_type_of(Type::f32), CUDA_R_32F},
                {data_type_of(Type::f64), CUDA_R_64F},
                {data_type_of(Type::f16), CUDA_R_16F},
                {data_type_of(Type::bf16), CUDA_R_16BF},
                {data_type_of(Type::tf32), CUDA_R_32F},
                {data_type_of(Type::i8), CUDA_R_8I},
                {data_type_of(Type::i32), CUDA_R_32I},
                {data_type_of(Type::e4m3), CUDA_R_8F_E4M3},
                {data_type_of(Type::e5m2), CUDA_R_8F_E5M2},
                {kLtScalesOfA, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER},
                {kLtScalesOfB, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER},
                {kLtFastAccumulation, CUBLASLT_MATMUL_DESC_FAST_ACCUM},
                {kLtComputeI32, CUBLAS_COMPUTE_32I},
                {kLtComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32},
                {kLtComputeF32, CUBLAS_COMPUTE_32F},
                {kLtComputeF64, CUBLAS_COMPUTE_64F},
                {kLtTransposeA, CUBLASLT_MATMUL_DESC_TRANSA},
                {kLtTransposeB, CUBLASLT_MATMUL_DESC_TRANSB},
                {kLtEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE},
                {kLtBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER},
                {kLtBiasBatchStride, CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE},
                {kLtAuxPointer, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER},
                {kLtAuxLeading, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD},
                {kLtAuxBatchStride, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE},
                {kLtNoEpilogue, CUBLASLT_EPILOGUE_DEFAULT},
                {kLtRelu, CUBLASLT_EPILOGUE_RELU},
                {kLtGelu, CUBLASLT_EPILOGUE_GELU},
                {kLtBias, CUBLASLT_EPILOGUE_BIAS},
                {kLtRelu | kLtBias, CUBLASLT_EPILOGUE_RELU_BIAS},
                {kLtGelu | kLtBias, CUBLASLT_EPILOGUE_GELU_BIAS},
                {kLtGelu | kLtAux, CUBLASLT_EPILOGUE_GELU_AUX},
                {kLtGelu | kLtAux | kLtBias, CUBLASLT_EPILOGUE_GELU_AUX_BIAS},
                {kLtDgelu, CUBLASLT_EPILOGUE_DGELU},
                {kLtDgeluDbias, CUBLASLT_EPILOGUE_DGELU_BGRAD},
                {kLtSumsOfA, CUBLASLT_EPILOGUE_BGRADA},
                {kLtSumsOfB, CUBLASLT_EPILOGUE_BGRADB},
                {kLtBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT},
                {kLtBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET},
                {kLtWorkspaceLimit, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES},
                {kLtReductions, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK},
                {kLtAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES},
                {kLtAlignmentB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES},
                {kLtAlignmentC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES},
                {kLtAlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES},
                {kLtReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
                {kLtReduceAnyhow, CUBLASLT_REDUCTION_SCHEME_MASK},
                {kLtAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED},
                {kLtInvalidValue, CUBLAS_STATUS_INVALID_VALUE},
                {kLtNotSupported, CUBLAS_STATUS_NOT_SUPPORTED},
                {sizeof(LtSuggestion), sizeof(cublasLtMatmulHeuristicResult_t)},
                {offsetof(LtSuggestion, workspace_bytes),
                 offsetof(cublasLtMatmulHeuristicResult_t, workspaceSize)}});
#if CUDA_VERSION >= 12090
  expect_equal({{kLtScaleModeOfA, CUBLASLT_MATMUL_DESC_A_SCALE_MODE},
                {kLtScaleModeOfB, CUBLASLT_MATMUL_DESC_B_SCALE_MODE},
                {kLtScalePerTensor, CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F},
                {kLtScalePerLine, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F},
                {kLtScalePerSpan, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F},
                {kLtScalePerBlock, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F}});
#endif
}

#else

TEST(Declarations, MatchCuda) { GTEST_SKIP() << "the CUDA headers are not installed"; }

#endif

}  // namespace
}  // namespace heddle::detail
