#pragma once

#include <cmath>
#include <initializer_list>

namespace heddle::detail {

/// The time of things that overlap: their longest, or more if they are close. Higher is sharper.
inline double overlapped(double sharpness, std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

}  // namespace heddle::detail
