#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "core/matrix.hpp"
#include "core/target.hpp"
#include "heddle/scales.hpp"
#include "kernels/abi/packers.hpp"

namespace heddle::detail {

using PackJob = std::variant<abi::pack::Values, abi::pack::Numbers, abi::pack::Nibbles>;

/// `matrix` is lines x k.
abi::pack::Source source_of(const Matrix& matrix, const void* data, bool high_nibble_first = false);

/// The form that suits a device's kernels.
abi::Form form_for(Type weights, Type activations, bool sparse, const Target& target);

/// Where the parts of packed weights lie in their memory. Matrices and blocks are lines x k.
class PackedLayout {
 public:
  /// A matrix whose columns are contiguous, with one for each so much of k.
  struct Part {
    Matrix matrix;
    std::int64_t depth;
    std::size_t offset;

    [[nodiscard]] abi::Table table(const void* memory) const;
  };

  PackedLayout(const Matrix& weights, abi::Form form, std::optional<ScaleBlock> scale_block = {},
               std::optional<ScaleBlock> zero_block = {});

  /// Empty if there is none.
  [[nodiscard]] abi::Table beside_table(const void* memory) const {
    return beside ? beside->table(memory) : abi::Table{};
  }
  [[nodiscard]] abi::pack::Values job(abi::pack::Source from, void* memory,
                                      abi::pack::Surplus surplus) const;

  abi::Form form;
  Matrix values;  // At the start. Its strides are those of a plain matrix with every element.
  std::int64_t span = abi::kSpan;
  std::optional<Part> scales;
  bool scales_in_blocks = false;  // Whether each kSpan lines have the same.
  std::optional<Part> beside;     // Zero points, or the places of sparse values.
  std::size_t bytes;

 private:
  Part add_part(Type type, std::int64_t depth, std::int64_t columns);
};

/// The bytes that so many elements of a packed matrix take.
std::int64_t packed_bytes(Type type, abi::Form form, std::int64_t count);

/// The inside of PackedWeights.
struct Packed {
  PackedLayout layout;
  Type type;  // As it was given.
  Type activations;
  bool of_b;
  Device device;
  std::shared_ptr<void> memory;  // Null where it only stands for such weights.

  /// Its stride along k is 0, which tells whether it has been transposed.
  [[nodiscard]] ConstView view() const;
};

}  // namespace heddle::detail
