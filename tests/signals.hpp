#pragma once

#include <span>
#include <vector>

#include "core/types.hpp"
#include "runtime/registry.hpp"
#include "tests/fusions.hpp"

namespace heddle::test {

using Bytes = std::vector<std::byte>;
using Words = std::vector<std::uint32_t>;

/// Flags on a device.
class FlagArray {
 public:
  FlagArray(Device device, std::size_t count, std::uint32_t first = 0) : memory_(device) {
    memory_.write(Words(count, first));
  }
  std::uint32_t* data() { return static_cast<std::uint32_t*>(memory_.data()); }
  Flags at(std::uint32_t value = 1) { return {{data(), memory_.size() / 4}, value}; }
  [[nodiscard]] Words read() const { return memory_.read<std::uint32_t>(); }

 private:
  Workspace memory_;
};

/// The bytes of some rows of a matrix whose rows follow one another.
inline std::span<std::byte> row_bytes(const View& matrix, int64_t first = 0,
                                      int64_t count = INT32_MAX) {
  const int64_t pitch = detail::bytes_of(matrix.type(), matrix.strides().row);
  return {static_cast<std::byte*>(matrix.data()) + first * pitch,
          static_cast<std::size_t>(std::min(count, matrix.shape().rows - first) * pitch)};
}

/// These two wait for no stream.
inline Bytes fetch(Device device, std::span<std::byte> memory) {
  Bytes bytes(memory.size());
  detail::processor_of(device).copy(bytes.data(), memory.data(), bytes.size());
  return bytes;
}
inline void overwrite(Device device, std::span<std::byte> memory, std::byte value) {
  detail::processor_of(device).copy(memory.data(), Bytes(memory.size(), value).data(),
                                    memory.size());
}

/// Poisons such a matrix, and gives its rows back when they are asked for.
class Withheld {
 public:
  Withheld(const View& matrix, Stream& filler)
      : matrix_(matrix), kept_(matrix.device(), all().size()) {
    filler.copy(kept_.host().data(), all().data(), all().size());
    filler.synchronize();
    poison();
  }
  void poison() { overwrite(matrix_.device(), all(), std::byte{0xff}); }
  void give(Stream& stream, int64_t first = 0, int64_t count = INT32_MAX) {
    const std::span<std::byte> rows = row_bytes(matrix_, first, count);
    stream.copy(rows.data(), kept_.host().data() + (rows.data() - all().data()), rows.size());
  }

 private:
  [[nodiscard]] std::span<std::byte> all() const { return row_bytes(matrix_); }

  View matrix_;
  Workspace kept_;
};

/// For as long as it lives.
struct ShortDeadline {
  ShortDeadline() { set_deadline(std::chrono::milliseconds{50}); }
  ~ShortDeadline() {
    detail::quietly([] { set_deadline(std::chrono::seconds{60}); });
  }
};

inline auto misses(int chunk) {
  return fails(ErrorCode::timeout, "the flag of chunk " + std::to_string(chunk) + " was not ready");
}

}  // namespace heddle::test
