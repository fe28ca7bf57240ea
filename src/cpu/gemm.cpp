#include "cpu/gemm.hpp"

#include <algorithm>

#include "cpu/chunks.hpp"
#include "cpu/parallel.hpp"
#include "cpu/plan.hpp"
#include "cpu/tiles.hpp"

namespace heddle::detail::cpu {
namespace {

using std::int64_t;

/// A task is a tile over one part of k. Those that share a part are neighbours.
void compute(const Choice& choice, const Job& job, const Tiles& tiles, std::byte* scratch) {
  const std::size_t bytes = choice.scratch_per_thread();
  parallel_for(tiles.size() * choice.split, choice.threads, [&](int64_t task, int worker) {
    alignas(kMemoryAlignment) std::array<std::byte, Choice::kStackBytes> stack;
    choice.isa.compute(job, tiles[task % tiles.size()], static_cast<int>(task / tiles.size()),
                       bytes == 0 ? stack.data() : scratch + worker * bytes);
  });
}

/// There were too few tiles for the threads, so a task is one row of a tile, unless the epilogue
/// adds up the rows of each tile.
void reduce(const Choice& choice, const Job& job, const Tiles& tiles) {
  const int64_t rows = std::min<int64_t>(choice.tile().rows, choice.problem.m());
  const int64_t tasks_per_tile = choice.problem.epilogue.reduces() ? 1 : rows;
  parallel_for(tiles.size() * tasks_per_tile, choice.threads, [&](int64_t task, int) {
    const Tile tile = tiles[task / tasks_per_tile];
    for (int64_t row = task % tasks_per_tile; row < tile.rows; row += tasks_per_tile)
      choice.isa.reduce(job, {tile.batch, tile.row + row, tile.column, 1, tile.columns});
  });
}

void finish(const Fold& fold, const Choice& choice, const Arguments& arguments,
            std::byte* scratch) {
  const int64_t bands = abi::ceil_div(fold.target.shape.rows, kFoldRows);
  parallel_for(bands * fold.target.shape.batch, choice.threads, [&](int64_t task, int) {
    choice.isa.fold(fold, arguments, scratch, task / bands, task % bands * kFoldRows);
  });
}

/// All of a call that does not depend on its arguments.
struct Prepared {
  Choice choice;
  Reductions reductions = choice.reductions();
  std::size_t partials_offset = choice.partials_offset();

  void execute(Arguments arguments, std::byte* scratch) const {
    if (choice.swap) {
      std::swap(arguments.a, arguments.b);
      std::swap(arguments.tables.a, arguments.tables.b[0]);
    }
    std::byte* const partial_results = scratch + choice.reductions_offset();
    std::fill_n(partial_results, reductions.cleared_bytes, std::byte{});
    Job job{choice.problem, reductions.redirected(arguments, partial_results),
            choice.panels,  choice.tile(),
            choice.split,   scratch + partials_offset,
            choice.swap};
    job.problem.outputs = reductions.written;
    const std::vector<abi::Segment> groups = groups_of(arguments);
    if (choice.problem.grouping == abi::Grouping::k) job.k_groups = groups.data();
    const auto multiply = [&](const Region& region) {
      const Tiles tiles{choice, region, groups};
      compute(choice, job, tiles, scratch);
      if (choice.split > 1) reduce(choice, job, tiles);
      tiles.clear_the_rest(job);
    };
    std::optional<ChunkedCall> chunks;
    if (choice.signals.kind.any()) chunks.emplace(choice, arguments);
    chunks ? chunks->run(multiply) : multiply(choice.whole());
    for (const Fold& fold : reductions.folds) finish(fold, choice, arguments, partial_results);
    if (chunks) chunks->settle();
  }
};

class CpuGemm final : public Executable {
 public:
  explicit CpuGemm(const Choice& choice)
      : Executable(
            {"heddle", config_of(configuration(choice)), choice.threads, choice.scratch_bytes()}),
        prepared_(std::make_shared<const Prepared>(Prepared{choice})) {}

  void run(const Arguments& arguments, Queue& queue, std::byte* scratch) const override {
    queue.call(
        [prepared = prepared_, arguments, scratch] { prepared->execute(arguments, scratch); });
  }

 private:
  std::shared_ptr<const Prepared> prepared_;  // The work may outlive this object.
};

class CpuProvider final : public GemmProvider {
 public:
  explicit CpuProvider(const Target& target) : target_(target) {}

  std::vector<Knobs> candidates(const Request& request) override {
    const std::vector<Choice> choices = plan(request, target_);
    std::vector<Knobs> knobs(choices.size());
    std::ranges::transform(choices, knobs.begin(), configuration);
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
