#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "harness/case.hpp"
#include "heddle/workspace.hpp"

namespace heddle::harness {

/// Several sets of one operand on a device, each between guard bands, and each with other numbers.
/// Poison is all ones: NaN, but for the least value of FNUZ, and -1 of the integers.
class Buffer {
 public:
  /// Of one set. Errors start with `what`.
  static std::int64_t bytes_for(const Layout& layout, std::string_view what);
  /// How many elements lie before the first one, from a well-aligned address.
  static std::int64_t origin_of(const Layout& layout);

  Buffer(Device device, const Layout& layout, int sets, const Pool& pool);

  void poison(Stream& stream);
  /// Gives each element its number. What lies between is poison too, unless the buffer is large.
  void fill(Stream& stream);

  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] View view(int set);
  /// The number that `fill` gives an element. A broadcast batch takes any index.
  [[nodiscard]] double number(int set, std::int64_t batch, std::int64_t row,
                              std::int64_t column) const {
    return pool_->numbers[(index(set, batch, row, column) ^ nibble_order_) % Pool::kPeriod];
  }

  /// The same, but tf32 is not rounded.
  [[nodiscard]] double stored(int set, std::int64_t batch, std::int64_t row,
                              std::int64_t column) const {
    if (layout_.type != Type::tf32) return number(set, batch, row, column);
    return decode(layout_.type,
                  &pool_->encoded[index(set, batch, row, column) % Pool::kPeriod * sizeof(float)]);
  }

  /// Makes `number` read the high nibble of each byte first.
  void swap_nibbles() { nibble_order_ = 1; }
  /// Whether an element is among the two largest of its aligned four in a row, or else a column.
  [[nodiscard]] bool outlasts_pruning(int set, std::int64_t batch, std::int64_t row,
                                      std::int64_t column, bool in_row) const;
  /// Zeroes the others on the device, after `fill`. No two elements may share memory.
  void prune(Stream& stream, bool in_row);

  /// What the device holds now. It copies only the pages that are asked for.
  class Snapshot {
   public:
    Snapshot(const Buffer& buffer, int set) : buffer_(buffer), set_(set) {}
    double at(std::int64_t batch, std::int64_t row, std::int64_t column);
    /// How far from the first element something outside the matrix has lost its poison.
    std::optional<std::int64_t> stray_write();

   private:
    const std::byte* element(std::int64_t index);

    const Buffer& buffer_;
    int set_;
    std::int64_t batch_ = 0;
    std::map<std::int64_t, std::vector<std::byte>> pages_;
  };

 private:
  [[nodiscard]] std::int64_t index(int set, std::int64_t batch, std::int64_t row,
                                   std::int64_t column) const {
    const Strides& strides = layout_.strides;
    return set * set_size_ + origin_ +
           batch % std::max<std::int64_t>(layout_.shape.batch, 1) * strides.batch +
           row * strides.row + column * strides.column;
  }
  /// For each place in one set, whether an element is there.
  [[nodiscard]] std::vector<bool> occupancy() const;
  [[nodiscard]] std::int64_t bytes(std::int64_t elements) const;
  [[nodiscard]] std::byte* address(std::int64_t index);

  Layout layout_;
  const Pool* pool_;
  int sets_;
  std::int64_t nibble_order_ = 0;
  std::int64_t set_size_;  // In elements, as is the origin.
  std::int64_t origin_;
  bool gaps_poisoned_ = false;
  Workspace memory_;
};

}  // namespace heddle::harness
