#include "gpu/gemm.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "kernels/abi/repack.hpp"
#include "plan/gpu.hpp"

namespace heddle::detail::gpu {
namespace {

using abi::u32;

abi::Schedule schedule_of(const Problem& problem, const Arguments& arguments,
                          const abi::TileWalk& walk) {
  return {static_cast<u32>(problem.m()), static_cast<u32>(problem.n()),
          arguments.multiplies ? static_cast<u32>(problem.k()) : 0,
          static_cast<u32>(problem.batch()), walk};
}

abi::EpilogueArguments epilogue_of(const Problem& problem, const Arguments& arguments) {
  abi::EpilogueArguments epilogue{problem.d.tensor(arguments.d)};
  std::ranges::transform(problem.tensors, arguments.tensors, epilogue.tensors, &Matrix::tensor);
  std::ranges::transform(arguments.scalars, epilogue.scalars,
                         [&](double value) { return scalar_in(problem.epilogue_type(), value); });
  return epilogue;
}

/// Makes A or B ready for the Hopper kernel's loader, with a launch of its own if need be.
class Supply {
 public:
  Supply(Gpu& gpu, const Route& route, const abi::hopper::Operand& operand)
      : driver_(gpu.driver()), route_(route), box_(operand.box()) {
    if (!route.scratch_offset) return;
    constexpr std::int64_t kMaxBlocks = 1 << 20;
    const auto [rows, columns, batch] = route.loaded.shape;
    const abi::TileShape tile = abi::repack_tile(operand.element_bytes);
    const abi::TileOrder order{static_cast<u32>(abi::ceil_div(rows, tile.m)),
                               static_cast<u32>(abi::ceil_div(columns, tile.n)), 1, true};
    schedule_ = {static_cast<u32>(rows), static_cast<u32>(columns), 0, static_cast<u32>(batch),
                 abi::TileWalk{order}};
    repack_ = {.function = gpu.modules().get(repack_source(route.source)),
               .blocks = static_cast<u32>(std::min(batch * order.size(), kMaxBlocks)),
               .threads = abi::kRepackThreads,
               .dependent = true};
  }

  [[nodiscard]] bool broadcast() const { return route_.loaded.strides.batch == 0; }

  void run(abi::hopper::TensorMap& map, const void* data, std::byte* scratch,
           StreamHandle stream) const {
    if (route_.scratch_offset) {
      std::byte* copy = scratch + *route_.scratch_offset;
      const abi::RepackArguments arguments{route_.source.tensor(data), route_.loaded.tensor(copy),
                                           schedule_};
      driver_.launch(repack_, &arguments, stream);
      data = copy;
    }
    driver_.encode(map, route_.loaded, data, box_);
  }

 private:
  Driver& driver_;
  Route route_;
  abi::hopper::Box box_;
  abi::Schedule schedule_{};
  Launch repack_;
};

class HopperGemm final : public Executable {
 public:
  HopperGemm(Gpu& gpu, const Problem& problem, const HopperChoice& choice)
      : Executable({"heddle", config_of(choice.knobs()), choice.grid, choice.routes.scratch_bytes}),
        driver_(gpu.driver()),
        problem_(problem),
        config_(choice.config),
        walk_(choice.order),
        a_(gpu, choice.routes.a, config_.a),
        b_(gpu, choice.routes.b, config_.b),
        launch_{
            .function = gpu.modules().get(gemm_source(config_, problem),
                                          {config_.shared_bytes(), abi::hopper::kEntryRegisters}),
            .blocks = static_cast<u32>(choice.grid),
            .threads = abi::hopper::kThreads,
            .cluster = config_.tile().cluster_size(),
            .shared_bytes = config_.shared_bytes(),
            .dependent = true} {}

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    StreamHandle stream = handle_of(queue);
    abi::hopper::Arguments kernel{.a_broadcast = a_.broadcast(),
                                  .b_broadcast = b_.broadcast(),
                                  .schedule = schedule_of(problem_, arguments, walk_),
                                  .epilogue = epilogue_of(problem_, arguments)};
    if (arguments.multiplies) {
      a_.run(kernel.a_map, arguments.a, scratch, stream);
      b_.run(kernel.b_map, arguments.b, scratch, stream);
    }
    if (config_.d.by_tma) {
      driver_.encode(kernel.d_map, problem_.d.transposed_if(!config_.d.row_major), arguments.d,
                     config_.store_box());
    }
    driver_.launch(launch_, &kernel, stream);
  }

 private:
  Driver& driver_;
  Problem problem_;
  abi::hopper::Config config_;
  abi::TileWalk walk_;
  Supply a_;
  Supply b_;
  Launch launch_;
};

class PortableGemm final : public Executable {
 public:
  PortableGemm(Gpu& gpu, const Problem& problem, const PortableChoice& choice)
      : Executable({"heddle", config_of(choice.knobs()), choice.grid}),
        driver_(gpu.driver()),
        problem_(problem),
        walk_(choice.order),
        dies_(choice.dies),
        launch_{.function = gpu.modules().get(gemm_source(choice.config, problem),
                                              {choice.config.shared_bytes()}),
                .blocks = static_cast<u32>(choice.grid),
                .threads = choice.config.threads(),
                .shared_bytes = choice.config.shared_bytes(),
                .dependent = choice.starts_early} {}

  void run(const Arguments& arguments, Queue& queue, std::byte* /*scratch*/) const override {
    const abi::portable::Arguments kernel{
        problem_.a.tensor(arguments.a), problem_.b.tensor(arguments.b).transposed(),
        schedule_of(problem_, arguments, walk_), dies_, epilogue_of(problem_, arguments)};
    driver_.launch(launch_, &kernel, handle_of(queue));
  }

 private:
  Driver& driver_;
  Problem problem_;
  abi::TileWalk walk_;
  u32 dies_;
  Launch launch_;
};

class GpuProvider final : public GemmProvider {
 public:
  explicit GpuProvider(Gpu& gpu) : gpu_(gpu) {}

  std::vector<Knobs> candidates(const Request& request) override {
    std::vector<Knobs> knobs;
    for (const GpuChoice& choice : plan_gpu(request, gpu_.target()))
      knobs.push_back(knobs_of(choice));
    return knobs;
  }

  std::unique_ptr<Executable> prepare(const Request& request) override {
    const GpuChoice choice = plan_gpu(request, gpu_.target(), 1).front();
    if (const auto* hopper = std::get_if<HopperChoice>(&choice)) {
      return std::make_unique<HopperGemm>(gpu_, request.problem, *hopper);
    }
    return std::make_unique<PortableGemm>(gpu_, request.problem, std::get<PortableChoice>(choice));
  }

 private:
  Gpu& gpu_;
};

}  // namespace

std::unique_ptr<GemmProvider> make_provider(Gpu& gpu) { return std::make_unique<GpuProvider>(gpu); }

std::vector<KernelSource> sources_for(const Request& request, const Target& target) {
  const GpuChoice choice = plan_gpu(request, target, 1).front();
  std::vector sources{
      std::visit([&](const auto& it) { return gemm_source(it.config, request.problem); }, choice)};
  if (const auto* hopper = std::get_if<HopperChoice>(&choice)) {
    for (const Route& route : {hopper->routes.a, hopper->routes.b}) {
      if (route.scratch_offset) sources.push_back(repack_source(route.source));
    }
  }
  return sources;
}

}  // namespace heddle::detail::gpu
