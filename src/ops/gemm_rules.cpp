#include "ops/gemm_rules.hpp"

#include "core/error.hpp"
#include "core/knobs.hpp"
#include "core/types.hpp"
#include "ops/tensors.hpp"

namespace heddle::detail {
namespace {

/// Null if packed weights go with the rest of the call.
const char* what_packing_lacks(const Program& program, const GemmOptions& options, bool of_b) {
  if (options.provider == Provider::vendor) return "the vendor provider";
  if (program.has(of_b ? Sink::sums_of_b : Sink::sums_of_a))
    return of_b ? "sums_of_b" : "sums_of_a";
  if (!options.groups) return nullptr;
  return options.groups->of == Groups::Of::k ? "groups of k" : of_b ? nullptr : "groups of rows";
}

/// Null if the call has nothing that only Heddle's own kernels have.
const char* what_vendors_lack(const GemmOptions& options) {
  if (options.batch_invariant) return "batch_invariant";
  if (options.max_sms != 0) return "max_sms";
  if (options.signals.wait || options.signals.announce) return "signals";
  return nullptr;
}

}  // namespace

void check_types(Type a, Type b, Type d) {
  if (!go_together(a, b)) {
    fail(ErrorCode::unsupported,
         "A is {} and B is {}, but they must have one type, unless one has 8 bits and the other 8 "
         "or 16",
         name(a), name(b));
  }
  if (a == b && !info(a).input) {
    fail(ErrorCode::unsupported, "A and B are {}, but must be {}", name(a),
         names_of_types([](const TypeInfo& it) { return it.input; }));
  }
  if (!gives(a, b, d)) {
    fail(ErrorCode::unsupported, "D is {}, but {}{}{} inputs give {}", name(d), name(a),
         a == b ? "" : " and ", a == b ? "" : name(b),
         names_of_types([&](const TypeInfo& it) { return gives(a, b, it.type); }));
  }
}

void check_shapes(const Shape& a, const Shape& b, const Shape& d, int halves) {
  if (a.columns != b.rows) {
    refuse("A is {} x {} and B is {} x {}, but A's columns must equal B's rows", a.rows, a.columns,
           b.rows, b.columns);
  }
  if (b.columns % halves != 0)
    refuse("B has {} columns, but a gate takes it as two halves, so n must be even", b.columns);
  if (d.rows != a.rows || d.columns * halves != b.columns) {
    refuse("D is {} x {}, but A times B is {} x {}{}", d.rows, d.columns, a.rows, b.columns,
           halves == 2 ? ", and with acc_up D is half as wide" : "");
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
  check_like_d(c.type(), "C", d.type());
}

void check_program(const Program& program, Type d, const GemmOptions& options) {
  for (const Node& node : program.nodes) {
    if (d == Type::i32 && !info(node.op).for_integers) {
      fail(ErrorCode::unsupported, "the epilogue has {}, but D is i32; give D a float type",
           info(node.op).name);
    }
  }
  if (program.halves == 2 && program.has(Sink::sums_of_b))
    fail(ErrorCode::unsupported, "the epilogue has both acc_up and sums_of_b");
  if (options.groups && options.groups->of == Groups::Of::rows && program.has(Sink::sums_of_a) &&
      options.scale_a && options.scale_a->values.shape().batch > 1)
    fail(ErrorCode::unsupported,
         "with groups of rows, sums_of_a needs a scale_a with a batch of 1");
  if (options.batch_invariant && (program.has(Sink::row_sums) || program.has(Sink::sums_of_a))) {
    fail(ErrorCode::unsupported,
         "row_sums and sums_of_a add in an order that depends on m, so they are not "
         "batch_invariant");
  }
}

void check_packed(std::string_view what, bool of_b, const Program& program,
                  const GemmOptions& options) {
  if (const char* lack = what_packing_lacks(program, options, of_b))
    fail(ErrorCode::unsupported, "{} is packed, which does not go with {}", what, lack);
}

void check_options(const GemmOptions& options) {
  if (options.provider != Provider::heddle && options.provider != Provider::vendor) {
    refuse("provider is {}, which is not a heddle::Provider", static_cast<int>(options.provider));
  }
  if (options.max_sms < 0)
    refuse("max_sms is {}, but must be 0, for all, or more", options.max_sms);
  const char* own_only = what_vendors_lack(options);
  if (options.provider == Provider::vendor && own_only != nullptr) {
    fail(ErrorCode::unsupported, "{} needs Heddle's own kernels, and the provider is the vendor",
         own_only);
  }
  if (const int grid = knobs_of(options.config).grid;
      options.max_sms != 0 && grid > options.max_sms)
    refuse("config: grid is {}, but max_sms is {}", grid, options.max_sms);
}

}  // namespace heddle::detail
