#include <heddle/heddle.hpp>
#include <iostream>
#include <vector>

// Races the planner's choice against its last candidate.
int main() {
  using namespace heddle;
  const std::size_t n = 256;
  const std::size_t bytes = n * n * 2;
  Stream stream{Device::best()};

  // Enough sets of operands to keep the L2 cache cold. Time real data: zeros run faster.
  const int sets = sets_to_rotate(stream.device(), 3 * bytes);
  Workspace memory{stream.device()};
  memory.write(std::vector<char>(3 * bytes * sets, 0x3c));
  const auto matrix = [&](int index) {
    return row_major(static_cast<char*>(memory.data()) + index * bytes, Type::f16, n, n);
  };

  const std::vector<Config> configs = candidates(matrix(0), matrix(1), matrix(2));
  Timer timer{stream, {.sets = sets}};
  for (const Config& config : {configs.front(), configs.back()}) {
    timer.add([&](int set) {
      gemm(matrix(3 * set), matrix(3 * set + 1), matrix(3 * set + 2), stream, {.config = config});
    });
  }
  const std::vector<Timing> timings = timer.run();
  std::cout << configs.front().text() << " takes " << timings[0].microseconds() << " us, and is "
            << timings[0].speedup_over(timings[1]) << " times as fast as the last\n";
}
