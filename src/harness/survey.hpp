#pragma once

// What `heddle check` runs: numbered random cases, over a bounded number of kernels.

#include "harness/check.hpp"
#include "harness/compile.hpp"

namespace heddle::harness {

inline constexpr int kMaxCases = 100'000'000;
/// A case has the kernels of the one that is so many before it, with other sizes and another grid.
inline constexpr int kForms = 500;

/// Runs a call with its flags all set, and checks its results, its announcements and its scratch.
Verdict try_call(const Call& call, Stream& stream);

/// The same for every run on a model of device.
Call numbered_call(int seed, int number, Device device);

struct SurveyOptions {
  int seed = 0;
  int first = 0;
  int cases = 100;
};

struct Survey {
  struct Failure {
    int number;
    std::string command;  // It runs that case alone.
    std::string problem;
    std::string fault;
  };

  int cases = 0;            // It stops early once ten have failed.
  std::size_t kernels = 0;  // None on the CPU.
  std::vector<Failure> failures;
};

/// On every core, each with a stream of its own. `progress` is told of all so far, after each case.
Survey survey(Device device, const SurveyOptions& options,
              const std::function<void(const Survey&)>& progress);

}  // namespace heddle::harness
