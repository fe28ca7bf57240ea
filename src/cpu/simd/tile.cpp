// The vector code's entry points, which turn a job's types and method into template arguments.

#include "cpu/tile.hpp"

#include "cpu/simd/direct.hpp"
#include "cpu/simd/fold.hpp"
#include "cpu/simd/interaction.hpp"
#include "cpu/simd/packed.hpp"
#include "cpu/simd/quantize.hpp"

namespace heddle::detail::cpu::HEDDLE_ISA {
namespace {

/// Calls `function` with the types of the panels and of the sums.
template <class Function>
void with_types(const Job& job, Function function) {
  const Type sum = job.problem.sum_type();
  if (sum == Type::f64) return function(double{}, double{});
  sum == Type::i32 ? function(float{}, std::uint32_t{}) : function(float{}, float{});
}

template <class T, class Sum>
void compute_half(const Job& job, const Tile& tile, int part, int half, std::byte* memory) {
  if (job.panels.method == Method::packed)
    return compute_packed<T, Sum>(job, tile, part, half, memory);
  if constexpr (std::is_integral_v<Sum>) {
    compute_direct<I8, T, Sum>(job, tile, part, half, memory);
  } else {
    with_format<T>(job.problem.b.type, [&]<class Format>(Format) {
      compute_direct<Format, T, Sum>(job, tile, part, half, memory);
    });
  }
}

void compute(const Job& job, const Tile& tile, int part, std::byte* memory) {
  with_types(job, [&]<class T, class Sum>(T, Sum) {
    static_assert(sizeof(T) == sizeof(Sum));
    for (int half = 0; half < job.panels.halves; ++half)
      compute_half<T, Sum>(job, tile, part, half, memory);
  });
}

void reduce(const Job& job, const Tile& row) {
  with_types(job, [&]<class Sum>(auto, Sum) { reduce_parts<Sum>(job, row); });
}

void fold(const Fold& it, const Arguments& arguments, std::byte* scratch, int64_t batch,
          int64_t first_row) {
  const Type value = info(it.target.type).sum;
  const auto band = value == Type::f64   ? fold_band<double>
                    : value == Type::f32 ? fold_band<float>
                                         : fold_band<std::uint32_t>;
  band(it, arguments, scratch, batch, first_row);
}

void interact(const Interaction& call, const Tile& block) {
  call.backward ? interact_backward(call, block) : interact_forward(call, block);
}

}  // namespace

Isa isa() {
  return {kKernel,  kMicroRows, kMicroVectors * kVectorBytes, compute, reduce, fold,
          interact, quantize};
}

}  // namespace heddle::detail::cpu::HEDDLE_ISA
