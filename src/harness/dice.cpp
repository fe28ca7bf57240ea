#include "harness/dice.hpp"

namespace heddle::harness {

std::int64_t Dice::extent() {
  const bool anywhere = one_in(4);
  const std::int64_t near = anywhere ? 1 + static_cast<int>((*this)() % 300)
                                     : pick(*this, {8, 16, 48, 64, 128, 160, 192, 256, 320});
  const std::int64_t drawn = near + (anywhere ? 0 : pick(*this, {-1, 0, 0, 0, 1, 8}));
  return varies_ ? (drawn - 1) % 16 + 1 + 16 * static_cast<int>(variations_() % 22) : drawn;
}

Layout Dice::layout(Type type, Shape shape, bool input) {
  const bool by_rows = one_in(2);
  const std::int64_t step = one_in(8) ? pick(*this, {2, -1}) : 1;
  const std::int64_t lines = by_rows ? shape.rows : shape.columns;
  std::int64_t pitch = std::abs(step) * (by_rows ? shape.columns : shape.rows);
  pitch += one_in(2) ? -pitch & 7 : pick(*this, {0, 0, 1, 8, 13});
  std::int64_t batch_stride = lines * pitch + pick(*this, {0, 0, 8, 3});
  if (one_in(10)) pitch = input && one_in(2) ? pick(*this, {0, 1, 8}) : -pitch;
  if (one_in(8)) batch_stride = input && one_in(2) ? 0 : -batch_stride;
  return {type, shape,
          by_rows ? Strides{pitch, step, batch_stride} : Strides{step, pitch, batch_stride},
          pick(*this, {0, 0, 0, 8, 1, 4})};
}

}  // namespace heddle::harness
