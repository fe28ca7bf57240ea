#include <fmt/format.h>

#include "codegen/epilogue.hpp"
#include "codegen/source.hpp"
#include "core/types.hpp"

namespace heddle::detail {
namespace {

using namespace fmt::literals;
using namespace abi::portable;

constexpr std::string_view kKernel = R"(#include "kernels/arch/{header}.cuh"
#include "kernels/portable/gemm.cuh"

namespace heddle::kernel::portable {{

using Mma = {instruction}<{input}, {sum}>;
constexpr Config kConfig{{
    Mma::kShape, {a}, {b}, Transfer::{transfer},
    {warps_m}, {warps_n}, {stages}, {store_run}, {ping_pong}, {swap}, {sharing}, {halves},
    {signalling}}};

{epilogue}
struct Parameters {{
  Arguments arguments;
{signals_member}  Epilogue epilogue;
}};

extern "C" __global__ void __launch_bounds__({threads}, 1) {entry}(const Parameters all) {{
  gemm<kConfig, Mma, {scheme}>(all.arguments, {signals}, all.epilogue);
}}

}}  // namespace heddle::kernel::portable
)";

std::string code(const Operand& operand) {
  return fmt::format("{{{}, {}, {}, {}, {}, {}, {}, {}}}", operand.extent, operand.depth,
                     operand.element_bytes, operand.k_major, operand.stage_k_major,
                     operand.contiguous, operand.piece_bytes, operand.ragged);
}

}  // namespace

KernelSource gemm_source(const abi::portable::Config& config, const Problem& problem) {
  const std::string entry =
      fmt::format("heddle_portable_{}_{}x{}x{}_{}", name(problem.a.type), config.a.extent,
                  config.b.extent, config.a.depth, config.ping_pong ? "pingpong" : "cooperative");
  const SignalsCode signals{config.signalling};
  const auto [header, instruction] = names_of(config.instruction);
  return {entry,
          fmt::format(fmt::runtime(kKernel), "header"_a = header, "instruction"_a = instruction,
                      "input"_a = name(problem.a.type), "sum"_a = name(info(problem.a.type).sum),
                      "a"_a = code(config.a), "b"_a = code(config.b), "warps_m"_a = config.warps_m,
                      "warps_n"_a = config.warps_n, "stages"_a = config.stages,
                      "store_run"_a = config.store_run, "ping_pong"_a = config.ping_pong,
                      "transfer"_a = config.transfer == Transfer::async ? "async" : "registers",
                      "scheme"_a = config.ping_pong ? "PingPong" : "Cooperative",
                      "sharing"_a = sharing_code(config.sharing), "swap"_a = config.swap,
                      "epilogue"_a = epilogue_code(problem), "threads"_a = config.threads(),
                      "halves"_a = config.halves, "signalling"_a = signals.value,
                      "signals_member"_a = signals.member, "signals"_a = signals.pointer,
                      "entry"_a = entry)};
}

}  // namespace heddle::detail
