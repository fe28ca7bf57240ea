// Runs a block with a fiber for each lane. A wave runs as far as it can, to its next barrier,
// before the next wave runs at all, and blocks take their waves in opposite orders. So a missing
// barrier shows, as a read of poison or of another stage.

#include "tests/emulator/lanes.hpp"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <memory>
#include <stdexcept>
#include <vector>

namespace heddle::emulator {
namespace {

constexpr std::size_t kStackBytes = (64 << 10) + 320;  // Not a multiple of a cache's size.
constexpr unsigned char kPoison = 0xff;

enum class Stop { at_barrier, at_product, at_meeting, at_end };

class Block {
 public:
  Block(const Kernel& kernel, Grid grid, const void* argument)
      : kernel_(kernel),
        grid_(grid),
        argument_(argument),
        running_(kernel.running()),
        lanes_(grid.threads),
        stacks_(std::make_unique_for_overwrite<char[]>(grid.threads * kStackBytes)) {
    current = this;
    running_ = {0,
                grid.threads,
                0,
                grid.blocks,
                &product_,
                park<Stop::at_barrier>,
                park<Stop::at_product>,
                park<Stop::at_meeting>};
    for (unsigned lane = 0; lane < grid.threads; ++lane) start(lane);
  }

  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { current = nullptr; }

  void run(unsigned index) {
    running_.block = index;
    unsigned char* shared = kernel_.shared_memory();
    std::fill_n(shared, kMaxSharedBytes, kPoison);
    const unsigned waves = (grid_.threads + kWaveLanes - 1) / kWaveLanes;
    for (unsigned ended = 0; ended < waves;) {
      for (unsigned i = 0; i < waves; ++i) {
        if (run_wave(index % 2 == 0 ? i : waves - 1 - i) == Stop::at_end) ++ended;
      }
      if (ended % waves != 0)
        throw std::runtime_error{"a wave ended while others wait at a barrier"};
    }
    if (std::any_of(shared + grid_.shared_bytes, shared + kMaxSharedBytes,
                    [](unsigned char byte) { return byte != kPoison; })) {
      throw std::runtime_error{"a block wrote past its shared memory"};
    }
  }

 private:
  // NOLINTBEGIN(modernize-avoid-setjmp-longjmp): swapcontext makes a system call for each switch.
  struct Lane {
    std::jmp_buf place;
  };

  template <Stop Why>
  static void park() {
    Block& block = *current;
    block.stop_ = Why;
    if (_setjmp(block.lanes_[block.running_.thread].place) == 0) _longjmp(block.home_, 1);
  }

  [[noreturn]] static void serve() {
    while (true) {
      park<Stop::at_end>();
      current->kernel_.run(current->argument_);
    }
  }

  [[gnu::noinline]] void start(unsigned lane) {
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {.ss_sp = &stacks_[lane * kStackBytes], .ss_size = kStackBytes};
    context.uc_link = nullptr;
    makecontext(&context, serve, 0);
    running_.thread = lane;
    if (_setjmp(home_) == 0) setcontext(&context);
  }

  [[gnu::noinline]] Stop resume(unsigned lane) {
    running_.thread = lane;
    if (_setjmp(home_) == 0) _longjmp(lanes_[lane].place, 1);
    return stop_;
  }
  // NOLINTEND(modernize-avoid-setjmp-longjmp)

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

  const Kernel& kernel_;
  Grid grid_;
  const void* argument_;
  Running& running_;
  std::vector<Lane> lanes_;
  std::unique_ptr<char[]> stacks_;
  std::jmp_buf home_{};
  Stop stop_{};
  Product product_{};
};

}  // namespace

void run_grid(const Kernel& kernel, Grid grid, const void* argument) {
  Block block{kernel, grid, argument};
  for (unsigned index = 0; index < grid.blocks; ++index) block.run(index);
}

}  // namespace heddle::emulator
