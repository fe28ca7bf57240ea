#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "heddle/config.hpp"
#include "heddle/epilogue.hpp"
#include "heddle/export.hpp"
#include "heddle/scales.hpp"
#include "heddle/signals.hpp"
#include "heddle/stream.hpp"
#include "heddle/view.hpp"
#include "heddle/weights.hpp"

namespace heddle {

/// Whose kernels run. The vendor's are those of cuBLASLt, rocBLAS or hipBLAS, or OpenBLAS.
enum class Provider { heddle, vendor };

/// A framework's source of scratch memory, on the stream's device.
class HEDDLE_API Allocator {
 public:
  virtual ~Allocator() = default;
  virtual void* allocate(std::size_t bytes, Stream& stream) = 0;
  /// Called once the work is enqueued: the memory is in use until the stream gets this far.
  virtual void release(void* memory, Stream& stream) noexcept = 0;
};

/// Where a call's scratch memory comes from. By default, from the stream.
struct Scratch {
  /// The caller's memory, on the stream's device. Its size is a limit too.
  std::optional<std::span<std::byte>> buffer{};
  Allocator* allocator = nullptr;
  /// In bytes. Heddle has a plan for every limit, 0 included, unless the epilogue reduces D, or
  /// FP8 is batch_invariant and needs a copy.
  std::size_t limit = std::numeric_limits<std::size_t>::max();
};

/// Cuts a call into groups, whose sizes only the device knows. Group i takes matrix i of each
/// tensor that has a batch.
struct Groups {
  enum class Of {
    rows,  ///< Of A and D. Each group has its own B.
    k,     ///< Each group has its own D.
  };

  /// A vector of i32 on D's device: where each group ends, and the next begins.
  ConstView ends;
  Of of = Of::rows;
};

struct GemmOptions {
  double alpha = 1;
  double beta = 0;
  /// Needed unless beta is 0. It may be D itself.
  std::optional<ConstView> c{};
  Provider provider = Provider::heddle;
  Config config{};
  Scratch scratch{};
  /// What becomes of `alpha * A * B + beta * C`, and what else is written.
  Epilogue epilogue{};
  /// Makes a row's bits independent of m, of the batch, and of the row's position.
  bool batch_invariant = false;
  /// If not 0, a call runs at most this many blocks, or threads on the CPU, and leaves the rest of
  /// the device to other streams.
  int max_sms = 0;
  Signals signals{};
  /// One for the tensor, for each row of A or column of B, or for 1 or 128 of those by 128 of k.
  std::optional<Scales> scale_a{};
  std::optional<Scales> scale_b{};
  /// Lets sums of FP8 stay in the matrix units, where they may have only 14 bits.
  bool fast_accumulation = false;
  std::optional<Groups> groups{};
  /// Promises that an operand is 2:4 sparse, so that the call may compress it. Where it is not, the
  /// results may be NaN.
  std::optional<GemmOperand> sparse{};
};

/// Enqueues `D = alpha * A * B + beta * C`, or an epilogue of that, for A of m x k and B of k x n.
HEDDLE_API void gemm(const ConstView& a, const ConstView& b, const View& d, Stream& stream,
                     const GemmOptions& options = {});

/// How a call runs.
struct Plan {
  /// "heddle", or the vendor library's name and version.
  std::string provider{};
  Config config{};
  /// Blocks on a GPU, threads on the CPU; 0 where the vendor decides or there is nothing to do.
  std::int64_t grid = 0;
  std::size_t scratch_bytes = 0;
  /// Whether the configuration is the one that `heddle tune` stored for this problem.
  bool tuned = false;
  /// The rows and columns of D in a tile; 0 where `grid` is.
  std::int64_t tile_m = 0;
  std::int64_t tile_n = 0;
};

/// Checks, plans, compiles and loads a call for D's device, so that `gemm` need not. The views'
/// data may be null, which stands for memory aligned to 256 bytes.
HEDDLE_API Plan prepare(const ConstView& a, const ConstView& b, const View& d,
                        const GemmOptions& options = {});

/// The configurations that can run a call and agree with `options.config`, the planner's first.
HEDDLE_API std::vector<Config> candidates(const ConstView& a, const ConstView& b, const View& d,
                                          const GemmOptions& options = {});

}  // namespace heddle
