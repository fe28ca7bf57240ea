#include "ops/groups.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "ops/tensors.hpp"

namespace heddle::detail {
namespace {

/// Empty if such groups go with the rest of the request.
std::string_view what_groups_lack(const Request& request, Groups::Of of) {
  const Problem& problem = request.problem;
  if (request.use_vendor != 0) return "the vendor provider";
  if (of == Groups::Of::k) {
    if (problem.scaling.by_span()) return "scales that vary along k";
    return request.batch_invariant != 0 ? "batch_invariant" : "";
  }
  const SignalRequest& signals = request.signals;
  if (signals.kind.of_columns || signals.in_tiles || signals.pivot != 0)
    return "signals along columns, in tiles or with a pivot";
  return {};
}

/// A group may start anywhere, so a matrix whose lines it cuts has no more alignment than its type.
void cut(Matrix& matrix, bool cuts_lines) {
  if (cuts_lines) matrix.alignment = static_cast<int>(bytes_of(matrix.type));
}

}  // namespace

Matrix describe_ends(const Groups& groups, const ConstView& a, const ConstView& b, const View& d) {
  const bool of_rows = groups.of == Groups::Of::rows;
  if (!of_rows && groups.of != Groups::Of::k)
    refuse("groups.of is {}, which is not a heddle::Groups::Of", static_cast<int>(groups.of));
  const Shape shape = groups.ends.shape();
  const Matrix ends = describe(groups.ends, "groups.ends").transposed_if(shape.columns != 1);
  if (ends.type != Type::i32)
    fail(ErrorCode::unsupported, "groups.ends is {}, but must be i32", name(ends.type));
  if (ends.empty() || ends.shape.columns != 1 || shape.batch != 1) {
    refuse("groups.ends is {} x {} with batch {}, but must be one vector of at least one end",
           shape.rows, shape.columns, shape.batch);
  }
  const auto check = [&](const ConstView& view, std::string_view what, bool for_each) {
    const std::int64_t wanted = for_each ? ends.shape.rows : 1;
    if (view.shape().batch == wanted) return;
    refuse("{} has batch {}, but with {} groups of {} it must have {}", what, view.shape().batch,
           ends.shape.rows, of_rows ? "rows" : "k", wanted);
  };
  check(a, "A", false);
  check(b, "B", of_rows);
  check(d, "D", !of_rows);
  return ends;
}

void add_groups(Request& request, Groups::Of of, std::int64_t count) {
  Problem& problem = request.problem;
  problem.grouping = of == Groups::Of::rows ? abi::Grouping::rows : abi::Grouping::k;
  problem.groups = static_cast<std::int32_t>(count);
  if (const std::string_view lack = what_groups_lack(request, of); !lack.empty())
    fail(ErrorCode::unsupported, "groups of {} do not go with {}", name_of(problem.grouping), lack);
  if (of == Groups::Of::k) {
    cut(problem.a, problem.a.rows_are_lines());
    cut(problem.b, problem.b.transposed().rows_are_lines());
    return;
  }
  const auto cut_rows = [](Matrix& it) { cut(it, !it.rows_are_lines()); };
  cut_rows(problem.a);
  cut_rows(problem.d);
  std::ranges::for_each(problem.inputs, cut_rows);
  std::ranges::for_each(problem.outputs, cut_rows);
  if (problem.scaling.a == abi::Scaling::blocks) problem.scaling.a = abi::Scaling::lines;
}

}  // namespace heddle::detail
