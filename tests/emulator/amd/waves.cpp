// Runs a block with a fiber for each lane. A wave runs as far as it can, to its next barrier,
// before the next wave runs at all, and blocks take their waves in opposite orders. So a missing
// barrier shows, as a read of poison or of another stage.

#include <algorithm>
#include <array>
#include <stdexcept>

#include "tests/emulator/fibers.hpp"

namespace heddle::emulator {
namespace {

enum class Stop { at_barrier, at_product, at_meeting, at_end };

class Block {
 public:
  Block(const Kernel& kernel, Grid grid, const void* argument)
      : grid_(grid),
        running_(kernel.running()),
        fibers_(grid.threads, [&kernel, argument] { kernel.run(argument); }) {
    current = this;
    running_ = {.threads = grid.threads,
                .blocks = grid.blocks,
                .shared = shared_->bytes,
                .wave = {&product_, park<Stop::at_barrier>, park<Stop::at_product>,
                         park<Stop::at_meeting>, nanoseconds, nap}};
  }

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { current = nullptr; }

  void run(unsigned index) {
    running_.block = index;
    shared_->poison();
    const unsigned waves = (grid_.threads + kWaveLanes - 1) / kWaveLanes;
    for (unsigned ended = 0; ended < waves;) {
      for (unsigned i = 0; i < waves; ++i) {
        if (run_wave(index % 2 == 0 ? i : waves - 1 - i) == Stop::at_end) ++ended;
      }
      if (ended % waves != 0)
        throw std::runtime_error{"a wave ended while others wait at a barrier"};
    }
    shared_->check_past(grid_.shared_bytes);
  }

 private:
  template <Stop Why>
  static void park() {
    current->stop_ = Why;
    current->fibers_.park();
  }

  Stop resume(unsigned lane) {
    running_.thread = lane;
    return fibers_.resume(lane) ? Stop::at_end : stop_;
  }

  Stop run_wave(unsigned wave) {
    const unsigned first = wave * kWaveLanes;
    while (true) {
      const Stop stop = resume(first);
      for (unsigned lane = first + 1; lane < std::min(first + kWaveLanes, grid_.threads); ++lane) {
        if (resume(lane) != stop)
          throw std::runtime_error{"the lanes of a wave went different ways"};
      }
      if (stop == Stop::at_barrier || stop == Stop::at_end) return stop;
      if (stop == Stop::at_product) multiply();
    }
  }

  void multiply() {
    for (unsigned row = 0; row < 16; ++row) {
      std::array<double, 16> sums{};
      for (unsigned k = 0; k < product_.depth; ++k) {
        for (unsigned i = 0; i < 16; ++i) sums[i] += product_.a[row][k] * product_.b[k][i];
      }
      std::ranges::copy(sums, product_.d[row]);
    }
  }

  static inline thread_local Block* current = nullptr;

  Grid grid_;
  Running& running_;
  Fibers fibers_;
  std::unique_ptr<SharedMemory> shared_ = std::make_unique_for_overwrite<SharedMemory>();
  Stop stop_{};
  Product product_{};
};

}  // namespace

void run_on_amd(const Kernel& kernel, Grid grid, const void* argument) {
  Block block{kernel, grid, argument};
  for (unsigned index = 0; index < grid.blocks; ++index) block.run(index);
}

}  // namespace heddle::emulator
