// The instructions whose operands are spread over a warp's lanes.

#include <bit>
#include <cmath>

#include "harness/numbers.hpp"
#include "tests/emulator/nvidia/instructions.hpp"

namespace heddle::emulator {
namespace {

using abi::u16;

/// Gives each 16-bit value of four 8 x 8 matrices in shared memory, and in its lane's operand.
void for_each_value(Cluster& cluster, const Use& use, u32 address, u32 first, auto visit) {
  cluster.lane().unfenced = true;
  cluster.together(use, [&](const Uses& lanes) {
    const bool transposed = use.has(".trans");
    for (u32 line = 0; line < kWarpLanes; ++line) {
      auto* values = reinterpret_cast<u16*>(cluster.shared(lanes.at(line)->get(address), 16));
      for (u32 i = 0; i < 8; ++i) {
        const u32 place = transposed ? 8 * i + line % 8 : line % 8 * 8 + i;
        visit(values[i], static_cast<u16*>(lanes.at(place / 2)->at(first + line / 8))[place % 2]);
      }
    }
  });
}

/// The right operand's type is the same, unless both are FP8.
Type input_of(const Use& use, bool right = false) {
  if (use.has(".e4m3") || use.has(".e5m2"))
    return use.has(right ? ".e4m3 " : "f32.e4m3") ? Type::e4m3 : Type::e5m2;
  return use.has(".bf16")   ? Type::bf16
         : use.has(".f16")  ? Type::f16
         : use.has(".tf32") ? Type::tf32
         : use.has(".s8")   ? Type::i8
                            : Type::f64;
}

/// One instruction's operands, for a warp's 16 rows.
struct Factors {
  Factors(Type type, u32 width) : type(type), width(width) {}

  [[nodiscard]] double decode(const void* element) const {
    u32 word = 0;
    if (type == Type::bf16) word = u32{*static_cast<const u16*>(element)} << 16;
    if (type == Type::tf32) word = *static_cast<const u32*>(element) & 0xffff'e000;
    if (type == Type::bf16 || type == Type::tf32) return std::bit_cast<float>(word);
    return harness::decode(type, static_cast<const std::byte*>(element));
  }

  /// `sum_of(lane, i)` is the address of a lane's i-th sum.
  void add_to(auto sum_of) const {
    for (u32 row = 0; row < 16; ++row) {
      std::array<double, 256> totals{};
      for (u32 k = 0; k < depth; ++k) {
        for (u32 i = 0; i < width; ++i) totals[i] += a[k][row] * b[k][i];
      }
      for (u32 i = 0; i < width; ++i)
        add(sum_of(row % 8 * 4 + i % 8 / 2, i / 8 * 4 + row / 8 * 2 + i % 2), totals[i], row, i);
    }
  }

  void add(void* sum, double total, u32 row, u32 column) const {
    if (type == Type::e4m3 || type == Type::e5m2) {
      add_in_14_bits(*static_cast<float*>(sum), total, row, column);
    } else if (type == Type::i8) {
      *static_cast<u32*>(sum) += static_cast<int>(total);
    } else if (type == Type::f64) {
      *static_cast<double*>(sum) += total;
    } else {
      *static_cast<float*>(sum) = static_cast<float>(*static_cast<float*>(sum) + total);
    }
  }

  /// Each term is cut to 14 bits of the largest, and the result to 14 of its own.
  void add_in_14_bits(float& sum, double total, u32 row, u32 column) const {
    double largest = std::abs(sum);
    for (u32 k = 0; k < depth; ++k) largest = std::max(largest, std::abs(a[k][row] * b[k][column]));
    if (largest == 0 || !std::isfinite(sum + total)) {
      sum = static_cast<float>(sum + total);
      return;
    }
    const double per_unit = std::ldexp(1, 13 - std::ilogb(largest));
    auto units = static_cast<int>(sum * per_unit);
    for (u32 k = 0; k < depth; ++k) units += static_cast<int>(a[k][row] * b[k][column] * per_unit);
    sum = std::bit_cast<float>(std::bit_cast<u32>(static_cast<float>(units / per_unit)) & ~0x3ffU);
  }

  using Side = std::array<std::array<double, 256>, 32>;  // By k, then by row or column.

  Type type;
  u32 width;
  u32 bytes = bits(type) / 8;
  u32 depth = 32 / bytes;
  static inline thread_local Side a;  // They are too large for a lane's stack.
  static inline thread_local Side b;
};

/// Reads `count` rows or columns of what a matrix descriptor describes, from `first` on.
void read_side(Cluster& cluster, const Factors& factors, Factors::Side& side, u64 descriptor,
               bool k_major, u32 first, u32 count) {
  const auto field = [&](int bit) { return static_cast<u32>(descriptor >> bit & 0x3fff) << 4; };
  const u32 start = Cluster::in_block(cluster.rank(), field(0));
  const u32 leading = field(16);
  const u32 stride = field(32);
  const u32 line_bytes = 256 >> (descriptor >> 62);
  const u32 per_piece = 16 / factors.bytes;
  for (u32 i = 0; i < count; i += k_major ? 1 : per_piece) {
    for (u32 k = 0; k < factors.depth; k += k_major ? per_piece : 1) {
      const u32 line = k_major ? first + i : k;
      const u32 along = (k_major ? k : first + i) * factors.bytes;
      const u32 offset = line / 8 * stride + line % 8 * line_bytes + along / line_bytes * leading +
                         along % line_bytes;
      const unsigned char* piece = cluster.shared(abi::swizzled(start + offset, line_bytes), 16);
      for (u32 j = 0; j < per_piece; ++j, piece += factors.bytes)
        (k_major ? side[k + j][i] : side[k][i + j]) = factors.decode(piece);
    }
  }
}

/// What a wgmma reads from each lane's registers: a fragment of A, or the places of sparse values.
using Registers = std::array<std::array<u32, 4>, kWarpLanes>;

/// Gathers a run of each lane's operands.
Registers registers_of(const Uses& lanes, u32 first, u32 count) {
  Registers registers{};
  for (u32 lane = 0; lane < kWarpLanes; ++lane) {
    for (u32 i = 0; i < count; ++i) registers.at(lane).at(i) = lanes.at(lane)->get(first + i);
  }
  return registers;
}

void read_fragments(const Factors& factors, const Registers& registers) {
  for (u32 lane = 0; lane < kWarpLanes; ++lane) {
    for (u32 i = 0; i < 8; ++i) {
      const u64 value = registers.at(lane).at(i / 2) >> i % 2 * 16;
      Factors::a[i / 4 * 8 + lane % 4 * 2 + i % 2][lane / 4 + i / 2 % 2 * 8] =
          factors.decode(&value);
    }
  }
}

/// Moves the 16 values of each row of A to their places among 32.
void spread_sparse(const Registers& registers, u32 selector) {
  for (u32 row = 0; row < 16; ++row) {
    std::array<double, 32> spread{};
    for (u32 i = 0; i < 16; ++i) {
      const u32 places = registers.at(row % 8 * 4 + 2 * selector + i / 8)[0] >> row / 8 * 16;
      spread.at(i / 2 * 4 + (places >> i % 8 * 2 & 3)) = Factors::a[i][row];
    }
    for (u32 k = 0; k < spread.size(); ++k) Factors::a[k][row] = spread.at(k);
  }
}

/// A wgmma as it was issued. Its operands are the sums, which are neighbours here, a descriptor or
/// four registers for A, and a descriptor for B. If A is sparse, its places and their selector
/// follow. After the last, the text says whether to add. With 16-bit types, it ends by saying which
/// descriptors are transposed.
class Wgmma {
 public:
  Wgmma(const Use& use, const Uses& lanes)
      : sparse_(use.has(".sp.")),
        from_registers_(use.has("}, {")),
        count_(use.order.size() - (from_registers_ ? 5
                                   : sparse_       ? 4
                                                   : 2)),
        left_{use.get<u64>(count_), input_of(use), is_k_major(use, 5)},
        right_{use.get<u64>(count_ + (from_registers_ ? 4 : 1)), input_of(use, true),
               is_k_major(use, 2)},
        selector_(sparse_ ? use.get(count_ + 3) : 0),
        adds_(!use.has(std::to_string(use.order.size() - 1) + ", 0")) {
    for (u32 i = 0; i < kWarpLanes; ++i) sums_.at(i) = static_cast<u32*>(lanes.at(i)->at(0));
    if (sparse_) registers_ = registers_of(lanes, count_ + 2, 1);
    if (from_registers_) registers_ = registers_of(lanes, count_, 4);
  }

  void compute(Cluster& cluster) const {
    Factors factors{left_.type, 2 * count_};
    Factors of_b{right_.type, 0};
    const u32 first_row = cluster.place().thread / kWarpLanes % 4 * 16;
    from_registers_
        ? read_fragments(factors, registers_)
        : read_side(cluster, factors, Factors::a, left_.descriptor, left_.k_major, first_row, 16);
    if (sparse_) {
      spread_sparse(registers_, selector_);
      factors.depth = of_b.depth = 32;
    }
    read_side(cluster, of_b, Factors::b, right_.descriptor, right_.k_major, 0, factors.width);
    for (u32* own : sums_) std::fill_n(own, adds_ ? 0 : factors.width / 2, 0);
    factors.add_to([&](u32 lane, u32 i) { return sums_[lane] + i; });
  }

 private:
  struct Source {
    u64 descriptor;
    Type type;
    bool k_major;
  };

  static bool is_k_major(const Use& use, u32 from_end) {
    return bits(input_of(use)) != 16 || use.text[use.text.size() - from_end] == '0';
  }

  bool sparse_;
  bool from_registers_;
  u32 count_;
  Source left_;
  Source right_;
  u32 selector_;
  bool adds_;
  std::array<u32*, kWarpLanes> sums_{};
  Registers registers_{};
};

}  // namespace

void load_matrices(Cluster& cluster, const Use& use) {
  for_each_value(cluster, use, 4, 0, [](u16 shared, u16& own) { own = shared; });
}

void store_matrices(Cluster& cluster, const Use& use) {
  for_each_value(cluster, use, 0, 1, [](u16& shared, u16 own) { shared = own; });
}

// Its operands are 4 sums, twice as many registers of A as of B, and the sums again.
void mma(Cluster& cluster, const Use& use) {
  cluster.together(use, [&](const Uses& lanes) {
    const Factors factors{input_of(use), 8};
    const u32 of_b = (use.order.size() - 8) / 3;
    const u32 each = factors.depth / 4 / of_b;
    for (u32 lane = 0; lane < kWarpLanes; ++lane) {
      for (u32 i = 0; i < 3 * of_b; ++i) {
        const bool left = i < 2 * of_b;
        const u32 first_k = ((left ? i / 2 : i - 2 * of_b) * 4 + lane % 4) * each;
        const auto* element = static_cast<const unsigned char*>(lanes.at(lane)->at(4 + i));
        for (u32 k = first_k; k < first_k + each; ++k, element += factors.bytes) {
          (left ? Factors::a[k][lane / 4 + i % 2 * 8] : Factors::b[k][lane / 4]) =
              factors.decode(element);
        }
      }
    }
    factors.add_to([&](u32 lane, u32 i) { return lanes.at(lane)->at(i); });
  });
}

void wgmma(Cluster& cluster, const Use& use) {
  cluster.together(use, [&](const Uses& lanes) {
    cluster.warp().products.add([&cluster, it = Wgmma{use, lanes}] { it.compute(cluster); });
  });
}

}  // namespace heddle::emulator
