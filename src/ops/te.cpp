// The C side of the Transformer Engine entry: streams, statuses and messages.

#include "heddle/te.h"

#include <map>
#include <mutex>
#include <tuple>

#include "core/error.hpp"
#include "ops/te_call.hpp"
#include "runtime/registry.hpp"

namespace heddle::detail {
namespace {

// An array, so that recording a failure cannot fail, even while the thread ends.
thread_local std::array<char, 1024> last_error{};

/// A borrowed stream gives up its scratch and counters when it is destroyed, so these never are.
Stream& gpu_stream(heddle_stream stream) {
  struct Borrowed {
    std::mutex mutex;
    std::map<std::tuple<heddle_backend, int, void*>, Stream> streams;
  };
  static auto* const all = new Borrowed;
  const std::tuple key{stream.backend, stream.device, stream.native};
  std::unique_lock lock{all->mutex};
  if (const auto found = all->streams.find(key); found != all->streams.end()) return found->second;
  lock.unlock();
  const Device device = Device::named(
      fmt::format("{}:{}", stream.backend == HEDDLE_CUDA ? "cuda" : "hip", stream.device));
  Stream borrowed = Stream::borrow(device, stream.native);
  lock.lock();
  return all->streams.try_emplace(key, std::move(borrowed)).first->second;
}

void on_stream(heddle_stream stream, const std::function<void(Stream&)>& use) {
  if (stream.backend == HEDDLE_CUDA || stream.backend == HEDDLE_HIP) {
    use(gpu_stream(stream));
    return;
  }
  if (stream.backend != HEDDLE_CPU)
    refuse("stream.backend is {}, which is not a heddle_backend", stream.backend);
  if (stream.device != 0) refuse("stream.device is {}, but the CPU is device 0", stream.device);
  Stream here = Stream::borrow(Device::cpu(), stream.native);
  use(here);
}

heddle_status status_of(ErrorCode code) {
  static_assert(HEDDLE_TIMEOUT == 1 + static_cast<int>(ErrorCode::timeout));
  return 1 + static_cast<int>(code);
}

heddle_status report(heddle_status status, const char* message) {
  *fmt::format_to_n(last_error.data(), last_error.size() - 1, "{}", message).out = '\0';
  return status;
}

heddle_status guarded(const auto& action) {
  try {
    action();
    last_error[0] = '\0';
    return HEDDLE_OK;
  } catch (const Error& error) {
    return report(status_of(error.code()), error.what());
  } catch (const std::bad_alloc&) {
    return report(HEDDLE_OUT_OF_MEMORY, "the host is out of memory");
  } catch (const std::exception& error) {
    return report(HEDDLE_DEVICE_FAILURE, error.what());
  } catch (...) {
    return report(HEDDLE_DEVICE_FAILURE, "a host function on the stream threw");
  }
}

heddle_status forward(const TeCall& call, heddle_stream stream, bool runs) {
  return guarded([&] { on_stream(stream, [&](Stream& it) { call.forward(it, runs); }); });
}

}  // namespace
}  // namespace heddle::detail

// NOLINTBEGIN(readability-non-const-parameter): a producer writes its counters.
heddle_status heddle_te_gemm(const heddle_te_tensor* a, const heddle_te_tensor* b,
                             const heddle_te_tensor* d, const heddle_te_tensor* bias,
                             const heddle_te_tensor* pre_gelu, int64_t m, int64_t n, int64_t k,
                             int64_t lda, int64_t ldb, int64_t ldd, heddle_op transa,
                             heddle_op transb, bool grad, void* workspace, size_t workspace_size,
                             bool accumulate, bool use_split_accumulator, int math_sm_count,
                             int m_split, int n_split, bool gemm_producer, int32_t* counter,
                             heddle_stream stream) {
  return heddle_te_batchgemm(a, b, d, bias, pre_gelu, m, n, k, lda, ldb, ldd, transa, transb, grad,
                             workspace, workspace_size, accumulate, use_split_accumulator,
                             math_sm_count, m_split, n_split, gemm_producer, counter, 1, stream);
}

heddle_status heddle_te_batchgemm(const heddle_te_tensor* a, const heddle_te_tensor* b,
                                  const heddle_te_tensor* d, const heddle_te_tensor* bias,
                                  const heddle_te_tensor* pre_gelu, int64_t m, int64_t n, int64_t k,
                                  int64_t lda, int64_t ldb, int64_t ldd, heddle_op transa,
                                  heddle_op transb, bool grad, void* workspace,
                                  size_t workspace_size, bool accumulate,
                                  bool use_split_accumulator, int math_sm_count, int m_split,
                                  int n_split, bool gemm_producer, int32_t* counter,
                                  int64_t batch_count, heddle_stream stream) {
  const heddle::detail::TeCall call(a, b, d, bias, pre_gelu, m, n, k, lda, ldb, ldd, transa, transb,
                                    grad, workspace, workspace_size, accumulate,
                                    use_split_accumulator, math_sm_count, m_split, n_split,
                                    gemm_producer, counter, batch_count);
  return heddle::detail::forward(call, stream, true);
}

heddle_status heddle_te_prepare(const heddle_te_tensor* a, const heddle_te_tensor* b,
                                const heddle_te_tensor* d, const heddle_te_tensor* bias,
                                const heddle_te_tensor* pre_gelu, int64_t m, int64_t n, int64_t k,
                                int64_t lda, int64_t ldb, int64_t ldd, heddle_op transa,
                                heddle_op transb, bool grad, void* workspace, size_t workspace_size,
                                bool accumulate, bool use_split_accumulator, int math_sm_count,
                                int m_split, int n_split, bool gemm_producer, int32_t* counter,
                                int64_t batch_count, heddle_stream stream) {
  const heddle::detail::TeCall call(a, b, d, bias, pre_gelu, m, n, k, lda, ldb, ldd, transa, transb,
                                    grad, workspace, workspace_size, accumulate,
                                    use_split_accumulator, math_sm_count, m_split, n_split,
                                    gemm_producer, counter, batch_count);
  return heddle::detail::forward(call, stream, false);
}
// NOLINTEND(readability-non-const-parameter)

heddle_status heddle_stream_error(heddle_stream stream) {
  using namespace heddle::detail;
  return guarded([&] { on_stream(stream, queue_of); });
}

heddle_status heddle_set_deadline(double seconds) {
  using namespace heddle::detail;
  return guarded([&] { heddle::set_deadline(Seconds{seconds}); });
}

const char* heddle_last_error() { return heddle::detail::last_error.data(); }
