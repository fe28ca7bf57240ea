#pragma once

#include <random>

#include "harness/case.hpp"

namespace heddle::harness {

template <class Choices = std::initializer_list<int>>
auto pick(std::mt19937& random, const Choices& choices) {
  return *(std::begin(choices) + random() % std::size(choices));
}
template <class T>
T pick(std::mt19937& random, std::initializer_list<T> choices) {
  return *(choices.begin() + random() % choices.size());
}

/// The seeded choices that a random case is made of.
class Dice : public std::mt19937 {
 public:
  /// With another `variation`, the same choices are made, but extents move by multiples of 16. So
  /// the case keeps its alignments, and most often its kernels.
  explicit Dice(unsigned seed, unsigned variation = 0)
      : std::mt19937(seed), varies_(variation != 0), variations_(variation) {}

  bool one_in(unsigned count) { return (*this)() % count == 0; }
  /// Often on or beside the edge of a tile or a vector.
  std::int64_t extent();
  /// The elements of an input may share memory.
  Layout layout(Type type, Shape shape, bool input);

 private:
  bool varies_;
  std::mt19937 variations_;
};

}  // namespace heddle::harness
