#pragma once

#include <cmath>
#include <initializer_list>

namespace heddle::detail {

/// The time of things that overlap: their longest, or more if they are close. The sharpness is a
/// power of two, and higher is sharper.
inline double overlapped(int sharpness, std::initializer_list<double> times) {
  double sum = 0;
  for (double time : times) {
    for (int power = 1; power < sharpness; power *= 2) time *= time;
    sum += time;
  }
  for (int power = 1; power < sharpness; power *= 2) sum = std::sqrt(sum);
  return sum;
}

}  // namespace heddle::detail
