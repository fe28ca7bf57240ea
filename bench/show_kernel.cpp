// Prints the source that is generated for a Hopper kernel, for a reader, a profiler or a linter.
//
//   show_kernel [PINS]

#include <cstdio>

#include "codegen/source.hpp"
#include "harness/row.hpp"
#include "ops/gemm_call.hpp"
#include "plan/hopper.hpp"

int main(int argc, char** argv) try {
  using namespace heddle;
  const harness::Case problem = harness::Row{.m = 4096, .n = 4096, .k = 4096}.to_case();
  const auto view = [](const harness::Layout& layout) {
    return layout.view(nullptr, Device::cpu());
  };
  const detail::GemmCall call{view(problem.a),
                              view(problem.b),
                              view(problem.d),
                              {.config = Config{argc > 1 ? argv[1] : ""}}};
  const detail::HopperPlan plan = plan_hopper(call.request, detail::h100());
  std::fputs(detail::hopper_source(plan.choices.front().config, call.request.problem).text.c_str(),
             stdout);
} catch (const std::exception& error) {
  std::fprintf(stderr, "show_kernel: %s\n", error.what());
  return 1;
}
