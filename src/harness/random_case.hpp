#pragma once

// Random calls over types, sizes, strides, alignments, features, options and configurations.

#include <array>

#include "harness/dice.hpp"

namespace heddle::harness {

inline constexpr std::array kInputs{Type::f16, Type::bf16, Type::tf32,
                                    Type::f32, Type::f64,  Type::i8};
inline constexpr std::array kFp8{Type::e4m3, Type::e5m2, Type::e4m3_fnuz, Type::e5m2_fnuz};
/// Those of A. B's are their transposes.
inline constexpr std::array<ScaleBlock, 4> kScaleBlocks{
    {ScaleBlock::tensor(), ScaleBlock::row(), {1, 128}, {128, 128}}};

/// But for FP8.
std::vector<Type> outputs_of(Type input);

/// Some cases that have several of these are `unsupported`.
struct Extras {
  bool quantized = false;  // A or B has 8 bits, and they may have scales.
  bool packed = false;
  bool grouped = false;
  bool fused = false;
  bool signalled = false;  // The flags have no words yet.
};

Case random_case(Dice& dice, Extras extras);
GemmOptions random_options(Dice& dice, Extras extras, const Case& problem);
/// Half of the time, it pins one of the configurations that agree with the options.
void pin_at_random(Dice& dice, const Case& problem, Device device, GemmOptions& options);

}  // namespace heddle::harness
