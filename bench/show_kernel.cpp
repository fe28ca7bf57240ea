// Prints the source that is generated for a GEMM, for a reader, a profiler or a linter.
//
//   show_kernel ARCHITECTURE [PINS [TYPE [LAYOUT [EPILOGUE [COLUMN=VALUE...]]]]]

#include <cstdio>

#include "codegen/source.hpp"
#include "harness/absent_gpu.hpp"
#include "harness/row.hpp"
#include "plan/gpu.hpp"

int main(int argc, char** argv) try {
  using namespace heddle;
  if (argc < 2)
    throw std::invalid_argument{
        "usage: show_kernel ARCHITECTURE [PINS [TYPE [LAYOUT [EPILOGUE [COLUMN=VALUE...]]]]]"};
  harness::Row row{.m = 4096, .n = 4096, .k = 4096};
  if (argc > 3) row.set("input", argv[3]);
  if (argc > 4) row.set("layout", argv[4]);
  if (argc > 5) row.set("epilogue", argv[5]);
  for (int i = 6; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (!row.set(word.substr(0, word.find('=')), word.substr(word.find('=') + 1)))
      throw std::invalid_argument{std::string{word} + " names no column of a suite"};
  }
  const detail::Request request = harness::request_for(
      row.to_case(), {.config = Config{argc > 2 ? argv[2] : ""}}, harness::gpu_of(argv[1]));
  const auto print = [&](const auto& choice) {
    std::fputs(detail::gemm_source(choice.config, request.problem).text.c_str(), stdout);
  };
  std::visit(print, plan_gpu(request, harness::gpu_of(argv[1])).front());
} catch (const std::exception& error) {
  std::fprintf(stderr, "show_kernel: %s\n", error.what());
  return 1;
}
