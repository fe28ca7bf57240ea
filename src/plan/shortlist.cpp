#include "plan/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <numeric>

namespace heddle::detail {
namespace {

using Kernels = std::vector<GpuChoice>;

constexpr std::int64_t kMaxRows = 16384;
constexpr std::size_t kRemembered = 64;
constexpr double kNearlyBest = 0.02;
constexpr double kHopeless = 0.25;  // Any greater loss counts as twice this.

/// The values of m that a list is made for. They lie closest where a wave more or less matters
/// most.
std::vector<std::int64_t> anchors(const Problem& problem) {
  std::vector<std::int64_t> rows{1, 16, 32, 48, 64, 80, 96, 112};
  for (int eighths = 0; rows.back() < kMaxRows; ++eighths) {
    const std::int64_t m = 16 * std::lround(8 * std::exp2(eighths / 8.0));
    const double elements =
        static_cast<double>(m * problem.n()) * static_cast<double>(problem.batch());
    if (eighths % (elements < 1e6 ? 2 : elements < 13e6 ? 1 : 4) == 0) rows.push_back(m);
  }
  return rows;
}

/// The same matrix with the most rows, and strides that tell nothing of m but their alignment. With
/// `ends_matter`, that is of its columns' ends too.
void resize(Matrix& matrix, bool ends_matter) {
  const auto alike = [](std::int64_t far, std::int64_t stride) {
    return far + std::gcd(stride, 16) % 16;
  };
  Strides& strides = matrix.strides;
  if (matrix.column_major())
    strides.column = alike(kMaxRows, std::gcd(strides.column, ends_matter ? matrix.shape.rows : 0));
  if (strides.batch != 0) strides.batch = alike(0, strides.batch) + 16;
  matrix.shape.rows = kMaxRows;
}

/// Signals that keep of their chunks only which tiles divide them.
SignalRequest for_any_rows(const SignalRequest& signals, const Problem& problem) {
  if (!signals.kind.any()) return {};
  constexpr std::int64_t kEverySide = 12 * kRoundChunk;
  const std::int64_t length = signals.length(problem);
  const bool round = length > 0 && length % kRoundChunk == 0;
  return {.kind = signals.kind,
          .in_tiles = signals.in_tiles,
          .chunk = round ? static_cast<int>(std::gcd(length, kEverySide)) : 1,
          .paced = signals.paced};
}

/// What is left of 24 kernels. Some repack, and a single row has strides of its own. Column-major
/// tensors of D's shape have other kernels, and so another list, wherever m keeps them from TMA.
std::size_t length_for(const Problem& problem) {
  const std::optional<Routes> routes = route(problem, SIZE_MAX);
  if (!routes) return 24;
  const auto by_columns = std::ranges::count_if(problem.inputs, &Matrix::column_major) +
                          std::ranges::count_if(problem.outputs, &Matrix::column_major) +
                          (problem.d.column_major() ? 1 : 0);
  const auto by_tma = std::ranges::count_if(
      routes->staged.all, [](abi::hopper::Staged it) { return it.by_tma && !it.row_major; });
  if (by_columns > 0) return by_tma == by_columns ? 15 : 5;
  if (problem.a.column_major()) return 20;
  return routes->scratch_bytes == 0 ? 24 : 21;
}

bool same_kernel(const GpuChoice& x, const GpuChoice& y) {
  return x.index() == y.index() &&
         std::visit([&]<class It>(const It& it) { return it.config == std::get<It>(y).config; }, x);
}

/// A kernel, and how much slower it is than the best at each anchor.
struct Entry {
  GpuChoice kernel;
  std::vector<double> losses;
};

/// The kernels that are nearly the best at some anchor.
std::vector<Entry> entries_for(Request request, const Target& target, ChoicesFor choices_for) {
  std::vector<std::vector<std::pair<GpuChoice, double>>> fields;
  for (const std::int64_t m : anchors(request.problem)) {
    request.problem.a.shape.rows = request.problem.d.shape.rows = m;
    const Kernels choices = choices_for(request, target);
    auto& field = fields.emplace_back();
    if (choices.empty()) continue;
    const double best = cycles_of(std::ranges::min(choices, {}, cycles_of));
    for (const GpuChoice& choice : choices) {
      if (const double loss = cycles_of(choice) / best - 1; loss < kHopeless)
        field.emplace_back(choice, loss);
    }
  }

  std::vector<Entry> entries;
  for (const bool enrols : {true, false}) {
    for (std::size_t i = 0; i < fields.size(); ++i) {
      for (const auto& [choice, loss] : fields[i]) {
        if (enrols && loss > kNearlyBest) continue;
        const auto entry = std::ranges::find_if(
            entries, [&](const Entry& it) { return same_kernel(it.kernel, choice); });
        if (entry != entries.end()) {
          entry->losses[i] = std::min(entry->losses[i], loss);
        } else if (enrols) {
          entries.push_back({choice, std::vector(fields.size(), 2 * kHopeless)});
        }
      }
    }
  }
  return entries;
}

/// Takes, again and again, the kernel that leaves the least loss. Large losses count for more.
Kernels choose(const std::vector<Entry>& entries, std::size_t length) {
  Kernels list;
  if (entries.empty()) return list;
  std::vector losses(entries.front().losses.size(), 2 * kHopeless);
  const auto loss_with = [&](const Entry& entry) {
    double sum = 0;
    for (std::size_t i = 0; i < losses.size(); ++i) {
      const double loss = std::min(losses[i], entry.losses[i]);
      sum += loss * (loss + 0.05);
    }
    return sum;
  };
  while (list.size() < length) {
    const Entry& next = *std::ranges::min_element(entries, {}, loss_with);
    list.push_back(next.kernel);
    for (std::size_t i = 0; i < losses.size(); ++i) losses[i] = std::min(losses[i], next.losses[i]);
  }
  return list;
}

/// Making a list takes milliseconds, so the last few are kept.
Kernels shortlist_for(Request request, const Target& target, ChoicesFor choices_for) {
  struct Known {
    Request request;
    Target target;
    Kernels list;
  };
  struct Memory {
    std::mutex mutex;
    std::deque<Known> known;
  };
  static auto* const memory = new Memory;
  request.signals = for_any_rows(request.signals, request.problem);
  resize(request.problem.a, true);
  resize(request.problem.d, true);
  for (Matrix& input : request.problem.inputs) resize(input, false);
  for (std::size_t i = 0; i < request.problem.outputs.size(); ++i) {
    Matrix& output = request.problem.outputs[i];
    resize(output, true);
    if (request.problem.epilogue.effects[i].sink != Sink::store) output = {};
  }
  std::unique_lock lock{memory->mutex};
  for (const Known& it : memory->known) {
    if (it.request == request && it.target == target) return it.list;
  }
  lock.unlock();
  const Kernels list =
      choose(entries_for(request, target, choices_for), length_for(request.problem));
  lock.lock();
  memory->known.push_front({request, target, list});
  if (memory->known.size() > kRemembered) memory->known.pop_back();
  return list;
}

}  // namespace

void prefer_shortlist(std::vector<GpuChoice>& ranked, const Request& request, const Target& target,
                      ChoicesFor choices_for) {
  if (request.pins != Knobs{} || request.problem.m() > kMaxRows) return;
  const Kernels list = shortlist_for(request, target, choices_for);
  const auto first = std::ranges::find_first_of(ranked, list, same_kernel);
  if (first != ranked.end()) std::rotate(ranked.begin(), first, first + 1);
}

}  // namespace heddle::detail
