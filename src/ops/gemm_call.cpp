#include "ops/gemm_call.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/overlap.hpp"
#include "core/types.hpp"
#include "runtime/scratch.hpp"

namespace heddle::detail {
namespace {

template <class Predicate>
std::string names_of_types(Predicate wanted) {
  std::vector<std::string_view> names;
  for (const TypeInfo& type : kTypes) {
    if (wanted(type)) names.push_back(type.name);
  }
  const std::string last{names.back()};
  names.pop_back();
  return names.empty() ? last : fmt::format("{} or {}", fmt::join(names, ", "), last);
}

void check_types(Type a, Type b, Type d) {
  if (a != b)
    fail(ErrorCode::unsupported, "A is {} and B is {}, but they must have one type", name(a),
         name(b));
  if (!info(a).input) {
    fail(ErrorCode::unsupported, "A and B are {}, but must be {}", name(a),
         names_of_types([](const TypeInfo& it) { return it.input; }));
  }
  if (!gives(a, d)) {
    fail(ErrorCode::unsupported, "D is {}, but {} inputs give {}", name(d), name(a),
         names_of_types([&](const TypeInfo& it) { return gives(a, it.type); }));
  }
}

void check_batch(const Shape& input, std::string_view what, const Shape& d) {
  if (input.batch != d.batch && input.batch != 1) {
    refuse("{} has batch {}, but must have D's {}, or 1 to be broadcast", what, input.batch,
           d.batch);
  }
}

void check_shapes(const Shape& a, const Shape& b, const Shape& d) {
  if (a.columns != b.rows) {
    refuse("A is {} x {} and B is {} x {}, but A's columns must equal B's rows", a.rows, a.columns,
           b.rows, b.columns);
  }
  if (d.rows != a.rows || d.columns != b.columns) {
    refuse("D is {} x {}, but A times B is {} x {}", d.rows, d.columns, a.rows, b.columns);
  }
  check_batch(a, "A", d);
  check_batch(b, "B", d);
}

void check_c(const ConstView& c, const View& d) {
  if (c.shape().rows != d.shape().rows || c.shape().columns != d.shape().columns) {
    refuse("C is {} x {}, but D is {} x {}", c.shape().rows, c.shape().columns, d.shape().rows,
           d.shape().columns);
  }
  check_batch(c.shape(), "C", d.shape());
  const auto suits = [&](const TypeInfo& it) { return it.output && it.sum == info(d.type()).sum; };
  if (!suits(info(c.type()))) {
    fail(ErrorCode::unsupported, "C is {}, but with a D of {} it must be {}", name(c.type()),
         name(d.type()), names_of_types(suits));
  }
}

void check_options(const GemmOptions& options) {
  if (options.provider != Provider::heddle && options.provider != Provider::vendor) {
    refuse("provider is {}, which is not a heddle::Provider", static_cast<int>(options.provider));
  }
  if (options.max_sms < 0)
    refuse("max_sms is {}, but must be 0, for all, or more", options.max_sms);
  if (options.provider == Provider::vendor && (options.batch_invariant || options.max_sms != 0)) {
    fail(ErrorCode::unsupported, "{} needs Heddle's own kernels, and the provider is the vendor",
         options.batch_invariant ? "batch_invariant" : "max_sms");
  }
  if (const int grid = knobs_of(options.config).grid;
      options.max_sms != 0 && grid > options.max_sms)
    refuse("config: grid is {}, but max_sms is {}", grid, options.max_sms);
}

/// As the kernel will see it, so that host and device agree on whether it is 0.
double factor_in(Type type, double factor, std::string_view what) {
  if (type == Type::i32 &&
      (std::trunc(factor) != factor || factor < INT32_MIN || factor > INT32_MAX)) {
    refuse("{} is {}, but D is i32, so it must be an i32 too; to scale, give D a float type", what,
           factor);
  }
  return type == Type::f32 ? static_cast<float>(factor) : factor;
}

struct Operand {
  std::string_view name;
  const Matrix& matrix;
  const void* data;
};

void check_apart(const Operand& written, const Operand& other, std::string_view advice = "") {
  const Overlap found = overlap(written.matrix, written.data, other.matrix, other.data);
  if (found == Overlap::no) return;
  refuse("{} at {} {} {} at {}{}", written.name, written.data,
         found == Overlap::yes ? "overlaps" : "has strides too tangled to prove it apart from",
         other.name, other.data, advice);
}

Matrix scratch_matrix(std::span<std::byte> buffer) {
  return {{1, static_cast<std::int64_t>(buffer.size())}, {0, 1}, Type::i8};
}

}  // namespace

GemmCall::GemmCall(const ConstView& a, const ConstView& b, const View& d,
                   const GemmOptions& options) {
  Problem& problem = request.problem;
  problem.a = describe(a, "A");
  problem.b = describe(b, "B");
  problem.d = describe(d, "D");
  check_types(a.type(), b.type(), d.type());
  check_shapes(a.shape(), b.shape(), d.shape());
  if (!empty() && (problem.batch() != d.shape().batch || self_overlap(problem.d) != Overlap::no)) {
    refuse("D overlaps itself: it is {} x {} with batch {}, and its strides are ({}, {}, {})",
           d.shape().rows, d.shape().columns, d.shape().batch, d.strides().row, d.strides().column,
           d.strides().batch);
  }

  problem.epilogue = Expr::linear(options.c.has_value());
  if (options.c) {
    problem.tensors[Expr::kC] = describe(*options.c, "C");
    check_c(*options.c, d);
    arguments.tensors[Expr::kC] = options.c->data();
  } else if (options.beta != 0) {
    refuse("beta is {}, but there is no C; to add to D, give D as C", options.beta);
  }

  arguments.a = a.data();
  arguments.b = b.data();
  arguments.d = d.data();
  arguments.scalars[Expr::kAlpha] = factor_in(problem.epilogue_type(), options.alpha, "alpha");
  arguments.scalars[Expr::kBeta] = factor_in(problem.epilogue_type(), options.beta, "beta");
  arguments.multiplies = problem.k() > 0 && arguments.scalars[Expr::kAlpha] != 0;

  check_options(options);
  request.scratch_limit = scratch_limit(options.scratch);
  request.pins = knobs_of(options.config);
  request.use_vendor = static_cast<std::int32_t>(options.provider == Provider::vendor);
  request.batch_invariant = static_cast<std::int32_t>(options.batch_invariant);
  request.max_sms = options.max_sms;
  if (request.use_vendor != 0 && !arguments.multiplies) {
    // A vendor may read A and B even with alpha 0, so it gets a k of 0, and pointers that are
    // valid.
    problem.a = {{problem.m(), 0}, {1, 1}, a.type(), problem.d.alignment};
    problem.b = {{0, problem.n()}, {1, 1}, b.type(), problem.d.alignment};
    arguments.a = arguments.b = arguments.d;
  }
}

void check_memory(const GemmCall& call, const ConstView& a, const ConstView& b, const View& d,
                  const GemmOptions& options, Device device) {
  const Problem& problem = call.request.problem;
  const auto placed = [&](std::string_view name, const ConstView& view, const Matrix& matrix) {
    if (view.data() == nullptr) refuse("{} is null", name);
    if (view.device() != device)
      refuse("{} is on {}, but the stream is on {}", name, view.device().name(), device.name());
    const Operand operand{name, matrix, view.data()};
    if (options.scratch.buffer && call.request.scratch_limit > 0) {
      check_apart({"the scratch buffer", scratch_matrix(*options.scratch.buffer),
                   options.scratch.buffer->data()},
                  operand);
    }
    return operand;
  };

  const Operand output = placed("D", d, problem.d);
  if (call.arguments.multiplies) {
    check_apart(output, placed("A", a, problem.a));
    check_apart(output, placed("B", b, problem.b));
  }
  if (options.c && call.arguments.scalars[Expr::kBeta] != 0) {
    const Operand c = placed("C", *options.c, problem.tensors[Expr::kC]);
    if (c.data != output.data || c.matrix != output.matrix)
      check_apart(output, c, "; C may be D itself, but no part of it");
  }
}

}  // namespace heddle::detail
