#pragma once

#include <string_view>

#include "core/target.hpp"

namespace heddle::detail {

enum class Maker { nvidia, amd };

/// Which of the formats MFMA takes.
enum class MfmaFp8 { none, fnuz, ocp };

/// A kind of GPU that Heddle has kernels for.
struct Architecture {
  std::string_view name;
  Maker maker;
  int shared_bytes;            // The most that a block can have.
  int processors_per_die = 0;  // 0 where all share one L2.
  int least_hip = 0;           // The first major version whose compiler knows it.
  MfmaFp8 fp8 = MfmaFp8::none;
  bool sparse_mfma = false;

  [[nodiscard]] bool is_hopper() const { return name == "sm_90a"; }
  [[nodiscard]] int dies(int processors) const;
};

/// 90 for "sm_90a"; 0 for what is not NVIDIA's.
int capability_of(const std::string& architecture);
/// Null for any other GPU.
const Architecture* find_architecture(const std::string& name);
/// For any other GPU, the error says what it is and what is needed.
const Architecture& architecture_of(const Target& target);

}  // namespace heddle::detail
