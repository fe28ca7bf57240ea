#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "heddle/export.hpp"
#include "heddle/stream.hpp"

namespace heddle {

enum class TimerMode {
  interleaved,  ///< Contenders take turns of about 2 ms, in shuffled order.
  isolated,     ///< The same, with a small kernel between calls, so that launches cannot overlap.
  sustained,    ///< Each turn lasts a second, so that nobody borrows another's power budget.
};

struct TimerOptions {
  /// Rounds before the timed ones.
  int warmup = 3;
  /// Timed rounds.
  int repeat = 25;
  /// Sets of operands that the calls rotate through; see `sets_to_rotate`.
  int sets = 1;
  TimerMode mode = TimerMode::interleaved;
};

struct HEDDLE_API Timing {
  /// Microseconds per call, in each round.
  std::vector<double> rounds{};

  /// The median round.
  [[nodiscard]] double microseconds() const;
  /// The median, over the rounds, of the other's time divided by this one's.
  [[nodiscard]] double speedup_over(const Timing& other) const;
};

/// How many sets of operands keep the L2 cache cold, from 2 to 1,024.
HEDDLE_API int sets_to_rotate(Device device, std::size_t bytes_per_set);

/// Races work on one stream fairly, although the device's clock drifts with its power draw.
class HEDDLE_API Timer {
 public:
  explicit Timer(Stream& stream, TimerOptions options = {});
  Timer(Timer&&) noexcept;
  Timer& operator=(Timer&&) noexcept;
  ~Timer();

  /// Captures a contender in a graph, and gives its index. `call` enqueues one call on the stream,
  /// on the given set of operands.
  std::size_t add(const std::function<void(int set)>& call);
  /// One timing for each contender.
  std::vector<Timing> run();
  /// Enqueues one contender's graph, so that what was timed can be verified.
  void replay(std::size_t contender);

 private:
  struct Contender;
  Stream* stream_;
  TimerOptions options_;
  std::vector<Contender> contenders_;
};

}  // namespace heddle
