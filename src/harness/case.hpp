#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "harness/numbers.hpp"
#include "heddle/gemm.hpp"

namespace heddle::harness {

/// How an operand lies in memory.
struct Layout {
  Type type = Type::bf16;
  Shape shape{};
  Strides strides{};
  std::int64_t offset = 0;  // In elements, from a well-aligned address.

  /// Matrices end to end, row-major for order 'r' and column-major for 'c'.
  static Layout stacked(Type type, Shape shape, char order,
                        std::optional<std::int64_t> leading = {});
  [[nodiscard]] View view(void* data, Device device) const {
    return {data, type, shape, strides, device};
  }
};

struct ScaleLayout {
  Layout values;
  ScaleBlock block{};

  /// For a matrix of that shape, stacked as a Layout is.
  static ScaleLayout of(Shape matrix, ScaleBlock block, char order = 'r');
};

struct GroupLayout {
  GroupLayout(Groups::Of of, std::vector<std::int32_t> ends)
      : of(of),
        ends(std::move(ends)),
        layout(Layout::stacked(Type::i32, {1, std::ssize(this->ends)}, 'r')) {}

  /// The first row or k of a group, and its end, where there are `extent` in all.
  [[nodiscard]] std::pair<std::int64_t, std::int64_t> range(std::int64_t group,
                                                            std::int64_t extent) const;

  Groups::Of of;
  std::vector<std::int32_t> ends;
  Layout layout;  // Of those.
};

/// How one operand is packed. It takes its scales along.
struct PackLayout {
  GemmOperand operand = GemmOperand::b;
  Sparsity sparsity = Sparsity::dense;
  bool per_call = false;  // It is not packed, but promised to be sparse.
  bool high_nibble_first = false;
  std::optional<ScaleLayout> zero_points{};
};

/// The views of D and of a Fusion's layouts.
struct Tensors {
  View d;
  std::vector<View> in{};
  std::vector<View> out{};
};

/// An epilogue and its tensors. A gate's second matrix is the first input, and its scales the
/// second.
struct Fusion {
  std::string text{};
  std::vector<Layout> in{};
  std::vector<Layout> out{};
  /// It must use the views as they are, so that the reference can find their numbers.
  std::function<Epilogue(const Tensors&)> build{};
  bool reads_d = false;
};

/// A problem and its data, for a test or a benchmark.
struct Case {
  Layout a;
  Layout b;
  Layout d;
  std::optional<Layout> c{};
  bool c_is_d = false;
  double alpha = 1;
  double beta = 0;
  Values values = Values::normal;
  Fusion fusion{};
  std::optional<ScaleLayout> scale_a{};
  std::optional<ScaleLayout> scale_b{};
  bool fast_accumulation = false;
  std::optional<GroupLayout> groups{};
  std::optional<PackLayout> packing{};

  [[nodiscard]] bool packs(GemmOperand operand) const {
    return packing && packing->operand == operand && !packing->per_call;
  }
};

/// The rows or the k of one product, which are all of them unless such groups cut them.
std::pair<std::int64_t, std::int64_t> range_of(const Case& problem, Groups::Of of,
                                               std::int64_t product);

/// The matrices of the batch, or the groups.
inline std::int64_t products_of(const Case& problem) {
  return problem.groups ? std::ssize(problem.groups->ends) : problem.d.shape.batch;
}

/// The same product, as the transpose of D. So what was packed as B is now A.
Case mirrored(Case problem);

using ViewOf = std::function<View(const Layout&)>;

/// What `pack_weights` is given.
struct PackRequest {
  ConstView weights;
  Type activations;
  PackOptions options;
};
/// Empty if the case packs nothing.
std::optional<PackRequest> pack_request(const Case& problem, const ViewOf& view);

/// `options`, with all that the case adds to A, B and D. `view` is given the case's own layouts.
GemmOptions with_tensors(GemmOptions options, const Case& problem, const ViewOf& view);

/// Enough to build the case again.
std::string text(const Case& problem);

}  // namespace heddle::harness
