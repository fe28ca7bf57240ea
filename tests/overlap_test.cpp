#include "core/overlap.hpp"

#include <set>

#include "tests/support.hpp"

namespace heddle::test {
namespace {

using detail::Overlap;

struct Placed {
  detail::Matrix matrix;
  const char* data;
  std::multiset<const char*> bytes;
};

Placed random_matrix(std::mt19937& random) {
  alignas(8) static std::array<char, 8192> memory;
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution<int64_t>{low, high}(random);
  };
  const Type type = pick(random, {Type::f16, Type::f32});
  const int64_t size = bits(type) / 8;
  const Shape shape{between(1, 4), between(1, 4), between(1, 3)};
  const Strides strides{between(-12, 12), between(-12, 12), between(1, 40)};
  const char* data = &memory.at(4096 + size * between(-30, 30));

  Placed placed{detail::describe({data, type, shape, strides, Device::cpu()}, "it"), data, {}};
  for (int64_t i = 0; i < shape.batch * shape.rows * shape.columns; ++i) {
    const int64_t element = i / shape.columns / shape.rows * strides.batch +
                            i / shape.columns % shape.rows * strides.row +
                            i % shape.columns * strides.column;
    for (int64_t byte = 0; byte < size; ++byte) placed.bytes.insert(data + element * size + byte);
  }
  return placed;
}

TEST(Overlaps, AgreeWithVisitingEveryByte) {
  std::mt19937 random{3};
  for (int trial = 0; trial < 5000; ++trial) {
    const Placed x = random_matrix(random);
    const Placed y = random_matrix(random);
    const bool shared =
        std::ranges::any_of(x.bytes, [&](const char* byte) { return y.bytes.contains(byte); });
    ASSERT_EQ(overlap(x.matrix, x.data, y.matrix, y.data), shared ? Overlap::yes : Overlap::no)
        << trial;
    const bool repeats = std::ranges::adjacent_find(x.bytes) != x.bytes.end();
    ASSERT_EQ(self_overlap(x.matrix), repeats ? Overlap::yes : Overlap::no) << trial;
  }
}

}  // namespace
}  // namespace heddle::test
