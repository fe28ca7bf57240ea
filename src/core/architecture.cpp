#include "core/architecture.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/error.hpp"
#include "kernels/abi/base.hpp"

namespace heddle::detail {
namespace {

constexpr std::array kArchitectures{
    Architecture{"sm_80", Maker::nvidia, 163 << 10},
    Architecture{"sm_90a", Maker::nvidia, 227 << 10},
    Architecture{"sm_100", Maker::nvidia, 227 << 10},
    Architecture{"sm_103", Maker::nvidia, 227 << 10},
    Architecture{"gfx90a", Maker::amd, 64 << 10, 0, 6},
    Architecture{"gfx942", Maker::amd, 64 << 10, 38, 6, MfmaFp8::fnuz, true},
    Architecture{"gfx950", Maker::amd, 160 << 10, 32, 7, MfmaFp8::ocp, true},
};

/// Every NVIDIA GPU from sm_80 on has this much.
constexpr Architecture kOtherNvidia{"sm_86", Maker::nvidia, 99 << 10};

}  // namespace

int Architecture::dies(int processors) const {
  return processors_per_die == 0 ? 1 : abi::ceil_div(processors, processors_per_die);
}

int capability_of(const std::string& architecture) {
  return architecture.starts_with("sm_")
             ? static_cast<int>(std::strtol(&architecture[3], nullptr, 10))
             : 0;
}

const Architecture* find_architecture(const std::string& name) {
  const auto* found = std::ranges::find(kArchitectures, name, &Architecture::name);
  if (found != kArchitectures.end()) return found;
  return capability_of(name) > 80 ? &kOtherNvidia : nullptr;
}

const Architecture& architecture_of(const Target& target) {
  if (const Architecture* found = find_architecture(target.architecture)) return *found;
  fail(ErrorCode::unsupported,
       "{} is {}, and Heddle needs NVIDIA's sm_80 or later, or AMD's gfx90a, gfx942 or gfx950",
       target.model, target.architecture);
}

}  // namespace heddle::detail
