#pragma once

// The dot interaction, for a test or a benchmark.

#include <array>
#include <optional>
#include <string>

#include "core/interaction.hpp"
#include "harness/buffer.hpp"
#include "heddle/interaction.hpp"

namespace heddle::harness {

struct FeatureLayouts {
  std::optional<Layout> dense;
  Layout matrices;
};

/// Both directions, and their data.
struct InteractionCase {
  FeatureLayouts x;
  Layout packed;  // Of the output, and of the upstream gradient.
  FeatureLayouts grad;
  std::optional<Layout> dense_grad;
  InteractionOptions options;
  bool add_dense_grad = false;
  Values values = Values::normal;
};

/// The forward and the backward, with no memory.
std::array<detail::Interaction, 2> calls_of(const InteractionCase& problem);

/// As a suite's row or the command line gives it.
struct InteractionRow {
  std::string name;
  std::int64_t batch = 0;
  std::int64_t features = 0;
  std::int64_t dim = 0;
  Type type = Type::f16;
  InteractionOptions options{};

  /// Sets the field of a column from text, in any letter case. False if there is no such column.
  bool set(std::string_view column, std::string_view text);
  [[nodiscard]] std::string title() const;
  /// Refuses sizes past the limits.
  void check_layouts() const;
  /// Does that too. Every tensor is row-major, with no gaps.
  [[nodiscard]] InteractionCase to_case() const;
  /// Each tensor once.
  [[nodiscard]] double bytes(bool backward) const;
  [[nodiscard]] double flops(bool backward) const;
};

class FeatureBuffers {
 public:
  FeatureBuffers(Device device, const FeatureLayouts& layouts, int sets, Values values);

  [[nodiscard]] Features view(int set);
  /// The buffer that has a feature of a sample, and the matrix and row there.
  struct Place {
    std::size_t buffer;
    std::int64_t batch;
    std::int64_t row;
  };
  [[nodiscard]] Place place_of(std::int64_t sample, std::int64_t feature) const;

  std::vector<Buffer> buffers;  // The matrices, and the dense features if they are apart.
};

struct InteractionOperands {
  InteractionOperands(const InteractionCase& problem, Stream& stream, int sets = 1);

  void poison_outputs();
  InteractionGradients gradients(int set);
  void forward(int set = 0);
  void backward(int set = 0);

  InteractionCase problem;
  Stream& stream;
  FeatureBuffers x;
  Buffer out;
  Buffer upstream;
  FeatureBuffers grad;
  std::optional<Buffer> dense_grad;
};

}  // namespace heddle::harness
