#include "gpu/product.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "gpu/parameters.hpp"
#include "gpu/queue.hpp"
#include "gpu/segments.hpp"
#include "kernels/abi/repack.hpp"
#include "plan/hopper_l2.hpp"

namespace heddle::detail::gpu {
namespace {

using abi::u32;

const void* end_of(const Matrix& matrix, const void* data) {
  return static_cast<const std::byte*>(data) + span_of(matrix).end;
}

/// Makes A or B ready for the Hopper kernel's loader, with a launch of its own if need be.
class Supply {
 public:
  Supply(Gpu& gpu, const Request& request, const Route& route, abi::hopper::Box box, u32 head_start)
      : driver_(gpu.driver()), route_(route), box_(box), head_start_(head_start) {
    if (!route.scratch_offset) return;
    const auto [rows, columns, batch] = route.loaded.shape;
    const abi::TileShape tile = route.repack().tile();
    const abi::TileOrder order{static_cast<u32>(abi::ceil_div(rows, tile.m)),
                               static_cast<u32>(abi::ceil_div(columns, tile.n)), 1, true};
    schedule_ = {.m = static_cast<u32>(rows),
                 .n = static_cast<u32>(columns),
                 .batch = static_cast<u32>(batch),
                 .walk = abi::TileWalk{order},
                 .lets_next_start = request.max_sms == 0};
    const std::int64_t most = request.max_sms != 0 ? std::min(request.max_sms, kMaxGrid) : kMaxGrid;
    repack_ = {.function = gpu.modules().get(repack_source(route.repack())),
               .blocks = static_cast<u32>(std::min(batch * order.size(), most)),
               .threads = abi::kRepackThreads,
               .dependent = true};
  }

  void run(abi::hopper::Input& input, const void* data, std::byte* scratch,
           StreamHandle stream) const {
    if (route_.scratch_offset) {
      std::byte* copy = scratch + *route_.scratch_offset;
      const abi::RepackArguments arguments{route_.source.tensor(data), end_of(route_.source, data),
                                           route_.loaded.tensor(copy), schedule_};
      driver_.launch(repack_, &arguments, stream);
      data = copy;
    }
    input.lines = route_.loaded.tensor(data);
    input.head_start = head_start_;
    driver_.encode(input.maps[0], mapped(), data, box_);
    if (const u32 edge = route_.loaded.shape.rows % box_.lines; route_.k_major && edge != 0) {
      driver_.encode(input.maps[1], route_.loaded, data, {box_.length, edge});
    }
  }

 private:
  /// As hopper/loader.cuh addresses it.
  [[nodiscard]] Matrix mapped() const {
    Matrix lines = route_.loaded;
    if (route_.grouping != abi::Grouping::k) return lines;
    const std::int64_t depth = abi::hopper::kStageDepthBytes / bytes_of(lines.type);
    lines.shape = {depth, lines.shape.columns, lines.shape.rows};
    lines.strides.batch = lines.strides.row;
    return lines;
  }

  Driver& driver_;
  Route route_;
  abi::hopper::Box box_;
  u32 head_start_;
  abi::Schedule schedule_{};
  Launch repack_;
};

/// What launching either kernel takes. The partial sums are the last part of the scratch.
class GpuGemm : public Executable {
 protected:
  GpuGemm(Gpu& gpu, const Request& request, const GpuChoice& choice, std::size_t repacked_bytes,
          const Launch& launch)
      : Executable({"heddle", config_of(knobs_of(choice)), common(choice).grid,
                    repacked_bytes + common(choice).deal.partial_bytes}),
        driver_(gpu.driver()),
        problem_(request.problem),
        schedule_{static_cast<u32>(problem_.m()),
                  static_cast<u32>(problem_.n()),
                  static_cast<u32>(problem_.mean_k()),
                  static_cast<u32>(problem_.batch()),
                  abi::TileWalk{common(choice).order},
                  common(choice).deal.split,
                  request.lets_next_start(),
                  std::ranges::any_of(problem_.epilogue.effects, sums_operand, &Effect::sink)},
        partials_offset_(repacked_bytes),
        counter_bytes_(common(choice).deal.counter_bytes),
        launch_(launch) {
    if (problem_.groups != 0) segmenter_.emplace(gpu, problem_, choice);
  }

  [[nodiscard]] Driver& driver() const { return driver_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }

  /// Completes a kernel's arguments, and launches it. `add_more` may add parameters after them.
  template <class KernelArguments>
  void launch(KernelArguments& kernel, const Arguments& arguments, Queue& queue, std::byte* scratch,
              auto add_more) const {
    kernel.schedule = schedule_;
    if (!arguments.multiplies) kernel.schedule.k = 0;
    kernel.d = problem_.d.tensor(arguments.d);
    const Lease counters =
        counter_bytes_ > 0 ? lease_own(queue, Purpose::counters, counter_bytes_) : Lease{};
    if (counter_bytes_ > 0) {
      kernel.partials = {scratch + partials_offset_, reinterpret_cast<u32*>(counters.memory)};
    }
    Parameters parameters;
    parameters.add(kernel);
    add_more(parameters);
    if (problem_.has_tables()) parameters.add(arguments.tables);
    const Lease table = segmenter_ ? segmenter_->run(arguments.ends, queue) : Lease{};
    if (segmenter_) parameters.add(segmenter_->segments_in(table));
    if (arguments.signals != nullptr) parameters.add(*arguments.signals);
    parameters.add_epilogue(problem_, arguments);
    driver_.launch(launch_, parameters.data(), handle_of(queue));
  }

 private:
  Driver& driver_;
  Problem problem_;
  abi::Schedule schedule_;
  std::size_t partials_offset_;
  std::size_t counter_bytes_;
  Launch launch_;
  std::optional<Segmenter> segmenter_;
};

class HopperGemm final : public GpuGemm {
 public:
  HopperGemm(Gpu& gpu, const Request& request, const HopperChoice& choice, const Routes& routes)
      : GpuGemm(gpu, request, choice, routes.scratch_bytes,
                {.function = gpu.modules().get(gemm_source(choice.config, request.problem),
                                               {choice.config.shared_bytes(),
                                                static_cast<int>(choice.config.entry_registers())}),
                 .blocks = static_cast<u32>(choice.grid),
                 .threads = abi::hopper::kThreads,
                 .cluster = choice.cluster_blocks(),
                 .shared_bytes = choice.config.shared_bytes(),
                 .dependent = true}),
        config_(choice.config),
        eviction_(eviction_for(request.problem, gpu.target())),
        head_start_(head_start_for(choice, request.problem, gpu.target())),
        a_(gpu, request, routes.a, config_.a.box(), head_start_.a_steps),
        b_(gpu, request, routes.b, config_.b.box(), head_start_.b_steps) {
    if (routes.up) up_.emplace(gpu, request, *routes.up, config_.b.box(), 0);
    for (u32 i = 0; i < config_.staged.count(); ++i) boxes_.push_back(config_.slot_ring(i).box());
  }

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    abi::hopper::Arguments kernel{.d_eviction = eviction_,
                                  .first_wave = head_start_.blocks,
                                  .first_half_serves_all = head_start_.first_half_serves_all,
                                  .handover = head_start_.handover};
    abi::hopper::Input up{};
    if (arguments.multiplies) {
      a_.run(kernel.a, arguments.a, scratch, handle_of(queue));
      b_.run(kernel.b, arguments.b, scratch, handle_of(queue));
      if (up_) up_->run(up, arguments.up, scratch, handle_of(queue));
    }
    if (config_.d().by_tma) encode(kernel.d_map, 0, arguments);
    launch(kernel, arguments, queue, scratch, [&](Parameters& parameters) {
      if (up_) parameters.add(up);
      for (u32 i = 1; i < config_.staged.count(); ++i) {
        abi::hopper::TensorMap map{};
        encode(map, i, arguments);
        parameters.add(map);
      }
    });
  }

 private:
  /// For a staged tensor. A C that is not read may have no memory. The map is not returned, since
  /// g++ 12 may give such a temporary less alignment than the driver asks for.
  void encode(abi::hopper::TensorMap& map, u32 tensor, const Arguments& arguments) const {
    const auto describe = [&](const Matrix& matrix, const void* data) {
      driver().encode(map, matrix.transposed_if(!matrix.rows_are_lines()), data, boxes_[tensor]);
    };
    const std::size_t slot = config_.staged.all[tensor].slot;
    if (tensor == 0) {
      describe(problem().d, arguments.d);
    } else if (tensor < config_.staged.outputs) {
      describe(problem().outputs[slot], arguments.outputs[slot]);
    } else if (!problem().epilogue.has_c || slot != Program::kC ||
               arguments.scalars[Program::kBeta] != 0) {
      describe(problem().inputs[slot], arguments.inputs[slot]);
    }
  }

  abi::hopper::Config config_;
  abi::hopper::Eviction eviction_;
  HeadStart head_start_;
  Supply a_;
  Supply b_;
  std::optional<Supply> up_;
  Few<abi::hopper::Box, abi::hopper::StagedTensors::kMost> boxes_;
};

class PortableGemm final : public GpuGemm {
 public:
  // Started early, blocks that can share a processor would crowd together.
  PortableGemm(Gpu& gpu, const Request& request, const PortableChoice& choice)
      : GpuGemm(gpu, request, choice, 0,
                {.function = gpu.modules().get(
                     gemm_source(choice.config, request.problem),
                     {static_cast<u32>(architecture_of(gpu.target()).shared_bytes)}),
                 .blocks = static_cast<u32>(choice.grid),
                 .threads = choice.config.threads(),
                 .shared_bytes = choice.shared_bytes,
                 .dependent = choice.blocks == 1}),
        dies_(choice.dies) {}

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    abi::portable::Arguments kernel{.a = problem().a.tensor(arguments.a),
                                    .b = problem().b.tensor(arguments.b).transposed(),
                                    .up = problem().b.tensor(arguments.up).transposed(),
                                    .dies = dies_};
    if (arguments.multiplies) {
      kernel.a_end = end_of(problem().a, arguments.a);
      kernel.b_end = end_of(problem().b, arguments.b);
      if (arguments.up != nullptr) kernel.up_end = end_of(problem().b, arguments.up);
    }
    launch(kernel, arguments, queue, scratch, [](Parameters&) {});
  }

 private:
  u32 dies_;
};

}  // namespace

std::unique_ptr<Executable> make_product(Gpu& gpu, const Request& request,
                                         const GpuChoice& choice) {
  if (const auto* hopper = std::get_if<HopperChoice>(&choice))
    return std::make_unique<HopperGemm>(gpu, request, *hopper, routes_of(request));
  return std::make_unique<PortableGemm>(gpu, request, std::get<PortableChoice>(choice));
}

}  // namespace heddle::detail::gpu
