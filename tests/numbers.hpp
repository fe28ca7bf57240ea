#pragma once

// Matrices of small integers, and their arithmetic on the host, for the tests across ranks.

#include <random>
#include <vector>

#include "harness/numbers.hpp"
#include "heddle/heddle.hpp"

namespace heddle::test {

/// Row-major.
struct Numbers {
  /// From -2 to 2.
  static Numbers random(std::int64_t rows, std::int64_t columns, unsigned seed) {
    std::minstd_rand generator{seed + 1};
    Numbers it{rows, columns};
    for (double& value : it.values) value = static_cast<int>(generator() / 7 % 5) - 2;
    return it;
  }

  [[nodiscard]] double at(std::int64_t row, std::int64_t column) const {
    return values[row * columns + column];
  }
  [[nodiscard]] Numbers slice(std::int64_t first, std::int64_t count) const {
    const auto begin = values.begin() + first * columns;
    return {count, columns, {begin, begin + count * columns}};
  }
  /// Of `function(value, row, column)`.
  [[nodiscard]] Numbers map(const auto& function) const {
    Numbers result{rows, columns};
    for (std::int64_t i = 0; i < rows * columns; ++i)
      result.values[i] = function(values[i], i / columns, i % columns);
    return result;
  }
  [[nodiscard]] Numbers rounded(Type type) const {
    return map([&](double it, auto, auto) { return harness::round_to(type, it); });
  }
  Numbers operator+(const Numbers& other) const {
    return map([&](double it, auto row, auto column) { return it + other.at(row, column); });
  }
  Numbers operator*(const Numbers& other) const {
    return Numbers{rows, other.columns}.map([&](double sum, auto row, auto column) {
      for (std::int64_t i = 0; i < columns; ++i) sum += at(row, i) * other.at(i, column);
      return sum;
    });
  }

  std::int64_t rows;
  std::int64_t columns;
  std::vector<double> values = std::vector<double>(rows * columns);
};

/// Numbers on a device.
class Uploaded {
 public:
  Uploaded(Device device, Type type, const Numbers& numbers)
      : type_(type), shape_{numbers.rows, numbers.columns}, memory_(device) {
    write(numbers);
  }

  [[nodiscard]] View view() {
    return {memory_.data(), type_, shape_, {shape_.columns, 1}, memory_.device()};
  }
  void write(const Numbers& numbers) {
    std::vector<std::byte> bytes(numbers.values.size() * width());
    for (std::size_t i = 0; i < numbers.values.size(); ++i)
      harness::encode(type_, numbers.values[i], &bytes[i * width()]);
    memory_.write(bytes);
  }
  /// How many elements differ, after the stream's work.
  [[nodiscard]] std::int64_t differences(const Numbers& expected, Stream& stream) const {
    stream.synchronize();
    const std::vector<std::byte> bytes = memory_.read<std::byte>();
    std::int64_t count = 0;
    for (std::size_t i = 0; i < expected.values.size(); ++i)
      count += harness::decode(type_, &bytes.at(i * width())) != expected.values[i] ? 1 : 0;
    return count;
  }

 private:
  [[nodiscard]] std::size_t width() const { return bits(type_) / 8; }

  Type type_;
  Shape shape_;
  Workspace memory_;
};

}  // namespace heddle::test
