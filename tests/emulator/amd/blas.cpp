// rocBLAS and hipBLAS. They check their arguments as the real ones do, and more strictly how a
// handle is used, and compute with CBLAS.

#include <cblas.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <map>
#include <span>
#include <thread>

#include "core/types.hpp"
#include "harness/numbers.hpp"
#include "tests/emulator/machine.hpp"

namespace heddle::emulator {
namespace {

using std::int64_t;

constexpr int kMisuse = 11;  // An error in both libraries.

std::array<std::atomic<int>, kGpus.size()> handles_made;

struct Handle {
  int device = this_thread().device;
  bool atomics = true;
  Stream* stream = nullptr;
  std::span<char> workspace;
  std::atomic<std::thread::id> user;
};

const std::map<int, Type> kRocblasTypes{{150, Type::f16}, {168, Type::bf16}, {151, Type::f32},
                                        {152, Type::f64}, {160, Type::i8},   {162, Type::i32}};
const std::map<int, Type> kHipTypes{{2, Type::f16}, {14, Type::bf16}, {0, Type::f32},
                                    {1, Type::f64}, {3, Type::i8},    {10, Type::i32}};
const std::map<int, Type> kComputeTypes{{2, Type::f32}, {7, Type::f64}, {9, Type::i32}};

/// Column-major.
struct Matrices {
  void* data;
  Type type;
  int leading;
  int64_t stride;

  [[nodiscard]] std::byte* at(int batch, int row, int column) const {
    return static_cast<std::byte*>(data) +
           detail::bytes_of(type, batch * stride + int64_t{column} * leading + row);
  }
  [[nodiscard]] std::vector<double> read(int batch, int rows, int columns) const {
    std::vector<double> values(rows * columns);
    for (int i = 0; i < rows * columns; ++i)
      values[i] = harness::decode(type, at(batch, i % rows, i / rows));
    return values;
  }
  bool operator==(const Matrices&) const = default;
};

struct Gemm {
  int operation_a, operation_b, m, n, k;
  Matrices a, b, c, d;
  int batch;
  Type compute;

  [[nodiscard]] int a_rows() const { return operation_a == CblasTrans ? k : m; }
  [[nodiscard]] int b_rows() const { return operation_b == CblasTrans ? n : k; }

  [[nodiscard]] bool valid() const {
    const auto known = [](int operation) {
      return operation == CblasNoTrans || operation == CblasTrans;
    };
    return known(operation_a) && known(operation_b) && a.leading >= a_rows() &&
           b.leading >= b_rows() && c.leading >= m && d.leading >= m &&
           (c.data != d.data || c == d) && a.type == b.type && c.type == d.type &&
           compute == detail::info(a.type).sum && (d.type == a.type || d.type == compute);
  }

  void compute_with(double alpha, double beta) const {
    for (int i = 0; i < batch; ++i) {
      std::vector<double> sums = beta != 0 ? c.read(i, m, n) : std::vector<double>(m * n);
      cblas_dgemm(CblasColMajor, CBLAS_TRANSPOSE(operation_a), CBLAS_TRANSPOSE(operation_b), m, n,
                  k, alpha, a.read(i, a_rows(), m + k - a_rows()).data(), std::max(a_rows(), 1),
                  b.read(i, b_rows(), n + k - b_rows()).data(), std::max(b_rows(), 1), beta,
                  sums.data(), m);
      for (int j = 0; j < m * n; ++j) harness::encode(d.type, sums[j], d.at(i, j % m, j / m));
    }
  }
};

/// Marks the ends of the workspace while it computes, so that a second user of it shows.
int enqueue(Handle& handle, const Gemm& gemm, const std::byte* alpha, const std::byte* beta) {
  if (!gemm.valid() || handle.device != this_thread().device || handle.atomics ||
      handle.user != std::this_thread::get_id() || handle.workspace.empty() ||
      owner_of(&handle.workspace.back()) != handle.device ||
      owner_of(gemm.d.data) != handle.device) {
    return kMisuse;
  }
  const auto task = [gemm, workspace = handle.workspace,
                     alpha = harness::decode(gemm.compute, alpha),
                     beta = harness::decode(gemm.compute, beta)] {
    static std::atomic<char> calls = 0;
    const bool useful = workspace.size() >= 1024;
    const char mark = ++calls;
    if (useful) workspace.front() = workspace.back() = mark;
    gemm.compute_with(alpha, beta);
    if (useful && (workspace.front() != mark || workspace.back() != mark))
      throw std::runtime_error{"two calls shared a workspace"};
  };
  return Stream::enqueue(handle.stream, task) == kOk ? kOk : kMisuse;
}

bool is_rocm_6() { return hip_version() < 70'000'000; }

}  // namespace

extern "C" {

int emulator_blas_handles(int device) { return handles_made.at(device); }

const char* rocblas_status_to_string(int /*status*/) { return "the stand-in was misused"; }

int rocblas_create_handle(Handle** handle) {
  if (this_thread().forbids_blocking()) return kMisuse;
  *handle = new Handle;
  ++handles_made.at((*handle)->device);
  return kOk;
}

int rocblas_set_atomics_mode(Handle* handle, int mode) {
  handle->atomics = mode != 0;
  return kOk;
}

int rocblas_set_workspace(Handle* handle, char* memory, std::size_t bytes) {
  handle->workspace = {memory, bytes};
  return kOk;
}

int rocblas_set_stream(Handle* handle, Stream* stream) {
  handle->stream = stream;
  handle->user = std::this_thread::get_id();
  std::this_thread::sleep_for(std::chrono::microseconds{50});  // Lets a racing thread in.
  return kOk;
}

int rocblas_gemm_strided_batched_ex(Handle* handle, int operation_a, int operation_b, int m, int n,
                                    int k, const std::byte* alpha, void* a, int a_type, int lda,
                                    int64_t a_stride, void* b, int b_type, int ldb,
                                    int64_t b_stride, const std::byte* beta, void* c, int c_type,
                                    int ldc, int64_t c_stride, void* d, int d_type, int ldd,
                                    int64_t d_stride, int batch, int compute, int algorithm,
                                    int solution, unsigned flags) {
  if (algorithm != 0 || solution != 0 || flags != 0) return kMisuse;
  const auto& types = kRocblasTypes;
  return enqueue(*handle,
                 {operation_a,
                  operation_b,
                  m,
                  n,
                  k,
                  {a, types.at(a_type), lda, a_stride},
                  {b, types.at(b_type), ldb, b_stride},
                  {c, types.at(c_type), ldc, c_stride},
                  {d, types.at(d_type), ldd, d_stride},
                  batch,
                  types.at(compute)},
                 alpha, beta);
}

int rocblas_gemm_ex(Handle* handle, int operation_a, int operation_b, int m, int n, int k,
                    const std::byte* alpha, void* a, int a_type, int lda, void* b, int b_type,
                    int ldb, const std::byte* beta, void* c, int c_type, int ldc, void* d,
                    int d_type, int ldd, int compute, int algorithm, int solution, unsigned flags) {
  return rocblas_gemm_strided_batched_ex(handle, operation_a, operation_b, m, n, k, alpha, a,
                                         a_type, lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0,
                                         d, d_type, ldd, 0, 1, compute, algorithm, solution, flags);
}

int hipblasGemmStridedBatchedEx_v2(Handle* handle, int operation_a, int operation_b, int m, int n,
                                   int k, const std::byte* alpha, void* a, int a_type, int lda,
                                   int64_t a_stride, void* b, int b_type, int ldb, int64_t b_stride,
                                   const std::byte* beta, void* c, int c_type, int ldc,
                                   int64_t c_stride, int batch, int compute, int algorithm) {
  if (algorithm != 160) return kMisuse;
  const Matrices result{c, kHipTypes.at(c_type), ldc, c_stride};
  return enqueue(*handle,
                 {operation_a,
                  operation_b,
                  m,
                  n,
                  k,
                  {a, kHipTypes.at(a_type), lda, a_stride},
                  {b, kHipTypes.at(b_type), ldb, b_stride},
                  result,
                  result,
                  batch,
                  kComputeTypes.at(compute)},
                 alpha, beta);
}

int hipblasGemmEx_v2(Handle* handle, int operation_a, int operation_b, int m, int n, int k,
                     const std::byte* alpha, void* a, int a_type, int lda, void* b, int b_type,
                     int ldb, const std::byte* beta, void* c, int c_type, int ldc, int compute,
                     int algorithm) {
  return hipblasGemmStridedBatchedEx_v2(handle, operation_a, operation_b, m, n, k, alpha, a, a_type,
                                        lda, 0, b, b_type, ldb, 0, beta, c, c_type, ldc, 0, 1,
                                        compute, algorithm);
}

int emulator_refuse() { return kMisuse; }

// Some of hipBLAS's functions are rocBLAS's. Others exist with these parameters only from ROCm 7.
using Any = void (*)();
#define HEDDLE_ALIAS(name, other, exists)                                                    \
  Any emulator_find_##name() {                                                               \
    return (exists) ? reinterpret_cast<Any>(other) : reinterpret_cast<Any>(emulator_refuse); \
  }                                                                                          \
  [[gnu::ifunc("emulator_find_" #name)]] void name();
HEDDLE_ALIAS(hipblasCreate, rocblas_create_handle, true)
HEDDLE_ALIAS(hipblasStatusToString, rocblas_status_to_string, true)
HEDDLE_ALIAS(hipblasSetAtomicsMode, rocblas_set_atomics_mode, true)
HEDDLE_ALIAS(hipblasSetStream, rocblas_set_stream, true)
HEDDLE_ALIAS(hipblasSetWorkspace, rocblas_set_workspace, !is_rocm_6())
HEDDLE_ALIAS(hipblasGemmEx, hipblasGemmEx_v2, !is_rocm_6())
HEDDLE_ALIAS(hipblasGemmStridedBatchedEx, hipblasGemmStridedBatchedEx_v2, !is_rocm_6())

}  // extern "C"

}  // namespace heddle::emulator
