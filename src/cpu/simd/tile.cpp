// The vector code's entry points, which turn a job's types and method into template arguments.

#include "cpu/tile.hpp"

#include "cpu/simd/direct.hpp"
#include "cpu/simd/fold.hpp"
#include "cpu/simd/interaction.hpp"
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
    for (int half = 0; half < job.panels.halves; ++half) {
      if (job.panels.method == Method::packed) {
        compute_packed<T, Sum>(job, tile, part, half, memory);
      } else {
        compute_direct<Format, T, Sum>(job, tile, part, half, memory);
      }
    }
  });
}

void reduce(const Job& job, const Tile& row) {
  with_types(job, [&]<class Sum>(auto, auto, Sum) { reduce_parts<Sum>(job, row); });
}

void fold(const Fold& it, const void* from, void* to, int64_t batch, int64_t first_row) {
  const Type value = info(it.target.type).sum;
  const auto band = value == Type::f64   ? fold_band<double>
                    : value == Type::f32 ? fold_band<float>
                                         : fold_band<std::uint32_t>;
  band(it, from, to, batch, first_row);
}

void interact(const Interaction& call, const Tile& block) {
  call.backward ? interact_backward(call, block) : interact_forward(call, block);
}

}  // namespace

Isa isa() {
  return {kKernel, kMicroRows, kMicroVectors * kVectorBytes, compute, reduce, fold, interact};
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
