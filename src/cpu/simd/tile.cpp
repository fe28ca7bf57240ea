// The vector code's entry points, which turn a job's types and method into template arguments.

#include "cpu/tile.hpp"

#include "cpu/simd/direct.hpp"
#include "cpu/simd/packed.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {
namespace {

/// What products of a format are added in, if it widens to T.
template <class Format, class T>
using SumOf = std::conditional_t<std::is_same_v<Format, I8>, std::uint32_t, T>;

/// Calls `function` with the inputs' format, and the types of the panels and of the sums.
template <class Function>
void with_types(const Job& job, Function function) {
  const auto widening_to = [&]<class T>(T) {
    with_format<T>(job.problem.a.type,
                   [&]<class Format>(Format format) { function(format, T{}, SumOf<Format, T>{}); });
  };
  job.problem.a.type == Type::f64 ? widening_to(double{}) : widening_to(float{});
}

void compute(const Job& job, const Tile& tile, int part, std::byte* memory) {
  with_types(job, [&]<class Format, class T, class Sum>(Format, T, Sum) {
    static_assert(sizeof(T) == sizeof(Sum));
    if (job.panels.method == Method::packed) {
      compute_packed<T, Sum>(job, tile, part, memory);
    } else {
      compute_direct<Format, T, Sum>(job, tile, part, memory);
    }
  });
}

void reduce(const Job& job, const Tile& row) {
  with_types(job, [&]<class Sum>(auto, auto, Sum) { reduce_parts<Sum>(job, row); });
}

}  // namespace

Isa isa() { return {kKernel, kMicroRows, kMicroVectors * kVectorBytes, compute, reduce}; }

}  // namespace heddle::detail::cpu::HEDDLE_ISA
