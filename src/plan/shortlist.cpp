#include "plan/shortlist.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>

namespace heddle::detail {
namespace {

using Kernels = std::vector<GpuChoice>;

constexpr std::size_t kLength = 22;  // With two that repack, 24 kernels.
constexpr std::int64_t kMaxRows = 16384;
constexpr std::size_t kRemembered = 64;

/// The values of m that a list is made for: six in each doubling, in whole instructions.
std::vector<std::int64_t> anchors() {
  std::vector<std::int64_t> rows{1};
  for (std::int64_t doubling = 16; doubling <= kMaxRows; doubling *= 2) {
    for (const std::int64_t part : {9, 10, 11, 12, 14, 16})
      rows.push_back(abi::round_up(doubling * part / 16, 16));
  }
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
  return rows;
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

constexpr double kUseless = 0.5;
constexpr double kNearlyBest = 0.02;

/// The kernels that are nearly the best at some anchor.
std::vector<Entry> entries_for(Request request, const Target& target, ChoicesFor choices_for) {
  std::vector<std::vector<std::pair<GpuChoice, double>>> fields;
  for (const std::int64_t m : anchors()) {
    request.problem.a.shape.rows = request.problem.d.shape.rows = m;
    const Kernels choices = choices_for(request, target);
    auto& field = fields.emplace_back();
    if (choices.empty()) continue;
    const double best = microseconds_of(std::ranges::min(choices, {}, microseconds_of));
    for (const GpuChoice& choice : choices) {
      if (const double loss = microseconds_of(choice) / best - 1; loss < kUseless / 2)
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
          entries.push_back({choice, std::vector(fields.size(), kUseless)});
        }
      }
    }
  }
  return entries;
}

/// Takes, again and again, the kernel that leaves the least loss.
Kernels choose(const std::vector<Entry>& entries) {
  Kernels list;
  if (entries.empty()) return list;
  std::vector losses(entries.front().losses.size(), kUseless);
  const auto loss_with = [&](const Entry& entry) {
    double sum = 0;
    for (std::size_t i = 0; i < losses.size(); ++i) sum += std::min(losses[i], entry.losses[i]);
    return sum;
  };
  while (list.size() < kLength) {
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
  request.problem.a.shape.rows = request.problem.d.shape.rows = 0;
  std::unique_lock lock{memory->mutex};
  for (const Known& it : memory->known) {
    if (it.request == request && it.target == target) return it.list;
  }
  lock.unlock();
  const Kernels list = choose(entries_for(request, target, choices_for));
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
