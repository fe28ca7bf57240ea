#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernels/abi/base.hpp"

namespace heddle::detail {

/// How m rows are shared among the ranks, and cut into chunks for the GEMM's signals. A call takes
/// the shards in `size() - 1` steps, each a rank further along.
class Shards {
 public:
  static constexpr int kChunksPerRank = 4;  // At most.

  /// `rows` is the user's, and may be empty.
  Shards(std::int64_t m, std::span<const std::int64_t> rows, int rank, int size);

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return static_cast<int>(begins_.size()) - 1; }
  [[nodiscard]] int after(int steps) const { return (rank_ + steps) % size(); }
  [[nodiscard]] int before(int steps) const { return after(size() - steps); }

  [[nodiscard]] std::int64_t m() const { return begins_.back(); }
  [[nodiscard]] std::int64_t begin(int rank) const { return begins_[rank]; }
  [[nodiscard]] std::int64_t end(int rank) const { return begins_[rank + 1]; }
  [[nodiscard]] std::int64_t rows(int rank) const { return end(rank) - begin(rank); }
  [[nodiscard]] std::vector<std::int64_t> all_rows() const;
  /// Refuses a matrix that has not this rank's rows.
  void check_own(std::int64_t count, const char* what) const;

  [[nodiscard]] std::int64_t chunk() const { return chunk_; }
  [[nodiscard]] std::int64_t chunks() const { return abi::ceil_div(m(), chunk_); }
  /// The first that some rows lie in, and one past the last.
  [[nodiscard]] std::pair<abi::u32, abi::u32> chunks_of(std::int64_t begin, std::int64_t end) const;
  /// The shortest chunk, which is what ragged shards always have.
  [[nodiscard]] std::int64_t short_chunk() const;
  void shorten_chunks() { chunk_ = short_chunk(); }

 private:
  int rank_;
  std::vector<std::int64_t> begins_{0};
  std::int64_t chunk_;
};

}  // namespace heddle::detail
