#include "cpu/quantize.hpp"

#include <algorithm>

#include "core/types.hpp"
#include "cpu/parallel.hpp"

namespace heddle::detail::cpu {
namespace {

class CpuQuantizer final : public Quantizer {
 public:
  explicit CpuQuantizer(const Isa& isa) : quantize_(isa.quantize) {}

  void run(const Quantization& call, Queue& queue) override {
    queue.call([call, quantize = quantize_] {
      constexpr std::int64_t kTile = abi::kSpan;
      constexpr std::int64_t kWorthAThread = 4;  // Tiles.
      const abi::Fp8 format = info(call.quantized.type).fp8;
      for (const abi::quantize::Arguments& pass : call.passes()) {
        const auto tiles = static_cast<std::int64_t>(pass.tiles());
        const auto threads =
            static_cast<int>(std::clamp<std::int64_t>(tiles / kWorthAThread, 1, thread_count()));
        parallel_for(tiles, threads, [&](std::int64_t task, int /*worker*/) {
          const std::int64_t row = task / pass.across() % pass.down() * kTile;
          const std::int64_t column = task % pass.across() * kTile;
          quantize(call, pass, format,
                   {task / pass.across() / pass.down(), row, column,
                    std::min(kTile, pass.rows - row), std::min(kTile, pass.columns - column)});
        });
      }
    });
  }

 private:
  decltype(Isa::quantize) quantize_;
};

}  // namespace

std::unique_ptr<Quantizer> make_quantizer(const Isa& isa) {
  return std::make_unique<CpuQuantizer>(isa);
}

}  // namespace heddle::detail::cpu
