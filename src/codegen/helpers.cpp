#include <fmt/format.h>

#include "codegen/source.hpp"
#include "core/types.hpp"

namespace heddle::detail {

KernelSource repack_source(const Matrix& from) {
  constexpr std::string_view kRepack = R"(#include "kernels/common/repack.cuh"

namespace heddle::kernel {{

extern "C" __global__ void __launch_bounds__(kRepackThreads)
    heddle_repack(const RepackArguments arguments) {{
  repack<Bits<{}>, {}>(arguments);
}}

}}  // namespace heddle::kernel
)";
  return {"heddle_repack", fmt::format(kRepack, bytes_of(from.type),
                                       from.rows_are_lines()      ? 1
                                       : bytes_of(from.type) == 4 ? 8
                                                                  : 16)};
}

KernelSource idle_source() {
  return {"heddle_idle", R"(extern "C" __global__ void heddle_idle(int /*unused*/) {})"};
}

}  // namespace heddle::detail
