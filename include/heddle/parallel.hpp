#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "heddle/export.hpp"
#include "heddle/gemm.hpp"

namespace heddle {

namespace detail {
class Team;
}

/// Bytes on this rank's device, which go to another rank or come from one. It is never empty.
struct Message {
  int peer = 0;
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// Enqueues all of these transfers on the stream, to run at the same time. Messages between two
/// ranks match in their order. The spans last only as long as the call.
using Exchange = std::function<void(std::span<const Message> sends,
                                    std::span<const Message> receives, Stream& stream)>;

/// This rank's part in a group that splits a layer, with a stream for its communication. All ranks
/// make the same calls in the same order.
class HEDDLE_API Ranks {
 public:
  /// On the caller's `ncclComm_t`, of NCCL or RCCL, which must outlive it. An overlapped GEMM
  /// leaves `reserved_sms` to the communication: by default 26 of a GPU.
  Ranks(Device device, void* communicator, std::optional<int> reserved_sms = {});
  /// On any other transport.
  Ranks(Device device, int rank, int size, Exchange exchange, std::optional<int> reserved_sms = {});
  Ranks(Ranks&&) noexcept;
  Ranks& operator=(Ranks&&) noexcept;
  /// Work already enqueued still runs.
  ~Ranks();

  [[nodiscard]] Device device() const;
  [[nodiscard]] int rank() const;
  [[nodiscard]] int size() const;

 private:
  friend detail::Access;
  std::unique_ptr<detail::Team> state_;
};

struct ParallelOptions {
  /// As for `gemm`, but for signals and groups.
  GemmOptions gemm{};
  /// Each rank's share of the m rows, in order. By default they are as even as can be, with the
  /// larger ones first.
  std::vector<std::int64_t> rows{};
  /// Whether the GEMM runs beside the communication. By default it does where that should pay.
  std::optional<bool> overlap{};
  /// For `all_gather_gemm`: a packed, row-major m x k that keeps all of A. The shard may be its own
  /// rows there.
  std::optional<View> gathered{};
  /// For `gemm_reduce_scatter`: sends the partial results in f32, and not in D's type.
  bool f32_partials = false;
};

/// Enqueues `D = A * B`, where A is every rank's shard of rows, one after the other. The shard is
/// packed and row-major, and `scale_a` is its own.
HEDDLE_API void all_gather_gemm(const ConstView& shard, const ConstView& b, const View& d,
                                Ranks& ranks, Stream& stream, const ParallelOptions& options = {});

/// Enqueues `D = ` this rank's rows of the sum of every rank's `alpha * A * B`. C and the epilogue
/// belong to those rows, and follow the sum.
HEDDLE_API void gemm_reduce_scatter(const ConstView& a, const ConstView& b, const View& d,
                                    Ranks& ranks, Stream& stream,
                                    const ParallelOptions& options = {});

struct ParallelPlan {
  Plan gemm{};
  bool overlaps = false;
  /// Of the whole call, the GEMM's included.
  std::size_t scratch_bytes = 0;
};

// As `prepare`, on all ranks at once. These block, check that the ranks agree, and connect them.
// One must come before the first call on a `Ranks`.

HEDDLE_API ParallelPlan prepare_all_gather_gemm(const ConstView& shard, const ConstView& b,
                                                const View& d, Ranks& ranks,
                                                const ParallelOptions& options = {});
HEDDLE_API ParallelPlan prepare_gemm_reduce_scatter(const ConstView& a, const ConstView& b,
                                                    const View& d, Ranks& ranks,
                                                    const ParallelOptions& options = {});

}  // namespace heddle
