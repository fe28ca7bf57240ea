#include "gpu/signalled.hpp"

#include <algorithm>

#include "gpu/queue.hpp"

namespace heddle::detail::gpu {
namespace {

/// All but what comes with a call.
abi::Signals signals_for(const Request& request, const GpuChoice& choice) {
  const SignalRequest& signals = request.signals;
  const Problem& problem = request.problem;
  const abi::TileShape tile = tile_of(choice);
  const auto* hopper = std::get_if<HopperChoice>(&choice);
  const abi::u64 warps = hopper != nullptr ? hopper->config.warps_per_tile()
                                           : std::get<PortableChoice>(choice).config.warps();
  const std::int64_t across =
      signals.along(abi::ceil_div(problem.n(), tile.n), abi::ceil_div(problem.m(), tile.m));
  return {.chunks = signals.chunks(problem, signals.along(tile.m, tile.n)),
          .stores_per_line = warps * across * problem.batch(),
          .rotation = common(choice).rotation};
}

class Signalled final : public Executable {
 public:
  Signalled(std::unique_ptr<Executable> launches, Gpu& gpu, const Request& request,
            const GpuChoice& choice)
      : Executable(launches->plan()),
        launches_(std::move(launches)),
        gpu_(gpu),
        problem_(request.problem),
        kind_(request.signals.kind),
        signals_(signals_for(request, choice)),
        first_chunk_(signals_.chunks.at(request.signals.first_line(
            problem_, request.signals.along(tile_of(choice).m, tile_of(choice).n)))),
        ticks_per_second_(gpu.driver().ticks_per_second()),
        settle_{.function = gpu.modules().get(settle_source()),
                .threads = abi::kSettleThreads,
                .dependent = true} {
    gpu.flag_helper();
  }

  void run(const Arguments& given, Queue& queue, std::byte* scratch) const override {
    const Lease ledger =
        lease_own(queue, Purpose::ledger,
                  sizeof(abi::Ledger) + signals_.chunks.count() * sizeof(abi::Ledger::Entry));
    abi::Signals signals = signals_;
    signals.wait = given.wait;
    signals.announce = given.announce;
    signals.ledger = reinterpret_cast<abi::Ledger*>(ledger.memory);
    signals.entries = reinterpret_cast<abi::Ledger::Entry*>(signals.ledger + 1);
    signals.patience = static_cast<abi::u64>(given.deadline.count() * ticks_per_second_);
    Arguments arguments = given;
    arguments.signals = &signals;
    kind_.waits ? run_and_settle(arguments, queue, scratch)
                : launches_->run(arguments, queue, scratch);
  }

 private:
  void run_and_settle(const Arguments& arguments, Queue& queue, std::byte* scratch) const {
    abi::SettleArguments settle{.signals = *arguments.signals,
                                .mailbox = gpu_.mail().box_for(handle_of(queue)).address,
                                .first_chunk = first_chunk_,
                                .seconds = static_cast<float>(arguments.deadline.count())};
    std::ranges::copy(outputs_by_line(problem_, arguments, kind_), settle.outputs);
    gpu_.frees().watch(handle_of(queue), [&] {
      launches_->run(arguments, queue, scratch);
      gpu_.driver().launch(settle_, &settle, handle_of(queue));
    });
  }

  std::unique_ptr<Executable> launches_;
  Gpu& gpu_;
  Problem problem_;
  abi::Signalling kind_;
  abi::Signals signals_;
  abi::u32 first_chunk_;
  double ticks_per_second_;
  Launch settle_;
};

}  // namespace

std::unique_ptr<Executable> with_signals(std::unique_ptr<Executable> launches, Gpu& gpu,
                                         const Request& request, const GpuChoice& choice) {
  if (!request.signals.kind.any()) return launches;
  return std::make_unique<Signalled>(std::move(launches), gpu, request, choice);
}

}  // namespace heddle::detail::gpu
