#include <fmt/format.h>

#include "codegen/source.hpp"
#include "codegen/spelling.hpp"
#include "core/types.hpp"

namespace heddle::detail {

KernelSource interaction_source(const abi::interaction::Config& config, Type type) {
  using namespace fmt::literals;
  constexpr std::string_view kKernel = R"(#include "kernels/arch/{header}.cuh"
#include "kernels/interaction/{direction}.cuh"

namespace heddle::kernel::interaction {{

using Mma = {instruction}<{input}, f32>;
constexpr Config kConfig{{
    {{{packing}}}, {backward}, Mma::kShape, {element_bytes}, {tile}, {patch}, {depth},
    {warps}, {piece_bytes}, {contiguous}, {staged}, {store_run}}};

extern "C" __global__ void __launch_bounds__({threads}, {bound})
    {entry}(const Arguments arguments) {{
  {direction}<kConfig, Mma, {input}, {output}>(arguments);
}}

}}  // namespace heddle::kernel::interaction
)";
  const auto [features, dim, width, upper, diagonal] = config.packing;
  const auto code = [](abi::interaction::Extent it) {
    return fmt::format("{{{}, {}}}", it.rows, it.columns);
  };
  const char* direction = config.backward ? "backward" : "forward";
  const std::string entry =
      fmt::format("heddle_interaction_{}_{}_{}x{}", direction, name(type), features, dim);
  const auto [header, instruction] = names_of(config.instruction);
  // On AMD the second bound counts waves.
  const abi::u32 bound = config.instruction == abi::portable::kMfma
                             ? 1
                             : abi::interaction::Config::kMostThreads / config.threads();
  return {
      entry,
      fmt::format(
          fmt::runtime(kKernel), "header"_a = header, "direction"_a = direction,
          "instruction"_a = instruction, "input"_a = name(type), "output"_a = name(stored_as(type)),
          "packing"_a = fmt::format("{}, {}, {}, {}, {}", features, dim, width, upper, diagonal),
          "backward"_a = config.backward, "element_bytes"_a = config.element_bytes,
          "tile"_a = code(config.tile), "patch"_a = code(config.patch), "depth"_a = config.depth,
          "warps"_a = config.warps, "piece_bytes"_a = config.piece_bytes,
          "contiguous"_a = config.contiguous, "staged"_a = config.staged,
          "store_run"_a = config.store_run, "threads"_a = config.threads(), "bound"_a = bound,
          "entry"_a = entry)};
}

}  // namespace heddle::detail
