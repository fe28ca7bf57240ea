#pragma once

// What the portable kernels ask of a matrix instruction. A warp multiplies a left and a right
// operand, of which each lane holds 16 bytes, into a block of sums.
//
//   using Sum;                                 the sums' type
//   kShape;                                    the block's size, as the planner knows it
//   Place first_read<Side>(lane, k_major);     where in an operand a lane starts to read
//   Words read<KMajor>(address_of);             reads; address_of(i) is i lines below that place
//   kReadsAcrossK;                             whether it can read what is not k-major
//   Place place_of<Side>(lane, i);             where the i-th element of a lane's Words is from
//   void multiply(sums, left, right);
//   Cell cell_of(lane, i);                     where a lane's i-th sum lies in the block
//
// cell_of(lane, i) must be the sum of cell_of(lane, 0) and cell_of(0, i), and each bit of either
// index must move the row or the column alone.

#include "kernels/abi/portable.hpp"
#include "kernels/arch/arch.cuh"

namespace heddle::kernel {

using portable::Instruction;
using portable::Place;
using Words = Pack<u32, 4>;

enum class Side : u8 { left, right };

struct Cell {
  u32 row;
  u32 column;
};

/// An operand as it is multiplied, which only for tf32 is not as it is stored.
template <class Input>
Words rounded(Words words) {
  if constexpr (kSame<Input, tf32>) {
#pragma unroll
    for (u32& word : words.values) word = round_to_tf32(word);
  }
  return words;
}

}  // namespace heddle::kernel
