#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "heddle/config.hpp"

namespace heddle::detail {

enum class Kernel : std::int32_t {
  open,
  hopper,
  portable,
  avx512,
  avx2,
  sse2,
  neon,
  rocblas,
  hipblas
};
enum class Scheme : std::int32_t { open, cooperative, ping_pong };
enum class Answer : std::int32_t { open, no, yes };
enum class Parts : std::int32_t { open, parallel, serial, stream };
enum class Axis : std::int32_t { open, rows, columns };

/// The inside of a Config, in the user's coordinates. Zero leaves a choice open.
struct Knobs {
  Kernel kernel{};
  std::int32_t tile_m = 0, tile_n = 0, tile_k = 0;
  std::int32_t instruction_m = 0, instruction_n = 0, instruction_k = 0;
  std::int32_t warps_m = 0, warps_n = 0;
  std::int32_t stages = 0;
  Scheme schedule{};
  std::int32_t cluster_m = 0, cluster_n = 0;
  Answer swap{};
  std::int32_t split = 0;  // Parts of k.
  Parts parts{};
  std::int32_t cluster_k = 0;
  std::int32_t band = 0;  // In tiles of whole clusters.
  Axis bands_of{};
  std::int32_t dies = 0;
  std::int32_t blocks = 0;  // On one processor at a time.
  Answer persistent{};
  std::int32_t grid = 0;
  std::int32_t algorithm = 0;  // The vendor's n-th suggestion, from 1.

  bool operator==(const Knobs&) const = default;
};

Knobs knobs_of(const Config& config);
Config config_of(const Knobs& knobs);
inline std::string text(const Knobs& knobs) { return config_of(knobs).text(); }

/// Adds the pin `split`, and refuses a configuration that has another. `what` names its source.
void pin_split(Config& config, int split, std::string_view what);

/// Refuses pins that `owner` has no use for, since no argument may be ignored.
void allow_only(const Knobs& pins, std::initializer_list<std::string_view> names,
                std::string_view owner);

}  // namespace heddle::detail
