#include "cpu/gemm.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/types.hpp"
#include "cpu/cpu.hpp"
#include "cpu/host.hpp"
#include "cpu/parallel.hpp"

namespace heddle::detail::cpu {
namespace {

using abi::ceil_div;
using abi::round_up;
using std::int64_t;

constexpr int64_t kStackBytes = 64 << 10;  // Panels up to this size need no scratch.
constexpr int64_t kMaxTileRows = 1056;
constexpr int64_t kMaxTileRowBytes = 2048;  // So that B's panel takes half of a 1 MB L2.
constexpr int64_t kMaxPinnedSide = 4096;
constexpr int kMaxThreads = 1024;
constexpr double kPackingCost = 16;    // Of one element, in multiply-adds.
constexpr double kWorthAThread = 2e6;  // Multiply-adds.

/// One way to run a problem. All but `swap` is in the coordinates of `problem`.
struct Choice {
  Isa isa;
  bool swap;
  Problem problem;
  Panels panels;
  int threads;

  [[nodiscard]] int64_t sum_bytes() const { return bytes_of(info(problem.a.type).sum); }
  [[nodiscard]] int64_t micro_columns() const { return isa.micro_bytes / sum_bytes(); }
  [[nodiscard]] int64_t tile_rows() const { return ceil_div(problem.m(), panels.m); }
  [[nodiscard]] int64_t tile_columns() const { return ceil_div(problem.n(), panels.n); }
  [[nodiscard]] int64_t tiles() const { return problem.batch() * tile_rows() * tile_columns(); }
  [[nodiscard]] std::size_t scratch_per_thread() const {
    const int64_t bytes = round_up(panels.size() * sum_bytes(), kMemoryAlignment);
    return bytes <= kStackBytes ? 0 : bytes;
  }
  [[nodiscard]] std::size_t scratch_bytes() const { return threads * scratch_per_thread(); }

  /// The smallest tile that cuts a matrix into this many parts each way.
  void cut(int64_t rows, int64_t columns) {
    panels.m = round_up(ceil_div(problem.m(), rows), isa.micro_rows);
    panels.n = round_up(ceil_div(problem.n(), columns), micro_columns());
  }

  [[nodiscard]] Knobs knobs() const {
    return {.kernel = isa.kernel,
            .tile_m = static_cast<std::int32_t>(swap ? panels.n : panels.m),
            .tile_n = static_cast<std::int32_t>(swap ? panels.m : panels.n),
            .tile_k = static_cast<std::int32_t>(panels.depth),
            .grid = threads};
  }
};

/// Large tiles pack the least, but must keep all threads equally busy, and fit in the limit.
void choose_tile(Choice& choice, std::size_t scratch_limit) {
  const int64_t rows = ceil_div(choice.problem.m(), kMaxTileRows);
  const int64_t columns = ceil_div(choice.problem.n() * choice.sum_bytes(), kMaxTileRowBytes);
  Choice trial = choice;
  double least = HUGE_VAL;
  for (int more_rows = 0; more_rows < choice.threads; ++more_rows) {
    for (int more_columns = 0; more_columns < choice.threads; ++more_columns) {
      trial.cut(rows + more_rows, columns + more_columns);
      const auto m = static_cast<double>(trial.panels.m);
      const auto n = static_cast<double>(trial.panels.n);
      const double cost = static_cast<double>(ceil_div(trial.tiles(), trial.threads)) *
                          (m * n + kPackingCost * (m + n));
      if (cost < least) choice.panels = trial.panels;
      least = std::min(least, cost);
    }
  }
  while (choice.scratch_bytes() > scratch_limit) {
    choice.panels.m = round_up(choice.panels.m / 2, choice.isa.micro_rows);
    choice.panels.n = round_up(choice.panels.n / 2, choice.micro_columns());
  }
}

/// Empty if the pinned tile suits this instruction set.
std::string pin_tile(Choice& choice, const Request& request) {
  const Knobs& pins = request.pins;
  choice.panels.m = choice.swap ? pins.tile_n : pins.tile_m;
  choice.panels.n = choice.swap ? pins.tile_m : pins.tile_n;
  if (choice.panels.m % choice.isa.micro_rows != 0 ||
      choice.panels.n % choice.micro_columns() != 0 ||
      std::max(pins.tile_m, pins.tile_n) > kMaxPinnedSide || pins.tile_k > Panels::kMaxDepth) {
    Choice least = choice;
    least.cut(kMaxExtent, kMaxExtent);
    return fmt::format("with {} a tile is a multiple of {}x{}x1, up to {}x{}x{}",
                       text(Knobs{.kernel = choice.isa.kernel}), least.knobs().tile_m,
                       least.knobs().tile_n, kMaxPinnedSide, kMaxPinnedSide, Panels::kMaxDepth);
  }
  if (choice.scratch_bytes() > request.scratch_limit) {
    return fmt::format("it needs {} bytes of scratch, and the limit is {}", choice.scratch_bytes(),
                       request.scratch_limit);
  }
  return {};
}

std::vector<Choice> plan(const Request& request, const Target& target) {
  const Problem& problem = request.problem;
  const Knobs& pins = request.pins;
  allow_only(pins, {"kernel", "tile", "grid"}, "the CPU");
  if (pins.grid > kMaxThreads)
    fail(ErrorCode::unsupported, "config: the CPU's grid is at most {} threads", kMaxThreads);

  const double work = static_cast<double>(problem.batch() * problem.m() + 16) *
                      static_cast<double>(problem.n() + 16) * static_cast<double>(problem.k() + 16);
  const int threads = pins.grid != 0
                          ? pins.grid
                          : static_cast<int>(std::clamp<double>(
                                work / kWorthAThread, 1, std::min(target.processors, kMaxThreads)));
  const int64_t k = std::max<int64_t>(problem.k(), 1);
  const int64_t depth = pins.tile_k != 0 ? pins.tile_k : std::min(k, Panels::kMaxDepth);
  // The vector code writes D along rows, so a column-major D is computed as its transpose.
  const bool swap = !problem.d.rows_are_lines();

  std::vector<Choice> choices;
  std::vector<std::string> reasons;
  for (const Isa& isa : host_isas()) {
    if (pins.kernel != Kernel::open && pins.kernel != isa.kernel) continue;
    Choice choice{
        isa, swap, swap ? transposed(problem) : problem, {0, 0, depth, k <= depth}, threads};
    if (pins.tile_m == 0) {
      choose_tile(choice, request.scratch_limit);
    } else if (std::string reason = pin_tile(choice, request); !reason.empty()) {
      reasons.push_back(std::move(reason));
      continue;
    }
    choices.push_back(choice);
  }
  if (choices.empty()) {
    if (reasons.empty()) reasons.push_back(target.model + " has no such kernel");
    fail(ErrorCode::unsupported, "config: '{}' cannot run {}: {}", text(pins), text(problem),
         fmt::join(reasons, "; "));
  }
  return choices;
}

class CpuGemm final : public Executable {
 public:
  explicit CpuGemm(const Choice& choice)
      : Executable({"heddle", config_of(choice.knobs()), choice.threads, choice.scratch_bytes()}),
        choice_(choice) {}

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    Job job{choice_.problem, arguments, choice_.panels};
    if (choice_.swap) std::swap(job.arguments.a, job.arguments.b);
    submit(queue, [choice = choice_, job, scratch] {
      parallel_for(choice.tiles(), choice.threads, [&](int64_t index, int worker) {
        alignas(kMemoryAlignment) std::array<std::byte, kStackBytes> stack;
        const std::size_t bytes = choice.scratch_per_thread();
        choice.isa.compute(job, tile_at(choice, index),
                           bytes == 0 ? stack.data() : scratch + worker * bytes);
      });
    });
  }

 private:
  static Tile tile_at(const Choice& choice, int64_t index) {
    const int64_t column = index % choice.tile_columns() * choice.panels.n;
    const int64_t row = index / choice.tile_columns() % choice.tile_rows() * choice.panels.m;
    return {index / choice.tile_columns() / choice.tile_rows(), row, column,
            std::min(choice.panels.m, choice.problem.m() - row),
            std::min(choice.panels.n, choice.problem.n() - column)};
  }

  Choice choice_;
};

class CpuProvider final : public GemmProvider {
 public:
  explicit CpuProvider(const Target& target) : target_(target) {}

  std::vector<Knobs> candidates(const Request& request) override {
    const std::vector<Choice> choices = plan(request, target_);
    std::vector<Knobs> knobs(choices.size());
    std::ranges::transform(choices, knobs.begin(), &Choice::knobs);
    return knobs;
  }

  std::unique_ptr<Executable> prepare(const Request& request) override {
    return std::make_unique<CpuGemm>(plan(request, target_).front());
  }

 private:
  const Target& target_;
};

}  // namespace

std::unique_ptr<GemmProvider> make_provider(const Target& target) {
  return std::make_unique<CpuProvider>(target);
}

}  // namespace heddle::detail::cpu
