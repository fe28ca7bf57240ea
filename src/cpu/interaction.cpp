#include "cpu/interaction.hpp"

#include <algorithm>

#include "cpu/parallel.hpp"

namespace heddle::detail::cpu {
namespace {

class CpuInteractor final : public Interactor {
 public:
  explicit CpuInteractor(const Isa& isa) : interact_(isa.interact) {}

  void run(const Interaction& call, Queue& queue) override {
    queue.call([call, interact = interact_] {
      constexpr double kWorthAThread = 1 << 19;  // Multiply-adds.
      const std::int64_t features = call.packing.features;
      const std::int64_t dim = call.packing.dim;
      const std::int64_t down = abi::ceil_div(features, kInteractionBand);
      const std::int64_t across = call.backward ? abi::ceil_div(dim, kInteractionRun) : 1;
      const double work =
          static_cast<double>(call.batch) * static_cast<double>(features * features * dim);
      const auto threads =
          static_cast<int>(std::clamp<double>(work / kWorthAThread, 1, thread_count()));
      parallel_for(call.batch * across * down, threads, [&](std::int64_t task, int /*worker*/) {
        const std::int64_t row = task % down * kInteractionBand;
        const std::int64_t column = task / down % across * kInteractionRun;
        interact(call,
                 {task / down / across, row, column, std::min(kInteractionBand, features - row),
                  std::min(kInteractionRun, dim - column)});
      });
    });
  }

 private:
  decltype(Isa::interact) interact_;
};

}  // namespace

std::unique_ptr<Interactor> make_interactor(const Isa& isa) {
  return std::make_unique<CpuInteractor>(isa);
}

}  // namespace heddle::detail::cpu
