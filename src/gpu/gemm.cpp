#include "gpu/gemm.hpp"

#include <algorithm>

#include "kernels/abi/repack.hpp"
#include "plan/hopper.hpp"

namespace heddle::detail::gpu {
namespace {

namespace hopper = abi::hopper;
using abi::u32;

/// Up to two repacking launches, then the GEMM.
class HopperGemm final : public Executable {
 public:
  HopperGemm(Gpu& gpu, const Problem& problem, const Routes& routes, const HopperChoice& choice)
      : Executable({"heddle", config_of(choice.knobs()), choice.grid, routes.scratch_bytes}),
        driver_(gpu.driver()),
        problem_(problem),
        routes_(routes),
        config_(choice.config),
        walk_(choice.order) {
    const u32 shared_bytes = choice.config.shared_bytes();
    gemm_ = {.function = gpu.modules().get(hopper_source(choice.config, problem),
                                           {shared_bytes, hopper::kEntryRegisters}),
             .blocks = static_cast<u32>(choice.grid),
             .threads = hopper::kThreads,
             .cluster = choice.config.tile().cluster_size(),
             .shared_bytes = shared_bytes,
             .dependent = true};
    if (routes.scratch_bytes > 0) repack_ = gpu.modules().get(common_source("repack"));
  }

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    StreamHandle stream = handle_of(queue);
    hopper::Arguments kernel{};
    if (arguments.multiplies) {
      kernel.a = supply(kernel.a_map, routes_.a, config_.a, arguments.a, scratch, stream);
      kernel.b = supply(kernel.b_map, routes_.b, config_.b, arguments.b, scratch, stream);
    }
    if (config_.d.transfer == hopper::Transfer::tma) {
      driver_.encode(kernel.d_map, problem_.d.transposed_if(!config_.d.row_major), arguments.d,
                     config_.store_box());
    }
    kernel.schedule = {static_cast<u32>(problem_.m()), static_cast<u32>(problem_.n()),
                       arguments.multiplies ? static_cast<u32>(problem_.k()) : 0,
                       static_cast<u32>(problem_.batch()), walk_};
    kernel.epilogue.d = problem_.d.tensor(arguments.d);
    std::ranges::transform(problem_.tensors, arguments.tensors, kernel.epilogue.tensors,
                           &Matrix::tensor);
    std::ranges::transform(arguments.scalars, kernel.epilogue.scalars,
                           [](double scalar) { return static_cast<float>(scalar); });
    driver_.launch(gemm_, &kernel, stream);
  }

 private:
  /// Makes an operand ready for the kernel's loader.
  abi::Tensor supply(hopper::TensorMap& map, const Route& route, const hopper::Operand& operand,
                     const void* data, std::byte* scratch, StreamHandle stream) const {
    const Matrix lines = route.loaded.transposed_if(!route.k_major);
    if (route.scratch_offset) {
      std::byte* copy = scratch + *route.scratch_offset;
      repack(route.source.transposed_if(!route.k_major).tensor(data), lines.tensor(copy),
             lines.shape, stream);
      data = copy;
    }
    if (route.transfer == hopper::Transfer::tma) driver_.encode(map, lines, data, operand.box());
    return route.loaded.tensor(data);
  }

  void repack(abi::Tensor from, abi::Tensor to, Shape shape, StreamHandle stream) const {
    constexpr std::int64_t kBlocksPerProcessor = 8;
    const abi::RepackArguments arguments{from, to, static_cast<u32>(shape.rows),
                                         static_cast<u32>(shape.columns),
                                         static_cast<u32>(shape.batch)};
    const std::int64_t vectors =
        shape.batch * shape.rows * abi::ceil_div(shape.columns, abi::kRepackVector);
    const std::int64_t blocks = std::min(abi::ceil_div(vectors, abi::kRepackThreads),
                                         kBlocksPerProcessor * driver_.target().processors);
    driver_.launch({.function = repack_,
                    .blocks = static_cast<u32>(blocks),
                    .threads = abi::kRepackThreads,
                    .dependent = true},
                   &arguments, stream);
  }

  Driver& driver_;
  Problem problem_;
  Routes routes_;
  hopper::Config config_;
  abi::TileWalk walk_;
  Launch gemm_;
  FunctionHandle repack_ = nullptr;
};

class GpuProvider final : public GemmProvider {
 public:
  explicit GpuProvider(Gpu& gpu) : gpu_(gpu) {}

  std::vector<Knobs> candidates(const Request& request) override {
    const HopperPlan plan = plan_hopper(request, gpu_.target());
    std::vector<Knobs> knobs(plan.choices.size());
    std::ranges::transform(plan.choices, knobs.begin(), &HopperChoice::knobs);
    return knobs;
  }

  std::unique_ptr<Executable> prepare(const Request& request) override {
    const HopperPlan plan = plan_hopper(request, gpu_.target());
    return std::make_unique<HopperGemm>(gpu_, request.problem, plan.routes, plan.choices.front());
  }

 private:
  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<GemmProvider> make_provider(Gpu& gpu) { return std::make_unique<GpuProvider>(gpu); }

}  // namespace heddle::detail::gpu
