#include "cpu/plan.hpp"

#include <algorithm>
#include <string>

#include "core/error.hpp"
#include "cpu/host.hpp"
#include "cpu/tiling.hpp"

namespace heddle::detail::cpu {
namespace {

using std::int64_t;

constexpr int kMaxThreads = 1024;
constexpr int kMaxSplit = 1024;
constexpr double kWorthAThread = 2e6;  // Multiply-adds.

/// Whether too few rows share B to pay for packing it. The bounds were measured with AVX2.
bool direct_is_faster(const Choice& choice) {
  const Problem& problem = choice.problem;
  // Adding up a vector's lanes, and storing D by element, each take a long k to hide.
  const bool long_k = problem.k() >= 16 * problem.m();
  if (choice.panels.method == Method::rows) {
    return problem.m() <= 24 && problem.n() >= choice.micro_columns() &&
           (long_k || problem.d.strides.column == 1);
  }
  // Columns are widened again for every few rows.
  const bool slow_to_widen =
      problem.b.type == Type::f16 || problem.b.type == Type::tf32 || info(problem.b.type).is_fp8();
  return problem.m() <= (slow_to_widen ? 6 : 16) && long_k;
}

/// Their partial results and folds know only groups of rows, which a swap would make columns.
bool reduces_groups_of_rows(const Problem& problem) {
  return problem.grouping == abi::Grouping::rows &&
         std::ranges::any_of(problem.epilogue.effects,
                             [](Effect it) { return it.sink != Sink::store; });
}

void check_pins(const Request& request) {
  const Knobs& pins = request.pins;
  allow_only(pins, {"kernel", "tile", "stages", "swap", "split", "parts", "grid"}, "the CPU");
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) fail(ErrorCode::unsupported, "config: {}", rule);
  };
  require(pins.grid <= kMaxThreads,
          fmt::format("the CPU's grid is at most {} threads", kMaxThreads));
  require(pins.split <= kMaxSplit, fmt::format("the CPU's split is at most {}", kMaxSplit));
  require(pins.parts == Parts::open || pins.parts == Parts::parallel,
          fmt::format("the CPU has only parts=parallel, not {}", text(Knobs{.parts = pins.parts})));
  require(pins.stages <= kPacked, "the CPU has stages=1, which reads in place, and 2, which packs");
  require(pins.stages != kDirect || !request.problem.scaling.by_span(),
          "stages=1 takes no block scales");
  require(pins.swap != Answer::yes || !reduces_groups_of_rows(request.problem),
          "groups of rows with a reduction are not swapped");
  if (const abi::PackedOperand packing = request.problem.packing; packing.any()) {
    require(pins.stages != kDirect, "stages=1 takes no packed weights");
    require(pins.swap != (packing.of_b ? Answer::yes : Answer::no),
            "packed weights are swapped if they are A, and only then");
  }
  require(
      pins.stages != kDirect || request.batch_invariant == 0,
      "stages=1 sums in an order that depends on m and the layout, so it is not batch_invariant");
}

int threads_for(const Request& request, const Target& target) {
  if (request.pins.grid != 0) return request.pins.grid;
  const Problem& problem = request.problem;
  const double work = static_cast<double>(problem.batch() * problem.m() + 16) *
                      static_cast<double>(problem.n() + 16) *
                      static_cast<double>(problem.mean_k() + 16);
  const int64_t allowed = request.max_sms != 0 ? request.max_sms : kMaxThreads;
  return static_cast<int>(std::clamp<double>(
      work / kWorthAThread, 1, std::min<int64_t>({target.processors, kMaxThreads, allowed})));
}

/// The methods to try, the best first, with no tile yet.
std::vector<Choice> outlines(const Request& request, const Isa& isa, int threads) {
  const Problem& problem = request.problem;
  const Knobs& pins = request.pins;
  const auto outline = [&](bool would_swap) {
    const bool swap = pins.swap == Answer::open ? would_swap && !reduces_groups_of_rows(problem)
                                                : pins.swap == Answer::yes;
    SignalRequest signals = request.signals;
    signals.kind.of_columns = signals.kind.of_columns != swap;
    return Choice{isa,
                  swap,
                  swap ? transposed(problem) : problem,
                  {.method = Method::packed, .halves = problem.epilogue.halves},
                  threads,
                  1,
                  signals};
  };

  if (problem.packing.any()) return {outline(!problem.packing.of_b)};
  std::vector<Choice> found;
  // Packed sums have one order, whatever the tile and the swap, so they are batch-invariant.
  if (pins.stages != kPacked && request.batch_invariant == 0 && !problem.scaling.by_span()) {
    Choice direct = outline(problem.n() < problem.m());
    const Strides& strides = direct.problem.b.strides;
    direct.panels.method = strides.row == 1 ? Method::columns : Method::rows;
    if ((strides.row == 1 || strides.column == 1) &&
        (pins.stages == kDirect || direct_is_faster(direct))) {
      found.push_back(direct);
    }
  }
  // The vector code writes D along rows, so a column-major D is computed as its transpose.
  if (pins.stages != kDirect) found.push_back(outline(!problem.d.rows_are_lines()));
  if (found.empty()) {
    fail(ErrorCode::unsupported,
         "config: stages=1 needs contiguous rows or columns in B, or in A with swap=yes");
  }
  return found;
}

}  // namespace

std::vector<Choice> plan(const Request& request, const Target& target) {
  check_pins(request);
  if (request.problem.d.empty())
    return {{host_isas().front(), false, request.problem, {Method::packed, 1, 1, 1}, 1}};
  const Knobs& pins = request.pins;
  std::vector<Choice> choices;
  std::vector<std::string> reasons;
  for (const Isa& isa : host_isas()) {
    if (pins.kernel != Kernel::open && pins.kernel != isa.kernel) continue;
    for (Choice& choice : outlines(request, isa, threads_for(request, target))) {
      const std::string reason = complete(choice, request);
      if (reason.empty()) {
        choices.push_back(choice);
      } else if (std::ranges::find(reasons, reason) == reasons.end()) {
        reasons.push_back(reason);
      }
    }
    // Instruction sets round differently, and tuning must not give one m another's bits.
    if (request.batch_invariant != 0 && !choices.empty()) break;
  }
  if (choices.empty()) {
    if (reasons.empty()) reasons.push_back(target.model + " has no such kernel");
    fail(ErrorCode::unsupported, "{} cannot run {}: {}",
         pins == Knobs{} ? "the CPU" : "config: '" + text(pins) + "'", text(request.problem),
         fmt::join(reasons, "; "));
  }
  return choices;
}

}  // namespace heddle::detail::cpu
