#include <fmt/format.h>

#include "codegen/epilogue.hpp"
#include "codegen/source.hpp"
#include "codegen/spelling.hpp"
#include "core/types.hpp"
#include "plan/portable_route.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;
using namespace abi::portable;

constexpr std::string_view kKernel = R"(#include "kernels/arch/{header}.cuh"
#include "kernels/portable/gemm.cuh"

namespace heddle::kernel::portable {{

using In = Inputs<{a_type}, {b_type}, {wide}>;
using Mma = {instruction}<{input}, {sum}>;
constexpr Config kConfig{{
    Mma::kShape, {a}, {b}, Transfer::{transfer},
    {warps_m}, {warps_n}, {stages}, {store_run}, {ping_pong}, {swap}, {sharing}, {halves},
    {signalling}, {scaling}, {grouping}, {packing}, {stays_sparse}}};

{epilogue}
struct Parameters {{
  Arguments arguments;
{optional_members}  Epilogue epilogue;
}};

extern "C" __global__ void __launch_bounds__({threads}, 1) {entry}(const Parameters all) {{
  gemm<kConfig, In, Mma, {scheme}>(all.arguments, {optional_pointers}all.epilogue);
}}

}}  // namespace heddle::kernel::portable
)";

std::string code(const Operand& operand) {
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}, {}, {}}}", operand.extent, operand.depth,
                     operand.element_bytes, operand.k_major, operand.stage_k_major,
                     operand.contiguous, operand.piece_bytes, operand.ragged, operand.stored_bytes,
                     operand.packed_depth);
}

/// What the instruction takes.
std::string input_of(const abi::portable::Config& config, const Problem& problem) {
  if (config.a.widens() || config.b.widens()) return std::string{name(wide_type(problem))};
  if (!problem.is_fp8()) return std::string{name(problem.a.type)};
  return fmt::format("Fp8Pair<{}, {}>", name((config.swap ? problem.b : problem.a).type),
                     name((config.swap ? problem.a : problem.b).type));
}

}  // namespace

KernelSource gemm_source(const abi::portable::Config& config, const Problem& problem) {
  const std::string entry =
      fmt::format("heddle_portable_{}_{}x{}x{}_{}", inputs_name(problem), config.a.extent,
                  config.b.extent, config.a.depth, config.ping_pong ? "pingpong" : "cooperative");
  const OptionalParameters optional{problem, config.signalling};
  const auto [header, instruction] = names_of(config.instruction);
  return {entry,
          fmt::format(
              fmt::runtime(kKernel), "header"_a = header,
              "instruction"_a = config.stays_sparse ? "SparseMfma" : instruction,
              "packing"_a = packing_code(config.packing), "stays_sparse"_a = config.stays_sparse,
              "input"_a = input_of(config, problem), "sum"_a = name(problem.sum_type()),
              "a_type"_a = name(problem.a.type), "b_type"_a = name(problem.b.type),
              "wide"_a = name(wide_type(problem)), "scaling"_a = scaling_code(config.scaling),
              "grouping"_a = grouping_code(config.grouping), "a"_a = code(config.a),
              "b"_a = code(config.b), "warps_m"_a = config.warps_m, "warps_n"_a = config.warps_n,
              "stages"_a = config.stages, "store_run"_a = config.store_run,
              "ping_pong"_a = config.ping_pong,
              "transfer"_a = config.transfer == Transfer::async ? "async" : "registers",
              "scheme"_a = config.ping_pong ? "PingPong" : "Cooperative",
              "sharing"_a = sharing_code(config.sharing), "swap"_a = config.swap,
              "epilogue"_a = epilogue_code(problem), "threads"_a = config.threads(),
              "halves"_a = config.halves, "signalling"_a = signalling_code(config.signalling),
              "optional_members"_a = optional.members, "optional_pointers"_a = optional.pointers,
              "entry"_a = entry)};
}

}  // namespace heddle::detail
